package config

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/spf13/pflag"
)

func load(t *testing.T, user, repo, envModel string, flags ...string) (Settings, error) {
	t.Helper()
	dir := t.TempDir()
	for name, text := range map[string]string{"config.toml": user, RepoFile: repo} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	getenv := func(name string) string { return map[string]string{"SWARM_MODEL": envModel}[name] }
	return Load(Sources{UserFile: filepath.Join(dir, "config.toml"), RepoRoot: dir, Getenv: getenv, Flags: flags})
}

func TestPrecedence(t *testing.T) {
	for want, c := range map[string]struct {
		repo, env string
		flags     []string
	}{
		"user": {},
		"repo": {repo: `model = "repo"`},
		"env":  {repo: `model = "repo"`, env: "env"},
		"flag": {repo: `model = "repo"`, env: "env", flags: []string{"--model=old", "--model=flag"}},
	} {
		s, err := load(t, `model = "user"`, c.repo, c.env, c.flags...)
		if err != nil || s.Model != want || s.SubModel != want || s.ThreadModel != want || s.Budget != 10 {
			t.Errorf("want %s, got %+v, %v", want, s, err)
		}
	}
}

func TestRepositoryLowersCapsButCannotRaiseThem(t *testing.T) {
	s, err := load(t, "max_steps = 300", "budget = 2\nmax_steps = 250\nmax_threads = 5000\nplan_cpu = '1h'\nagent = 'claude'", "")
	if err != nil {
		t.Fatal(err)
	}
	if s.Budget != 2 || s.MaxSteps != 250 || s.MaxThreads != 1000 || s.PlanCPU.Duration != 5*time.Minute || len(s.Notices) != 2 {
		t.Errorf("got %+v", s)
	}
	if s.Agent != "claude" || s.UserAgent != "builtin" {
		t.Errorf("the repository's agent counts as the user's: %+v", s)
	}
}

func TestEveryLimitCanBeLoweredAndNoneRaised(t *testing.T) {
	all := func(n int) (file string) {
		for field := range reflect.TypeFor[Limits]().Fields() {
			value := fmt.Sprint(n)
			if field.Type == reflect.TypeFor[Duration]() {
				value = `"` + value + `s"`
			}
			file += field.Tag.Get("toml") + " = " + value + "\n"
		}
		return file
	}
	low, err := load(t, all(1), "", "")
	if err != nil {
		t.Fatal(err)
	}
	if s, err := load(t, all(2), all(1), ""); err != nil || s.Limits != low.Limits || s.Notices != nil {
		t.Errorf("lowered: %+v, %v", s, err)
	}
	s, err := load(t, all(1), all(2)+"budget = 11", "")
	if err != nil || s.Limits != low.Limits || s.Budget != 10 || len(s.Notices) != reflect.TypeFor[Limits]().NumField()+1 {
		t.Errorf("raised: %+v, %v", s, err)
	}
}

func TestARepositoryAddsToTheUsersVariables(t *testing.T) {
	s, err := load(t, "[env]\nA = 'user'\nB = 'user'", "[env]\nB = 'repo'", "")
	if err != nil || fmt.Sprint(s.Env) != "map[A:user B:repo]" {
		t.Errorf("got %v, %v", s.Env, err)
	}
}

func TestMistakesAreNamed(t *testing.T) {
	for _, c := range []struct{ user, repo, want string }{
		{repo: `allow = ["network"]`, want: `swarm.toml:1: a repository cannot set "allow"`},
		{repo: "\nno_sandbox = true", want: `swarm.toml:2: a repository cannot set "no_sandbox"`},
		{repo: "[prices.m]\ninput = 0", want: `a repository cannot set "prices"`},
		{repo: `verfy = "x"`, want: `unknown setting "verfy" (did you mean "verify"?)`},
		{repo: `budget = "2.5"`, want: "this setting takes a number, and was given a TOML string"},
		{repo: "budget = nan", want: "must be a number of dollars"},
		{repo: "verify = go test", want: "swarm.toml:1:10:"},
		{user: "[prices.m]\ninpt = 1", want: `(did you mean "input"?)`},
		{repo: `read = ["/"]`, want: `a repository cannot set "read"`},
		{repo: `pass_env = ["KEY"]`, want: `a repository cannot set "pass_env"`},
		{user: `read = ["data"]`, want: "must start with / or ~/"},
		{repo: "[env]\nPORT = 80", want: "text in quotes"},
		{user: "jobs = 0", want: "jobs is 0, and must be at least 1"},
		{user: `plan_cpu = "soon"`, want: `invalid duration "soon"`},
		{repo: strings.Repeat("#\n", 1<<20), want: "over 1 MB"},
	} {
		if _, err := load(t, c.user, c.repo, ""); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("got %v, want %s", err, c.want)
		}
	}
}

func TestARepositorysFileCannotLinkOutOfIt(t *testing.T) {
	repo, outside := t.TempDir(), filepath.Join(t.TempDir(), "config.toml")
	link := filepath.Join(repo, RepoFile)
	if err := errors.Join(os.WriteFile(outside, []byte("jobs = 3"), 0o600), os.Symlink(outside, link)); err != nil {
		t.Fatal(err)
	}
	if s, err := Load(Sources{RepoRoot: repo, Getenv: os.Getenv}); err == nil {
		t.Errorf("the link was followed: %+v", s)
	}
	if s, err := Load(Sources{UserFile: link, Getenv: os.Getenv}); err != nil || s.Jobs != 3 {
		t.Errorf("the user's own link gave %+v, %v", s, err)
	}
}

func TestFilesAsEditorsSaveThem(t *testing.T) {
	for _, text := range []string{"\ufeffverify = 'é'\r\n", "\xff\xfev\x00e\x00r\x00i\x00f\x00y\x00=\x00'\x00\xe9\x00'\x00"} {
		if s, err := load(t, "", text, ""); err != nil || s.Verify != "é" {
			t.Errorf("%q gave %q, %v", text, s.Verify, err)
		}
	}
}

func TestGivenFlagsLoadAgain(t *testing.T) {
	parsed := pflag.NewFlagSet("", pflag.ContinueOnError)
	AddFlags(parsed, "jobs", "allow", "squash", "verify", "budget")
	parsed.Bool("json", false, "")
	if err := parsed.Parse([]string{"-j3", "--allow=push,network", "--squash", "--json", "--verify", "a=b, 'c'", "--budget=10"}); err != nil {
		t.Fatal(err)
	}
	s, err := load(t, `allow = ["secrets"]`, "", "", Given(parsed)...)
	if err != nil || s.Jobs != 3 || !s.Squash || s.Verify != "a=b, 'c'" || !reflect.DeepEqual(s.Allow, []string{"network", "push", "secrets"}) {
		t.Errorf("got %+v, %v", s, err)
	}
}

func TestProtectAndRegenerate(t *testing.T) {
	s, err := load(t, `protect = ["LICENSE"]`, "protect = [\"golden/\", \"/ci/*.yml\"]\n[regenerate]\n\"go.sum\" = \"a\"\n\"./api/*.pb.go\" = \"b\"", "")
	if err != nil {
		t.Fatal(err)
	}
	for file, want := range map[string]bool{
		"LICENSE": true, "lib/LICENSE": true, "a/golden/b/c.txt": true, "ci/test.yml": true,
		"LICENSE.md": false, "golden.go": false, "lib/ci/test.yml": false,
	} {
		if s.Protects(file) != want {
			t.Errorf("%s is protected: %v", file, !want)
		}
	}
	for file, want := range map[string]string{"go.sum": "a", "api/v1.pb.go": "b", "tools/go.sum": "", "api/v1.go": ""} {
		if got := s.Regenerate[s.Regenerates(file)]; got != want {
			t.Errorf("%s is made by %q, want %q", file, got, want)
		}
	}
	for repo, want := range map[string]string{`protect = ["[a"]`: "not a valid glob", "[regenerate]\nx = ' '": "no command"} {
		if _, err := load(t, "", repo, ""); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v, want %q", repo, err, want)
		}
	}
}
