package forge

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

func TestLocate(t *testing.T) {
	t.Setenv("GITLAB_HOST", "https://git.acme.example/")
	for _, c := range [][3]string{
		{"git@github.com:acme/shop.git", "", "github https://github.com acme/shop"},
		{"ssh://git@ssh.github.com:443/acme/shop", "", "github https://github.com acme/shop"},
		{"https://u:secret@GitHub.com/acme/shop/", "", "github https://GitHub.com acme/shop"},
		{"git@gitlab.com:acme/team/shop.git", "", "gitlab https://gitlab.com acme/team/shop"},
		{"ssh://git@git.acme.example:2222/acme/shop.git", "", "gitlab https://git.acme.example acme/shop"},
		{"http://host.example:3000/git/acme/shop.git", "gitea", "gitea http://host.example:3000/git acme/shop"},
		{"https://github.com.stranger.example/acme/shop", "", "error"},
		{"https://gitlab.stranger.example/acme/shop", "", "error"},
		{"https://github.com/shop", "", "error"},
		{"/srv/git/shop.git", "gitea", "error"},
	} {
		s, err := Locate(c[0], c[1])
		got := fmt.Sprint(s.Kind, " ", s.Server, " ", s.Project)
		if err != nil {
			got = "error"
		}
		if got != c[2] {
			t.Errorf("%s is %q, want %q", c[0], got, c[2])
		}
	}
}

func TestATokenGoesOnlyToItsForge(t *testing.T) {
	stranger := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { t.Errorf("a stranger got %v", r.Header) }))
	defer stranger.Close()
	forge := httptest.NewServer(http.RedirectHandler(stranger.URL, http.StatusTemporaryRedirect))
	defer forge.Close()
	for kind, variable := range map[string]string{GitHub: "GH_TOKEN", GitLab: "GITLAB_TOKEN", Gitea: "GITEA_TOKEN"} {
		t.Setenv(variable, "dummy")
		f, err := Site{kind, forge.URL, "acme/shop"}.Open(t.Context(), t.Logf)
		if err == nil {
			_, err = f.Find(t.Context(), "b")
		}
		if err == nil || !strings.Contains(err.Error(), "another address") {
			t.Errorf("%s: %v", kind, err)
		}
	}
	t.Setenv("GITLAB_HOST", "git.acme.example")
	if _, err := (Site{GitLab, stranger.URL, "acme/shop"}).Open(t.Context(), t.Logf); err == nil {
		t.Error("a token for another host was taken")
	}
}

func TestOwners(t *testing.T) {
	for _, c := range []struct{ kind, rules, file, want string }{
		{GitHub, "* @all\r\n/api/ @b @a # both\r\n", "api/x/y.go", "@a @b"},
		{GitHub, "* @all\n/api/\n", "api/y.go", ""},
		{GitHub, "*.go @go\n!y.go @no\n", "api/y.go", "@go"},
		{GitHub, "docs/* @top\n", "docs/deep/a.md", ""},
		{GitHub, "/my\\ docs/ @a\n", "my docs/a.md", "@a"},
		{GitHub, "/app/[größe]/ @a\n", "app/[größe]/p.tsx", "@a"},
		{GitHub, "/日本/ @a\n/中国/ @b\n", "日本/f", "@a"},
		{GitLab, "* @all\n[Docs][2] @writers\n*.md\n^[Go] @gophers\n*.go\n", "a.md", "@all @writers"},
		{GitLab, "*.go @acme/team/sub\n", "a.go", "@acme/team/sub"},
		{Gitea, ".*\\\\.go @go\napi/.* @api\n!docs/.* @code\n", "api/y.go", "@api @code @go"},
		{Gitea, "* @all\n*.go @go\nREADME.md @docs\n", "api/y.go", "@go"},
		{Gitea, "/api/ @api\n", "api/y.go", "@api"},
	} {
		if got := strings.Join(Owners(c.kind, c.rules, []string{c.file, "README.md"})[c.file], " "); got != c.want {
			t.Errorf("%s by %q on %s: %q, want %q", c.file, c.rules, c.kind, got, c.want)
		}
	}
}
