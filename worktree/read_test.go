package worktree

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"
	"pgregory.net/rapid"

	"swarm/internal/gittest"
)

func TestOpenSaysWhatIsWrong(t *testing.T) {
	empty, bare := gittest.Temp(t), gittest.New(t, nil, "--bare")
	for _, dir := range []string{empty.Path, empty.Join("missing"), bare.Path} {
		if _, err := Open(t.Context(), dir); !errors.Is(err, ErrNoRepository) {
			t.Errorf("%s: got %v", dir, err)
		}
	}
	t.Setenv("PATH", empty.Path)
	if _, err := Open(t.Context(), empty.Path); !errors.Is(err, ErrNoGit) {
		t.Errorf("without git: got %v", err)
	}
	empty.Write(files{"git": "#!/bin/sh\necho git version 2.37.9\n"})
	_, err := Open(t.Context(), empty.Path)
	equal(t, "old git", err, error(&OldGitError{Version: "2.37.9"}))
}

func TestLinkedWorktreesShareAKey(t *testing.T) {
	t.Parallel()
	f := setUp(t, files{"sub/a": "a"})
	linked := gittest.Temp(t)
	f.Git("worktree", "add", "-q", "-b", "side", linked.Path)
	r := must(Open(f.ctx, linked.Join("sub")))
	equal(t, "root", r.Root, linked.Path)
	equal(t, "key", r.Key, f.repo.Key)
	equal(t, "branch", must(r.Start(f.ctx, false)).Branch, "side")
}

func TestEveryLocalVariableOfGitIsStripped(t *testing.T) {
	names := strings.Fields(gittest.Temp(t).Git("rev-parse", "--local-env-vars"))
	for _, name := range names {
		t.Setenv(name, "inherited")
	}
	last := map[string]string{}
	for _, pair := range environment() {
		name, value, _ := strings.Cut(pair, "=")
		last[name] = value
	}
	for _, name := range names {
		if last[name] == "inherited" {
			t.Errorf("%s reaches git", name)
		}
	}
}

// kinds returns the same two commits in each kind of repository that go-git has trouble with.
func kinds() map[string]func(*testing.T, files) gittest.Dir {
	plain := func(t *testing.T, content files, flags ...string) gittest.Dir {
		d := gittest.New(t, files{"old": "history"}, flags...)
		d.Write(files{"old": gone})
		d.Commit(content)
		return d
	}
	cloned := func(flags ...string) func(*testing.T, files) gittest.Dir {
		return func(t *testing.T, content files) gittest.Dir { return plain(t, content).Clone(flags...) }
	}
	return map[string]func(*testing.T, files) gittest.Dir{
		"loose":    func(t *testing.T, content files) gittest.Dir { return plain(t, content) },
		"sha256":   func(t *testing.T, content files) gittest.Dir { return plain(t, content, "--object-format=sha256") },
		"packed":   cloned(),
		"shallow":  cloned("--depth=1"),
		"partial":  cloned("--filter=blob:none", "--sparse"),
		"treeless": cloned("--filter=tree:0"),
		"shared":   cloned("--config=core.sharedRepository=group"),
		"alternates": func(t *testing.T, content files) gittest.Dir {
			clone := gittest.Temp(t)
			clone.Git("clone", "-q", "--shared", plain(t, content).Path, ".")
			return clone
		},
		"worktreeConfig": func(t *testing.T, content files) gittest.Dir {
			d := plain(t, content)
			d.Git("sparse-checkout", "set", "--sparse-index", "none")
			return d
		},
		"reftable": func(t *testing.T, content files) gittest.Dir {
			if _, err := gittest.Temp(t).Try("init", "--ref-format=reftable"); err != nil {
				t.Skip("needs git 2.45")
			}
			return plain(t, content, "--ref-format=reftable")
		},
		"splitIndex": cloned("--config=core.splitIndex=true"),
	}
}

func TestEveryKindOfRepositoryIsReadChangedAndLanded(t *testing.T) {
	t.Parallel()
	for name, create := range kinds() {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := open(create(t, files{"a.go": "package a\n", "dir/é b.go": "one\ntwo\n", "dir/c.txt": "two\n"}), PoolOptions{})
			start := must(f.repo.Start(f.ctx, false))
			equal(t, "files", must(f.repo.Files(f.ctx, start.Base, []string{"**/*.go"})), []string{"a.go", "dir/é b.go"})
			equal(t, "content", string(must(f.repo.ReadFile(f.ctx, start.Base, "dir/c.txt"))), "two\n")
			equal(t, "matches", must(f.repo.Grep(f.ctx, start.Base, "^tw", nil)), []Match{{"dir/c.txt", 1, "two"}, {"dir/é b.go", 2, "two"}})

			first, second := f.thread(start.Base, "echo 3 >> dir/c.txt"), f.thread(start.Base, "echo new > new; rm a.go")
			result := must(f.repo.Merge(f.ctx, first.Commit, second.Commit, "merge"))
			check(t, f.repo.Land(f.ctx, LandRequest{Start: start, Expect: start.Head, Commit: result}))
			equal(t, "landed", f.contents("HEAD"), files{"dir/é b.go": "one\ntwo\n", "dir/c.txt": "two\n3\n", "new": "new\n"})
			equal(t, "status", f.Status(), "")
			equal(t, "fsck", f.Git("fsck", "--strict", "--no-dangling"), "")
		})
	}
}

func TestManyReadersSurviveGC(t *testing.T) {
	t.Parallel()
	content := files{}
	for i := range 64 {
		content[fmt.Sprint("d", i%4, "/f", i)] = fmt.Sprint("content ", i)
	}
	f := open(gittest.New(t, content).Clone(), PoolOptions{})
	for round := range 3 {
		name := fmt.Sprint("round", round)
		content[name] = name
		head := f.Commit(files{name: name})
		f.Git("gc", "-q", "--prune=now")
		var readers errgroup.Group
		for name, want := range content {
			readers.Go(func() error {
				got, err := f.repo.ReadFile(f.ctx, head, name)
				equal(t, name, string(got), want)
				return err
			})
		}
		check(t, readers.Wait())
	}
}

func TestPathsAsPeopleWriteThem(t *testing.T) {
	t.Parallel()
	f := setUp(t, files{"a/b": "b", "a.txt": "", "[id].tsx": "", "link": "-> a/b", "a/up": "-> ../link", "dir": "-> a",
		"out": "-> ../secret", "abs": "-> /etc/hostname", "a/abs": "-> /a/b", "loop": "-> loop"})
	head := f.Head()
	for _, name := range []string{"a/b", "./a/b", "a//b", "link", "a/up", "dir/b"} {
		equal(t, name, string(must(f.repo.ReadFile(f.ctx, head, name))), "b")
	}
	for name, want := range map[string]string{"out": "outside", "abs": "outside", "a/abs": "outside", "../x": "outside",
		"/a/b": "outside", "a": "folder", "": "folder", "loop": "too many"} {
		if _, err := f.repo.ReadFile(f.ctx, head, name); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", name, err, want)
		}
	}
	for _, name := range []string{"nope", "a/b/c", "a/nope"} {
		if _, err := f.repo.ReadFile(f.ctx, head, name); !errors.Is(err, fs.ErrNotExist) {
			t.Errorf("%s: got %v", name, err)
		}
	}
	equal(t, "globs", must(f.repo.Files(f.ctx, head, []string{"./*.txt", "a/", "[id].tsx", "a/b"})),
		[]string{"[id].tsx", "a.txt", "a/abs", "a/b", "a/up"})
	if _, err := f.repo.Files(f.ctx, head, []string{"[a"}); err == nil {
		t.Error("a malformed glob was accepted")
	}
}

func TestGrepInBulkAgreesWithGit(t *testing.T) {
	t.Parallel()
	content := files{"binary": "\x00needle 1\n", "link": "-> needle 1"}
	for i := range 500 {
		content[fmt.Sprintf("d%d/f%d", i%7, i)] = fmt.Sprintf("hay\nneedle %d\nhay\nneedle %d", i, i%3)
	}
	f := setUp(t, content)
	var got []string
	for _, m := range must(f.repo.Grep(f.ctx, f.Head(), "needle 1.?$", nil)) {
		got = append(got, fmt.Sprintf("HEAD:%s:%d:%s", m.Path, m.Line, m.Text))
	}
	equal(t, "matches", got, strings.Split(f.Git("grep", "-InE", "needle 1.?$", "HEAD"), "\n"))
}

func TestCluesNeverHideAMatch(t *testing.T) {
	t.Parallel()
	joined := func(most int, parts ...string) *rapid.Generator[string] {
		return rapid.Map(rapid.SliceOfN(rapid.SampledFrom(parts), 0, most), func(s []string) string { return strings.Join(s, "") })
	}
	patterns := joined(6, "a", "k", "S", "é", "ab", "(?i)", "|", "*", "+", "?", "{2}", "^", "$", ".", `\b`, `\n`, `\s`, "[aB]", "[a-s]", "[aé]", "([ab][ks])", "(a|Sk)", "(?i:b)", `\x{fffd}`)
	texts := joined(20, "a", "A", "b", "B", "k", "K", "s", "S", "é", "É", "\u017f", "\u212a", " ", "\n", "\r\n", "\xff")
	rapid.Check(t, func(t *rapid.T) {
		for range 50 {
			pattern, text := patterns.Draw(t, "pattern"), texts.Draw(t, "text")
			re, err := regexp.Compile(pattern)
			if err != nil {
				continue
			}
			var want []Match
			for i, line := range slices.Collect(strings.Lines(text)) {
				if line = strings.TrimRight(line, "\r\n"); re.MatchString(line) {
					want = append(want, Match{"f", i + 1, line})
				}
			}
			s := must(newSearch(pattern))
			if got := s.file("f", []byte(text)); !slices.Equal(got, want) {
				t.Fatalf("got %v, want %v", got, want)
			}
		}
	})
}

func TestChangesAndDiff(t *testing.T) {
	t.Parallel()
	f := setUp(t, files{"a\tb": "1\n2\n", "old": "x\n", "same": "s"})
	from := f.Head()
	to := f.Commit(files{"a\tb": "1\n3\n4\n", "old": gone, "bin": "\x00\x01"})
	changes := must(f.repo.Changes(f.ctx, from, to))
	equal(t, "files", changes.Files, []FileChange{
		{Path: "a\tb", Status: "modified", Added: 2, Deleted: 1, OldMode: modeFile, Mode: modeFile},
		{Path: "bin", Status: "added", Binary: true, Mode: modeFile},
		{Path: "old", Status: "deleted", Deleted: 1, OldMode: modeFile},
	})
	equal(t, "stat", changes.Stat(), "3 files changed, +2 -2")
	equal(t, "same", must(f.repo.SameIn(f.ctx, from, to, []string{"same", "absent"})), true)
	equal(t, "not same", must(f.repo.SameIn(f.ctx, from, to, []string{"same", "bin"})), false)

	whole, truncated, err := f.repo.Diff(f.ctx, from, to, 0)
	check(t, err)
	start, cut, err := f.repo.Diff(f.ctx, from, to, 100)
	check(t, err)
	if truncated || !cut || len(start) > 100 || !strings.HasSuffix(start, "\n") {
		t.Errorf("truncated: %v and %v, to %q", truncated, cut, start)
	}
	patch := t.TempDir() + "/patch"
	check(t, os.WriteFile(patch, []byte(whole), 0o600))
	f.Git("apply", "--reverse", patch)
	equal(t, "the patch, reversed", f.Read(), f.contents(from))
}

func TestUnmodified(t *testing.T) {
	t.Parallel()
	f := setUp(t, files{"clean": "1", "edited": "1", "staged": "1", "deleted": "1", "assumed": "1", "link": "-> clean"})
	f.Git("update-index", "--assume-unchanged", "assumed")
	f.Write(files{"edited": "2", "staged": "2", "deleted": gone, "assumed": "2", "new": "2"})
	f.Git("add", "staged")
	head, paths, err := f.repo.Unmodified(f.ctx)
	check(t, err)
	equal(t, "head", head, f.Head())
	equal(t, "paths", paths, []string{"clean"})
}
