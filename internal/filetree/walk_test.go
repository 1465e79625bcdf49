package filetree_test

import (
	"errors"
	"flag"
	"io/fs"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"pgregory.net/rapid"

	"swarm/internal/filetree"
	"swarm/worktree"
)

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1") // a default, which the command line can change
	m.Run()
}

type fataler interface{ Fatal(...any) }

func check(t fataler, errs ...error) {
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

func write(t fataler, file, content string) {
	check(t, os.MkdirAll(filepath.Dir(file), 0o755), os.WriteFile(file, []byte(content), 0o644))
}

// git returns the fields of NUL-terminated output. Status 1 is check-ignore's "no".
func git(t fataler, dir string, args ...string) []string {
	cmd := exec.Command("git", args...)
	cmd.Dir = dir
	out, err := cmd.Output()
	if err != nil && cmd.ProcessState.ExitCode() != 1 {
		t.Fatal(args, err)
	}
	return strings.FieldsFunc(string(out), func(r rune) bool { return r == 0 })
}

// notIgnored lists, sorted, the files that a Walk of dir does not take for ignored.
func notIgnored(t fataler, dir, start string, x filetree.Excludes) (files []string) {
	root, err := os.OpenRoot(dir)
	check(t, err)
	check(t, filetree.Walk(root, start, x, func(name string, d fs.DirEntry, ignored bool) error {
		if ignored {
			return fs.SkipDir
		}
		if !d.IsDir() {
			files = append(files, name)
		}
		return nil
	}), root.Close())
	slices.Sort(files)
	return files
}

func without(all, some []string) []string {
	return slices.DeleteFunc(slices.Clone(all), func(name string) bool { return slices.Contains(some, name) })
}

var folders = []string{".", "a", "b", "a/a", "a/b", "a/b/b", "a/b/b/c", "b/a", "C1"}

// patterns draws an ignore file whose globs are made of these parts.
func patterns(parts ...string) *rapid.Generator[string] {
	line := rapid.Custom(func(t *rapid.T) string {
		return rapid.SampledFrom([]string{"", "", "!", "/", "!/", "#"}).Draw(t, "start") +
			strings.Join(rapid.SliceOfN(rapid.SampledFrom(parts), 1, 3).Draw(t, "parts"), "/") +
			rapid.SampledFrom([]string{"\n", "\n", "/\n", " \n", "\r\n"}).Draw(t, "end")
	})
	return rapid.Map(rapid.SliceOfN(line, 0, 5), func(lines []string) string { return strings.Join(lines, "") })
}

func TestWalkIgnoresWhatGitDoes(t *testing.T) {
	home, top := t.TempDir(), t.TempDir()
	t.Setenv("HOME", home)
	t.Setenv("XDG_CONFIG_HOME", "")
	t.Setenv("GIT_CONFIG_GLOBAL", filepath.Join(home, "config"))
	t.Setenv("GIT_CONFIG_NOSYSTEM", "1")
	var files []string
	for _, dir := range folders {
		for _, name := range []string{"f", "x.go", "X.LOG", "{f,g}", "#f", "f "} {
			files = append(files, path.Join(dir, name))
			write(t, filepath.Join(top, dir, name), "")
		}
	}
	git(t, top, "init", "-q")
	rules := patterns("a", "b", "c", "f", "*", "*", "**", "**", "?", "*.go", "*.log", "x*", "c1", "[!a]", "[a-b]", "?[[:digit:]]", "{f,g}", `\#f`, `f\ `, "[a")

	rapid.Check(t, func(t *rapid.T) {
		for _, file := range []string{top + "/.gitignore", top + "/a/.gitignore", top + "/a/b/.gitignore", top + "/.git/info/exclude", home + "/.config/git/ignore", home + "/mine"} {
			write(t, file, rules.Draw(t, "rules"))
		}
		write(t, home+"/config", rapid.SampledFrom([]string{"", "[core]\nexcludesFile = ~/mine\n"}).Draw(t, "config"))
		git(t, top, "config", "core.ignoreCase", rapid.SampledFrom([]string{"false", "true"}).Draw(t, "fold"))
		check(t, os.RemoveAll(top+"/.git/index"))
		git(t, top, append([]string{"update-index", "--add", "--"}, rapid.SliceOfN(rapid.SampledFrom(files), 0, 3).Draw(t, "tracked")...)...)

		sub := rapid.SampledFrom([]string{".", ".", "a", "a/b"}).Draw(t, "folder")
		dir := filepath.Join(top, sub)
		if sub != "." && len(git(t, top, "check-ignore", "--no-index", sub)) > 0 {
			t.Skip("a walk of an ignored folder shows what is in it")
		}
		repo, err := worktree.Open(t.Context(), dir)
		check(t, err)
		x, err := repo.Excludes(t.Context(), dir, "")
		check(t, err)
		want := slices.Sorted(slices.Values(git(t, dir, "ls-files", "-z", "--cached", "--others", "--exclude-standard")))
		if got := notIgnored(t, dir, ".", x); !slices.Equal(got, want) {
			t.Fatalf("only the walk has %q, and only git %q", without(got, want), without(want, got))
		}
	})
}

func TestWalkReadsNoIgnoreFileThatIsAPipeOrALink(t *testing.T) {
	top := t.TempDir()
	write(t, top+"/sub/rules", "*\n")
	check(t, syscall.Mkfifo(top+"/.gitignore", 0o644), os.Symlink("rules", top+"/sub/.gitignore"))
	got := notIgnored(t, top, ".", filetree.Excludes{Files: []string{top + "/.gitignore"}})
	if !slices.Equal(got, []string{".gitignore", "sub/.gitignore", "sub/rules"}) {
		t.Error(got)
	}
}
