package policy

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

// newScope returns a project with a few files, beside a folder that is not part of it.
func newScope(t testing.TB) Scope {
	base := t.TempDir()
	for _, name := range []string{"project/main.go", "project/.env", "project/tls/server.key", "project/testdata/test.key",
		"project/node_modules/.bin/tsc", "project/.git/config", "outside/file", "extra/file"} {
		path := filepath.Join(base, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, nil, 0o644); err != nil {
			t.Fatal(err)
		}
	}
	for link, target := range map[string]string{"alias": ".env", "out": "../outside", "dangling": "../nowhere", "dotgit": ".git", "same": "main.go", ".env.link": "main.go"} {
		if err := os.Symlink(target, filepath.Join(base, "project", link)); err != nil {
			t.Fatal(err)
		}
	}
	return Scope{Root: filepath.Join(base, "project")}
}

// tier names a verdict as testdata/commands.txt does.
func tier(v verdict) string {
	switch {
	case v.blocked != "":
		return "block"
	case v.opaque != "":
		return "opaque"
	case len(v.needs) == 0 && len(v.doubts) > 0:
		return "doubt"
	case len(v.needs) == 0:
		return "run"
	}
	var grants Grants
	for _, n := range v.needs {
		grants = grants.With(n.grant)
	}
	return strings.Join(grants.Strings(), ",")
}

// commands returns the commands of testdata/commands.txt by tier. None is ever run.
func commands(t testing.TB) map[string][]string {
	data, err := os.ReadFile("testdata/commands.txt")
	if err != nil {
		t.Fatal(err)
	}
	byTier, current := map[string][]string{}, ""
	for _, line := range strings.Split(string(data), "\n") {
		if name, ok := strings.CutPrefix(line, "== "); ok {
			current = name
		} else if line != "" && line[0] != '#' {
			byTier[current] = append(byTier[current], strings.ReplaceAll(line, "⏎", "\n"))
		}
	}
	return byTier
}

func TestCommands(t *testing.T) {
	scope := newScope(t)
	for want, list := range commands(t) {
		for _, command := range list {
			scope.UserTree = want == "delete" || want == "run" && !strings.Contains(command, "# worktree")
			v := scope.judgeCommand(command, "")
			if got := tier(v); got != want {
				t.Errorf("%s\n\tis %s, want %s: %+v", command, got, want, v)
			}
			if err := Blocked(command); (err != nil) != (want == "block") {
				t.Errorf("Blocked(%s) = %v", command, err)
			}
			if scope.UserTree = false; want == "delete" && len(scope.judgeCommand(command, "").needs) > 0 {
				t.Errorf("%s needs a grant in a worktree", command)
			}
		}
	}
}

func TestWrappingNeverLowersATier(t *testing.T) {
	scope, byTier := newScope(t), commands(t)
	quote := func(s string) string { return "'" + strings.ReplaceAll(s, "'", `'\''`) + "'" }
	wrappers := []func(string) string{
		func(s string) string { return "true && {\n" + s + "\n}" },
		func(s string) string { return "echo \"$(\n" + s + "\n)\"" },
		func(s string) string { return "if true; then\n" + s + "\nfi | cat" },
		func(s string) string { return "sh -c " + quote(s) },
		func(s string) string { return "env -i A=b nice -n 5 bash -lc " + quote(s) },
		func(s string) string { return "ls | xargs -n1 sh -c " + quote(s) },
		func(s string) string { return "eval " + quote(s) },
	}
	for i, want := range []string{"block", "network", "install", "push", "secrets"} {
		for j, command := range byTier[want] {
			for _, pick := range rapid.SliceOfN(rapid.IntRange(0, len(wrappers)-1), 1, 4).Example(100*i + j) {
				command = wrappers[pick](command)
			}
			if got := tier(scope.judgeCommand(command, "")); got != want {
				t.Errorf("%s\n\tis %s, want %s", command, got, want)
			}
		}
	}
}

func FuzzCommand(f *testing.F) {
	scope := newScope(f)
	for _, list := range commands(f) {
		f.Add(strings.Join(list[:min(4, len(list))], "; "))
	}
	f.Add(strings.Repeat("eval ", 5000) + "ls")
	f.Add("echo {1..99999999999} " + strings.Repeat("{a,b}", 40))
	f.Add("a=xx; " + strings.Repeat("a=$a$a; ", 60))
	f.Fuzz(func(t *testing.T, command string) {
		if v := scope.judgeCommand(command, ""); Blocked(command) != nil && v.blocked == "" {
			t.Errorf("%q is blocked for a Command thread but not for an agent", command)
		}
	})
}

func TestPathsAreJudgedByWhereTheyLead(t *testing.T) {
	scope := newScope(t)
	scope.ExtraDirs = []string{filepath.Join(scope.Root, "../extra")}
	for want, paths := range map[string][]string{
		"run":     {"main.go", "same", "new/dir/file", ".", WorkDir + "/main.go", scope.Root + "/main.go", "../extra/file", ".env.example", "testdata/test.key", ".gitignore"},
		"secrets": {".env", "alias", ".env.link", "tls/server.key", "sub/.env.local", WorkDir + "/.env"},
		"block": {"../outside/file", "out/file", "out/new", "out/../outside/file", "missing/../out/file", "dangling", "dangling/file",
			"/etc/hosts", ".git/config", "dotgit/config", ".GIT/config", "sub/.git", WorkDir + "/../cache", WorkDir + "x"},
	} {
		for _, path := range paths {
			call := Call{Tool: "write_file", Paths: []string{path}, Write: true}
			if got := tier(scope.judge(call, false)); got != want {
				t.Errorf("%s is %s, want %s", path, got, want)
			}
			if got := tier(scope.judge(call, true)); (got == "run") != (want == "run") {
				t.Errorf("for an outside agent %s is %s", path, got)
			}
		}
	}
	if got := tier(scope.judgeCommand("rm ../extra/file", "")); got != "delete" {
		t.Errorf("deleting in a granted folder is %s", got)
	}
}

func TestParseGrants(t *testing.T) {
	grants, err := ParseGrants([]string{"push", " network", "tool:web fetch", "agent:codex", "push"})
	if want := (Grants{Agent("codex"), Network, Push, Tool("web fetch")}); err != nil || !slices.Equal(grants, want) {
		t.Errorf("got %v, %v", grants, err)
	}
	for text, want := range map[string]string{"netwerk": `did you mean "network"`, "tool:": "tool:NAME", "sudo": "unknown grant"} {
		if _, err := ParseGrant(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v", text, err)
		}
	}
}

func TestAReadOnlyTaskAsksForNoGrantThatChangesThings(t *testing.T) {
	scope := Scope{Root: t.TempDir(), UserTree: true, ReadOnly: true}
	for command, refused := range map[string]bool{"rm x": true, "npm install x": true, "git push": true, "curl localhost": false, "ls": false} {
		if v := scope.judge(Call{Command: command}, false); (v.blocked != "") != refused {
			t.Errorf("%s: %+v", command, v)
		}
	}
}
