package forge

import (
	"cmp"
	"context"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"path"
	"regexp"
	"strings"
)

// The kinds of forge.
const (
	GitHub = "github"
	GitLab = "gitlab"
	Gitea  = "gitea"
)

// A Site is a repository on a forge. It holds no secret.
type Site struct {
	Kind string `json:"kind"`
	// Server is the forge's address, and Project the repository's path on it, as "owner/name".
	Server  string `json:"server"`
	Project string `json:"project"`
}

// Locate returns the site of a git remote. With no kind, its host must be one that is known to
// be of a kind: a guess from its name could send a token to a stranger.
func Locate(remote, kind string) (Site, error) {
	// user@host:path is ssh.
	remote = regexp.MustCompile(`^([^/:]+):([^/].*|/[^/].*)$`).ReplaceAllString(remote, "ssh://$1/$2")
	u, err := url.Parse(remote)
	if err != nil || u.Host == "" {
		return Site{}, fmt.Errorf("its address is not that of a forge")
	}
	s := Site{Server: u.Scheme + "://" + u.Host, Project: strings.TrimSuffix(strings.Trim(u.Path, "/"), ".git")}
	if u.Scheme != "http" && u.Scheme != "https" { // its port is not the API's
		s.Server = "https://" + strings.TrimPrefix(u.Hostname(), "ssh.")
	}
	if s.Kind = cmp.Or(kind, kindOf(s.host())); s.Kind == "" {
		return s, fmt.Errorf("%s is no forge that swarm knows: %w", s.host(), ErrUnknownHost)
	}
	owners, name := path.Split(s.Project)
	if owners == "" {
		return s, fmt.Errorf("its address names no owner and repository")
	}
	if s.Kind != GitLab { // only GitLab nests its owners, so more of a path is where the forge is served
		prefix, owner := path.Split(strings.TrimSuffix(owners, "/"))
		s.Server, s.Project = strings.TrimSuffix(s.Server+"/"+prefix, "/"), owner+"/"+name
	}
	return s, nil
}

func (s Site) host() string { return hostOf(s.Server) }

// hostOf takes a host, with or without the rest of an address.
func hostOf(address string) string {
	if _, rest, found := strings.Cut(address, "://"); found {
		address = rest
	}
	host, _, _ := strings.Cut(address, "/")
	return strings.ToLower(host)
}

func kindOf(host string) string {
	switch host {
	case "github.com", hostOf(os.Getenv("GH_HOST")), hostOf(os.Getenv("GITHUB_SERVER_URL")):
		return GitHub
	case "gitlab.com", hostOf(os.Getenv("GITLAB_HOST")):
		return GitLab
	case "gitea.com", "codeberg.org", hostOf(os.Getenv("GITEA_HOST")):
		return Gitea
	}
	return ""
}

func (s Site) token(ctx context.Context) (string, error) {
	if s.Kind == GitHub {
		if token := cmp.Or(os.Getenv("GH_TOKEN"), os.Getenv("GITHUB_TOKEN")); token != "" {
			return token, nil
		}
		token, err := exec.CommandContext(ctx, "gh", "auth", "token", "--hostname", s.host()).Output()
		if err != nil {
			return "", fmt.Errorf("there is no token for %s. Set GH_TOKEN, or run: gh auth login", s.host())
		}
		return strings.TrimSpace(string(token)), nil
	}
	prefix := strings.ToUpper(s.Kind)
	if own := hostOf(os.Getenv(prefix + "_HOST")); own != "" && own != s.host() {
		return "", fmt.Errorf("%[1]s_TOKEN is for %[2]s, says %[1]s_HOST, so it is not sent to %[3]s", prefix, own, s.host())
	}
	if token := os.Getenv(prefix + "_TOKEN"); token != "" {
		return token, nil
	}
	return "", fmt.Errorf("there is no token for %s. Set %s_TOKEN", s.host(), prefix)
}

// Open finds the site's token. It sends nothing. say is told when the forge makes swarm wait.
func (s Site) Open(ctx context.Context, say func(format string, args ...any)) (Forge, error) {
	token, err := s.token(ctx)
	if err != nil {
		return nil, err
	}
	client := newClient(s, say)
	owner, name, _ := strings.Cut(s.Project, "/")
	switch token = strings.TrimSpace(token); s.Kind {
	case GitHub:
		return newGitHub(s, owner, name, token, client)
	case GitLab:
		return newGitLab(s, token, client)
	}
	return newGitea(s, owner, name, token, client)
}

// TokenIn returns the variable whose token a text holds, or "". Short values are stand-ins, which any text may hold.
func TokenIn(text string) string {
	for _, name := range []string{"GH_TOKEN", "GITHUB_TOKEN", "GITLAB_TOKEN", "GITEA_TOKEN"} {
		if token := strings.TrimSpace(os.Getenv(name)); len(token) >= 20 && strings.Contains(text, token) {
			return name
		}
	}
	return ""
}
