package worktree

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"swarm/internal/gittest"
)

const five = "1\n2\n3\n4\n5\n"

// run returns a checkout, and a request to land a run's result there.
func run(t *testing.T, dirty bool) (fixture, LandRequest) {
	t.Helper()
	d := gittest.New(t, files{"first": "commit"})
	d.Commit(files{".gitignore": "*.local\n", "edit": five, "delete": "d", "dir/x": "x", "file": "f", "mine": "m", "staged": "s"})
	d.Write(files{"mine": "my edit", "staged": "my staged edit", "untracked": "u"})
	d.Git("add", "staged")
	f := open(d, PoolOptions{})
	start := must(f.repo.Start(f.ctx, dirty))
	result := f.edit(start.Base, files{".gitignore": "", "edit": "one\n2\n3\n4\n5\n", "delete": gone,
		"dir": gone, "file": gone, "file/y": "y", "new/deep/z": "z", "conf.local": "the run's"})
	return f, LandRequest{Start: start, Expect: start.Head, Commit: f.edit(result, files{"dir": "now a file"})}
}

const (
	usersEdits = " M mine\nM  staged\n?? untracked"
	asEdits    = " M .gitignore\n D delete\n D dir/x\n M edit\n D file\n M mine\nM  staged\n?? conf.local\n?? dir\n?? file/y\n?? new/deep/z\n?? untracked"
)

// state is all that the user has.
func (f fixture) state() files {
	state := f.Read()
	state[" git"] = f.Git("ls-files", "--stage") + f.Git("for-each-ref") + f.Head()
	return state
}

func TestLandingKeepsTheUsersEdits(t *testing.T) {
	t.Parallel()
	f, request := run(t, false)
	f.Git("config", "merge.autoStash", "true")
	f.Git("config", "branch.main.mergeOptions", "--squash")
	f.Sh("touch edit")
	before := f.state()
	for range 2 {
		check(t, f.repo.Land(f.ctx, request))
		equal(t, "head", f.Head(), request.Commit)
		equal(t, "status", f.Status(), usersEdits)
	}
	equal(t, "undone", must(f.repo.Undo(f.ctx, UndoRequest{Start: request.Start, Before: request.Expect, After: request.Commit})),
		Undone{Commit: request.Expect})
	equal(t, "after undo", f.state(), before)
}

func TestLandingKeepsWhatTheIndexSaysOfOtherFiles(t *testing.T) {
	t.Parallel()
	f, request := run(t, false)
	f.Sh("git add --intent-to-add untracked; git update-index --skip-worktree mine; git rm -q --cached first")
	before := f.Status()
	check(t, f.repo.Land(f.ctx, request))
	equal(t, "status", f.Status(), before)
	equal(t, "the hidden edit", f.Read()["mine"], "my edit")
}

func TestLandingRefuses(t *testing.T) {
	t.Parallel()
	const git = "git -c user.name=x -c user.email=x@example.com "
	for name, c := range map[string]struct {
		script string
		reason Reason
		files  string
	}{
		"an edit":                       {"echo x >> edit; git config merge.autoStash true", Edits, "edit"},
		"a staged edit":                 {"echo x >> edit; git add edit; git show HEAD:edit > edit", Edits, "edit"},
		"a deletion":                    {"rm edit", Edits, "edit"},
		"an edit to a file it deletes":  {"echo x >> delete", Edits, "delete"},
		"an untracked file":             {"mkdir -p new/deep; echo x > new/deep/z", Edits, "new/deep/z"},
		"an ignored file":               {"echo x > conf.local", Edits, "conf.local"},
		"an ignored file in a folder":   {"echo x > dir/x.local", Edits, "dir/x.local"},
		"an ignored link for a folder":  {"mkdir -p .git/info; echo new > .git/info/exclude; ln -s dir new", Edits, "new"},
		"an edit that git assumes away": {"git update-index --assume-unchanged edit; echo x >> edit", Edits, "edit"},
		"an edit that git skips":        {"git update-index --skip-worktree edit; echo x >> edit", Edits, "edit"},
		"a stash that conflicts":        {git + "stash -q; echo x > mine; git add mine; " + git + "stash pop || true", InProgress, ""},
		"a new commit":                  {git + "commit -qm mine", Moved, ""},
		"another branch":                {"git switch -qc other", Switched, ""},
		"a detached HEAD":               {"git switch -q --detach", Switched, ""},
		"a reset":                       {"git reset -q --soft HEAD~", Reset, ""},
		"an amended commit":             {git + "commit -q --amend -m other", Reset, ""},
		"a rebase":                      {git + "stash -qu; " + git + "rebase -q --exec false HEAD~ || true", InProgress, ""},
		"a bisect":                      {"git bisect start", InProgress, ""},
		"another git's lock":            {": > .git/index.lock", Locked, ""},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f, request := run(t, false)
			f.Sh(c.script)
			before := f.state()
			refused := refusal(t, f.repo.Land(f.ctx, request), c.reason)
			equal(t, "files", strings.Join(refused.Files, " "), c.files)
			equal(t, "the checkout", f.state(), before)
			equal(t, "index.lock", exists(f.repo.indexLock()), c.reason == Locked)
		})
	}
}

func TestAnEditAsYoungAsTheIndexIsSeen(t *testing.T) {
	t.Parallel()
	f := setUp(t, files{"a": "old"})
	f.Git("config", "core.trustctime", "false")
	when := time.Now().Add(-time.Hour)
	check(t, os.Chtimes(f.Join("a"), when, when))
	f.Git("update-index", "--refresh")
	f.Write(files{"a": "new"})
	check(t, errors.Join(os.Chtimes(f.Join("a"), when, when), os.Chtimes(f.Join(".git/index"), when, when)))
	equal(t, "snapshot", f.contents(must(f.repo.Start(f.ctx, true)).Base), files{"a": "new"})
	start := must(f.repo.Start(f.ctx, false))
	_ = refusal(t, f.repo.Land(f.ctx, LandRequest{Start: start, Expect: start.Head, Commit: f.edit(start.Base, files{"a": "run"})}), Edits)
}

func TestUnbornAndDetached(t *testing.T) {
	t.Parallel()
	f := setUp(t, nil)
	start := must(f.repo.Start(f.ctx, false))
	f.Git("gc", "-q", "--prune=now")
	result := f.edit(start.Base, files{"a": "a"})
	check(t, f.repo.Land(f.ctx, LandRequest{Start: start, Commit: result}))
	equal(t, "landed", f.Head()+f.Status(), result)
	must(f.repo.Undo(f.ctx, UndoRequest{Start: start, After: result, Keep: "kept"}))
	check(t, f.repo.Forget(f.ctx, start))
	equal(t, "unborn again", f.Git("for-each-ref", "--format=%(refname)")+f.Status(), "refs/heads/kept")

	first := f.Commit(files{"b": "b"})
	equal(t, "position", must(f.repo.Position(f.ctx, start)), Position{Commit: first, Moved: true})
	check(t, f.repo.Land(f.ctx, LandRequest{Start: start, Expect: first, Commit: must(f.repo.Merge(f.ctx, first, result, "merge"))}))
	equal(t, "after the user's first commit", f.Read(), files{"a": "a", "b": "b"})

	f.Git("switch", "-q", "--detach")
	start = must(f.repo.Start(f.ctx, false))
	result = f.edit(start.Base, files{"c": "c"})
	check(t, f.repo.Land(f.ctx, LandRequest{Start: start, Expect: start.Head, Commit: result}))
	equal(t, "detached", f.Git("rev-parse", "HEAD", "main", "--symbolic-full-name", "HEAD"), result+"\n"+start.Head+"\nHEAD")
}

func TestADirtyStartLandsAsEdits(t *testing.T) {
	t.Parallel()
	f, request := run(t, true)
	equal(t, "threads see the edits", f.contents(request.Start.Base), f.Read())
	f.Write(files{"edit": "uno\n2\n3\n4\n5\n"})
	equal(t, "a conflict", refusal(t, f.repo.Land(f.ctx, request), Edits).Files, []string{"edit"})

	f.Write(files{"edit": "1\n2\n3\n4\nlater\n"})
	before := f.state()
	check(t, f.repo.Land(f.ctx, request))
	equal(t, "status", f.Status(), asEdits)
	equal(t, "both edits", f.Read()["edit"], "one\n2\n3\n4\nlater\n")

	undo := UndoRequest{Start: request.Start, After: request.Commit}
	must(f.repo.Undo(f.ctx, undo))
	equal(t, "after undo", f.state(), before)
	_, err := f.repo.Undo(f.ctx, undo)
	equal(t, "a second undo", err, ErrNothingToUndo)
}

func TestEditsOutsideASparseCheckoutAreNotLost(t *testing.T) {
	t.Parallel()
	for _, index := range []string{"--sparse-index", "--no-sparse-index"} {
		d := gittest.New(t, files{"in/a": "a", "out/b": "b", "out/c": "c"})
		d.Git("sparse-checkout", "set", index, "in")
		d.Write(files{"in/a": "mine"})
		f := open(d, PoolOptions{})
		start := must(f.repo.Start(f.ctx, true))
		err := f.repo.Land(f.ctx, LandRequest{Start: start, Commit: f.edit(start.Base, files{"out/c": gone})})
		equal(t, "a deletion", refusal(t, err, Sparse).Files, []string{"out/c"})
		check(t, f.repo.Land(f.ctx, LandRequest{Start: start, Commit: f.edit(start.Base, files{"out/b": "B", "new/d": "d"})}))
		equal(t, "files", f.Read(), files{"in/a": "mine", "out/b": "B", "new/d": "d"})
		equal(t, "status", f.Status(), " M in/a\n M out/b\n?? new/d")
	}
}

func TestADirtyStartStoresNoSecret(t *testing.T) {
	t.Parallel()
	f := setUp(t, files{"a": "a"})
	f.Write(files{".env": "KEY=1", "new": "new"})
	f.Git("init", "-q", "nested")
	start := must(f.repo.Start(f.ctx, true, func(name string) bool { return name == ".env" }))
	equal(t, "held back", start.HeldBack, []string{".env"})
	equal(t, "base", f.contents(start.Base), files{"a": "a", "new": "new"})
	check(t, f.repo.Land(f.ctx, LandRequest{Start: start, Commit: f.edit(start.Base, files{"new": "newer"})}))
	if _, err := f.Try("cat-file", "-e", f.Git("hash-object", ".env")); err == nil {
		t.Error("the secret is in the object store")
	}
}

func TestUndoRevertsWhatCannotBeTakenBack(t *testing.T) {
	t.Parallel()
	for name, script := range map[string]string{
		"pushed":       "git update-ref refs/remotes/origin/main HEAD",
		"partly":       "git update-ref refs/remotes/origin/main HEAD~",
		"built on top": "git -c user.name=x -c user.email=x@example.com commit -qm later",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f, request := run(t, false)
			want := f.Read()
			check(t, f.repo.Land(f.ctx, request))
			f.Sh(script)
			head := f.Head()
			undo := UndoRequest{Start: request.Start, Before: request.Expect, After: request.Commit, Message: "Undo"}
			undone := must(f.repo.Undo(f.ctx, undo))
			equal(t, "undone", undone, Undone{Commit: f.Head(), Reverted: true})
			equal(t, "commit", f.Git("log", "-1", "--format=%P %s"), head+" Undo")
			equal(t, "files", f.Read(), want)
			_, err := f.repo.Undo(f.ctx, undo)
			equal(t, "a second undo", err, ErrNothingToUndo)
		})
	}
	f, request := run(t, false)
	check(t, f.repo.Land(f.ctx, request))
	undo := UndoRequest{Start: request.Start, Before: request.Expect, After: request.Commit}
	f.Write(files{"edit": "uno\n2\n3\n4\n5\n"})
	_, err := f.repo.Undo(f.ctx, undo)
	_ = refusal(t, err, Edits)
	f.Commit(nil)
	_, err = f.repo.Undo(f.ctx, undo)
	equal(t, "files", refusal(t, err, Diverged).Files, []string{"edit"})
}

// killingGit returns the environment for a git that runs a script after each
// real one, with $n counting them and $PPID the process that is landing.
func killingGit(t *testing.T, script string) []string {
	bin := gittest.Temp(t)
	bin.Write(files{"count": "", "git": fmt.Sprintf("#!/bin/sh\n%s \"$@\"; status=$?\necho >> %s; n=$(wc -l < %[2]s)\n%s\nexit $status\n",
		must(exec.LookPath("git")), bin.Join("count"), script)})
	return []string{"PATH=" + bin.Path + ":" + os.Getenv("PATH")}
}

func TestALandingKilledAtAnyStepIsFinishedOrRolledBack(t *testing.T) {
	t.Parallel()
	for dirty, landed := range map[bool]string{false: usersEdits, true: asEdits} {
		t.Run(fmt.Sprint("dirty=", dirty), func(t *testing.T) {
			t.Parallel()
			f, request := run(t, dirty)
			before, outcomes := f.state(), map[bool]int{}
			for step := 3; (job{Dir: f.Path, Land: &request}).run(t, killingGit(t, fmt.Sprintf("[ $n -eq %d ] && kill -9 $PPID", step))...); step++ {
				recovery := must(f.repo.Recover(f.ctx))
				equal(t, "index.lock", exists(f.repo.indexLock()), false)
				if recovery != nil {
					outcomes[recovery.Finished]++
				}
				if recovery != nil && recovery.Finished {
					break
				}
				equal(t, fmt.Sprint("after step ", step), f.state(), before)
			}
			equal(t, "rolled back", outcomes[false], 1)
			equal(t, "finished", outcomes[true] == 1, !dirty)
			equal(t, "status", f.Status(), landed)
		})
	}
}

func TestRollingBackKeepsALaterEdit(t *testing.T) {
	t.Parallel()
	f, request := run(t, false)
	want := f.state()
	job{Dir: f.Path, Land: &request}.run(t, killingGit(t, `case "$*" in *dry-run*) ;; *read-tree*) kill -9 $PPID;; esac`)...)
	// As if git had been killed too: a file begun, one not yet written, and its locks.
	f.Write(files{"conf.local": "", ".gitignore": gone, ".git/refs/heads/main.lock": request.Commit + "\n", ".git/HEAD.lock": "", ".git/swarm/index.lock": ""})
	later := files{"edit": "later", "new/mine": "later"}
	f.Write(later)
	equal(t, "recovery", must(f.repo.Recover(f.ctx)), &Recovery{Commit: request.Commit, Kept: []string{"edit"}})
	maps.Copy(want, later)
	equal(t, "the checkout", f.state(), want)
	f.Git("checkout", "edit")
	check(t, f.repo.Land(f.ctx, request))
}

func TestFinishingAfterTheUserRemovedTheLock(t *testing.T) {
	t.Parallel()
	f, request := run(t, false)
	job{Dir: f.Path, Land: &request}.run(t, killingGit(t, `case "$*" in *update-ref*) kill -9 $PPID;; esac`)...)
	f.Sh("rm .git/index.lock; git add mine")
	equal(t, "finished", must(f.repo.Recover(f.ctx)).Finished, true)
	equal(t, "status", f.Status(), "M  mine\nM  staged\n?? untracked")
}

func TestALandingThatFailsHalfwayIsRolledBack(t *testing.T) {
	t.Parallel()
	d := gittest.New(t, files{".gitattributes": "z filter=broken\n", "a": "a"})
	f := open(d, PoolOptions{})
	start := must(f.repo.Start(f.ctx, false))
	result := f.edit(start.Base, files{"a": "changed", "z": "z"})
	d.Sh("git config filter.broken.smudge false; git config filter.broken.required true")
	before := f.state()
	if f.repo.Land(f.ctx, LandRequest{Start: start, Expect: start.Head, Commit: result}) == nil {
		t.Fatal("it landed")
	}
	equal(t, "the checkout", f.state(), before)
}
