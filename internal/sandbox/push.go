package sandbox

import (
	"os"
	"path/filepath"
	"strings"
)

// addPush gives git what the push grant is for: the remotes and the user's ways
// to sign in to them. They come as a global config file of this command alone,
// so nothing of them stays in the private git folder.
func (v *view) addPush(git Git) error {
	config := readGitConfig(append(v.host.globalGitConfigs(), filepath.Join(git.Common, "config"))...).Keep(
		"remote.*", "branch.*", "url.*", "http.*", "credential.*", "push.*", "core.sshcommand")
	source, err := v.standIn(config.String())
	if err != nil {
		return err
	}
	v.gitEnv = append(v.gitEnv, "GIT_CONFIG_GLOBAL="+v.add(source, "/swarm/gitconfig", false))
	// A hook that an earlier command left would run with the user's credentials.
	v.gitSettings = append(v.gitSettings, [2]string{"core.hooksPath", os.DevNull})
	if socket := os.Getenv("SSH_AUTH_SOCK"); exists(socket) {
		v.gitEnv = append(v.gitEnv, "SSH_AUTH_SOCK="+v.add(socket, "/swarm/ssh-agent", true))
	}
	for _, s := range config {
		dir := strings.TrimPrefix(s.Value, "file://")
		if s.Section != "remote" || !filepath.IsAbs(dir) || !exists(filepath.Join(dir, "objects")) {
			continue
		}
		// A bare repository on this machine.
		v.add(dir, dir, true)
		for _, name := range []string{"config", "hooks"} {
			path := filepath.Join(dir, name)
			v.covers = append(v.covers, entry{source: path, target: path})
		}
	}
	return nil
}

func (h *host) pushCredentials() []Share {
	return existing(h.home, ".ssh", ".git-credentials", ".netrc", ".config/git/credentials", ".config/gh")
}
