package sandbox

import (
	"bytes"
	"cmp"
	"os"
	"path/filepath"
	"strings"

	"github.com/go-git/go-git/v5/plumbing/format/config"

	"swarm/internal/gitdir"
)

// layoutSettings go with files that a private git folder copies from the tree's own.
var layoutSettings = []string{"core.sparsecheckout", "core.sparsecheckoutcone"}

// cleanConfig is what a command may see in place of one of the user's config files.
func (h *host) cleanConfig(path string) gitdir.Config {
	shown := gitdir.ContentSettings(layoutSettings...)
	return append(readGitConfig(h.globalGitConfigs()...).Keep(shown...),
		readGitConfig(path).Keep(append(shown, "core.bare", "core.worktree", "extensions.worktreeconfig", "extensions.refstorage")...)...)
}

// privateConfig is the config of a worktree's private git folder.
func (h *host) privateConfig(git Git) gitdir.Config {
	files := append(h.globalGitConfigs(), filepath.Join(git.Common, "config"), filepath.Join(git.Dir, "config.worktree"))
	settings := readGitConfig(files...).Keep(gitdir.ContentSettings(layoutSettings...)...)
	return append(settings,
		gitdir.Setting{Section: "user", Key: "name", Value: "swarm"},
		gitdir.Setting{Section: "user", Key: "email", Value: "swarm@localhost"})
}

func (h *host) globalGitConfigs() []string {
	if path := os.Getenv("GIT_CONFIG_GLOBAL"); path != "" {
		return []string{path}
	}
	configHome := cmp.Or(os.Getenv("XDG_CONFIG_HOME"), filepath.Join(h.home, ".config"))
	return []string{filepath.Join(configHome, "git", "config"), filepath.Join(h.home, ".gitconfig")}
}

// readGitConfig reads what it can: a setting that it misses is only not passed on.
func readGitConfig(paths ...string) gitdir.Config {
	var settings gitdir.Config
	for _, path := range paths {
		data, err := os.ReadFile(path)
		if err != nil {
			continue
		}
		parsed := config.New()
		_ = config.NewDecoder(bytes.NewReader(bytes.TrimPrefix(data, []byte("\ufeff")))).Decode(parsed)
		for _, section := range parsed.Sections {
			for _, sub := range append(config.Subsections{{Options: section.Options}}, section.Subsections...) {
				for _, option := range sub.Options {
					settings = append(settings, gitdir.Setting{
						Section: strings.ToLower(section.Name), Subsection: sub.Name, Key: strings.ToLower(option.Key), Value: option.Value})
				}
			}
		}
	}
	return settings
}
