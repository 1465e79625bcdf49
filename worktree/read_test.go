package worktree_test

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"

	"swarm/internal/gittest"
	"swarm/worktree"
	"swarm/worktree/checkout"
	. "swarm/worktree/internal/repotest"
	"swarm/worktree/pool"
)

func TestMain(m *testing.M) { Main(m) }

func TestOpenSaysWhatIsWrong(t *testing.T) {
	empty, bare := gittest.Temp(t), gittest.New(t, nil, "--bare")
	for _, dir := range []string{empty.Path, empty.Join("missing"), bare.Path} {
		if _, err := worktree.Open(t.Context(), dir); !errors.Is(err, worktree.ErrNoRepository) {
			t.Errorf("%s: got %v", dir, err)
		}
	}
	t.Setenv("PATH", empty.Path)
	if _, err := worktree.Open(t.Context(), empty.Path); !errors.Is(err, worktree.ErrNoGit) {
		t.Errorf("without git: got %v", err)
	}
	empty.Write(Files{"git": "#!/bin/sh\necho git version 2.37.9\n"})
	_, err := worktree.Open(t.Context(), empty.Path)
	Equal(t, "old git", err.Error(), "git 2.37.9 is too old: install git 2.38 or later")
}

func TestLinkedWorktreesShareAKey(t *testing.T) {
	t.Parallel()
	f := SetUp(t, Files{"sub/a": "a"})
	linked := gittest.Temp(t)
	f.Git("worktree", "add", "-q", "-b", "side", linked.Path)
	r := Must(worktree.Open(f.Ctx, linked.Join("sub")))
	Equal(t, "root", r.Root, linked.Path)
	Equal(t, "key", r.Key, f.Repo.Key)
	Equal(t, "branch", Must(checkout.Of(r).Start(f.Ctx, false)).Branch, "side")
}

func TestEveryKindOfRepositoryIsReadChangedAndLanded(t *testing.T) {
	t.Parallel()
	for name, create := range Kinds() {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := OpenDir(create(t, Files{"a.go": "package a\n", "dir/é b.go": "one\ntwo\n", "dir/c.txt": "two\n"}), pool.Options{})
			start := Must(f.Checkout.Start(f.Ctx, false))
			Equal(t, "files", Must(f.Repo.Objects.Files(f.Ctx, start.Base, []string{"**/*.go"})), []string{"a.go", "dir/é b.go"})
			Equal(t, "content", string(Must(f.Repo.Objects.ReadFile(f.Ctx, start.Base, "dir/c.txt"))), "two\n")
			Equal(t, "matches", Must(f.Repo.Search.Grep(f.Ctx, start.Base, "^tw", nil)), []worktree.Match{{Path: "dir/c.txt", Line: 1, Text: "two"}, {Path: "dir/é b.go", Line: 2, Text: "two"}})

			first, second := f.Thread(start.Base, "echo 3 >> dir/c.txt"), f.Thread(start.Base, "echo new > new; rm a.go")
			result := Must(f.Repo.Merger.Merge(f.Ctx, first.Commit, second.Commit, "merge"))
			Check(t, f.Checkout.Land(f.Ctx, checkout.LandRequest{Start: start, Expect: start.Head, Commit: result}))
			Equal(t, "landed", f.Contents("HEAD"), Files{"dir/é b.go": "one\ntwo\n", "dir/c.txt": "two\n3\n", "new": "new\n"})
			Equal(t, "status", f.Status(), "")
			Equal(t, "fsck", f.Git("fsck", "--strict", "--no-dangling"), "")
		})
	}
}

func TestManyReadersSurviveGC(t *testing.T) {
	t.Parallel()
	content := Files{}
	for i := range 64 {
		content[fmt.Sprint("d", i%4, "/f", i)] = fmt.Sprint("content ", i)
	}
	f := OpenDir(gittest.New(t, content).Clone(), pool.Options{})
	for round := range 3 {
		name := fmt.Sprint("round", round)
		content[name] = name
		head := f.Commit(Files{name: name})
		f.Git("gc", "-q", "--prune=now")
		var readers errgroup.Group
		for name, want := range content {
			readers.Go(func() error {
				got, err := f.Repo.Objects.ReadFile(f.Ctx, head, name)
				Equal(t, name, string(got), want)
				return err
			})
		}
		Check(t, readers.Wait())
	}
}

func TestPathsAsPeopleWriteThem(t *testing.T) {
	t.Parallel()
	f := SetUp(t, Files{"a/b": "b", "a.txt": "", "[id].tsx": "", "link": "-> a/b", "a/up": "-> ../link", "dir": "-> a",
		"out": "-> ../secret", "abs": "-> /etc/hostname", "a/abs": "-> /a/b", "loop": "-> loop"})
	head := f.Head()
	for _, name := range []string{"a/b", "./a/b", "a//b", "link", "a/up", "dir/b"} {
		Equal(t, name, string(Must(f.Repo.Objects.ReadFile(f.Ctx, head, name))), "b")
	}
	for name, want := range map[string]string{"out": "outside", "abs": "outside", "a/abs": "outside", "../x": "outside",
		"/a/b": "outside", "a": "folder", "": "folder", "loop": "too many"} {
		if _, err := f.Repo.Objects.ReadFile(f.Ctx, head, name); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", name, err, want)
		}
	}
	for _, name := range []string{"nope", "a/b/c", "a/nope"} {
		if _, err := f.Repo.Objects.ReadFile(f.Ctx, head, name); !errors.Is(err, fs.ErrNotExist) {
			t.Errorf("%s: got %v", name, err)
		}
	}
	Equal(t, "globs", Must(f.Repo.Objects.Files(f.Ctx, head, []string{"./*.txt", "a/", "[id].tsx", "a/b"})),
		[]string{"[id].tsx", "a.txt", "a/abs", "a/b", "a/up"})
	if _, err := f.Repo.Objects.Files(f.Ctx, head, []string{"[a"}); err == nil {
		t.Error("a malformed glob was accepted")
	}
}

func TestGrepInBulkAgreesWithGit(t *testing.T) {
	t.Parallel()
	content := Files{"binary": "\x00needle 1\n", "link": "-> needle 1"}
	for i := range 500 {
		content[fmt.Sprintf("d%d/f%d", i%7, i)] = fmt.Sprintf("hay\nneedle %d\nhay\nneedle %d", i, i%3)
	}
	f := SetUp(t, content)
	var got []string
	for _, m := range Must(f.Repo.Search.Grep(f.Ctx, f.Head(), "needle 1.?$", nil)) {
		got = append(got, fmt.Sprintf("HEAD:%s:%d:%s", m.Path, m.Line, m.Text))
	}
	Equal(t, "matches", got, strings.Split(f.Git("grep", "-InE", "needle 1.?$", "HEAD"), "\n"))
}

func TestChangesAndDiff(t *testing.T) {
	t.Parallel()
	f := SetUp(t, Files{"a\tb": "1\n2\n", "old": "x\n", "same": "s"})
	from := f.Head()
	to := f.Commit(Files{"a\tb": "1\n3\n4\n", "old": Gone, "bin": "\x00\x01"})
	changes := Must(f.Repo.Diffs.Changes(f.Ctx, from, to))
	Equal(t, "files", changes.Files, []worktree.FileChange{
		{Path: "a\tb", Status: "modified", Added: 2, Deleted: 1},
		{Path: "bin", Status: "added", Binary: true},
		{Path: "old", Status: "deleted", Deleted: 1},
	})
	Equal(t, "stat", changes.Stat(), "3 files changed, +2 -2")
	Equal(t, "same", Must(f.Repo.Diffs.SameIn(f.Ctx, from, to, []string{"same", "absent"})), true)
	Equal(t, "not same", Must(f.Repo.Diffs.SameIn(f.Ctx, from, to, []string{"same", "bin"})), false)

	whole, truncated, err := f.Repo.Diffs.Diff(f.Ctx, from, to, 0)
	Check(t, err)
	start, cut, err := f.Repo.Diffs.Diff(f.Ctx, from, to, 100)
	Check(t, err)
	if truncated || !cut || len(start) > 100 || !strings.HasSuffix(start, "\n") {
		t.Errorf("truncated: %v and %v, to %q", truncated, cut, start)
	}
	patch := t.TempDir() + "/patch"
	Check(t, os.WriteFile(patch, []byte(whole), 0o600))
	f.Git("apply", "--reverse", patch)
	Equal(t, "the patch, reversed", f.Read(), f.Contents(from))
}

// Runs, pools and build caches of every release are in folders named by it.
func TestAKeyNeverChanges(t *testing.T) {
	Equal(t, "key", worktree.KeyOf("/home/user/shop/.git"), "f8625a5df255c0d9")
}
