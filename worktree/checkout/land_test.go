package checkout_test

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"swarm/internal/disk"
	"swarm/internal/gittest"
	"swarm/worktree/checkout"
	. "swarm/worktree/internal/repotest"
	"swarm/worktree/pool"
)

func TestMain(m *testing.M) { Main(m) }

const five = "1\n2\n3\n4\n5\n"

// run returns a checkout, and a request to land a run's result there.
func run(t *testing.T, dirty bool) (Fixture, checkout.LandRequest) {
	t.Helper()
	d := gittest.New(t, Files{"first": "commit"})
	d.Commit(Files{".gitignore": "*.local\n", "edit": five, "delete": "d", "dir/x": "x", "file": "f", "mine": "m", "staged": "s"})
	d.Write(Files{"mine": "my edit", "staged": "my staged edit", "untracked": "u"})
	d.Git("add", "staged")
	f := OpenDir(d, pool.Options{})
	start := Must(f.Checkout.Start(f.Ctx, dirty))
	result := f.Edit(start.Base, Files{".gitignore": "", "edit": "one\n2\n3\n4\n5\n", "delete": Gone,
		"dir": Gone, "file": Gone, "file/y": "y", "new/deep/z": "z", "conf.local": "the run's"})
	return f, checkout.LandRequest{Start: start, Expect: start.Head, Commit: f.Edit(result, Files{"dir": "now a file"})}
}

const (
	usersEdits = " M mine\nM  staged\n?? untracked"
	asEdits    = " M .gitignore\n D delete\n D dir/x\n M edit\n D file\n M mine\nM  staged\n?? conf.local\n?? dir\n?? file/y\n?? new/deep/z\n?? untracked"
)

// stateOf is all that the user has.
func stateOf(f Fixture) Files {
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
	before := stateOf(f)
	for range 2 {
		Check(t, f.Checkout.Land(f.Ctx, request))
		Equal(t, "head", f.Head(), request.Commit)
		Equal(t, "status", f.Status(), usersEdits)
	}
	Equal(t, "undone", Must(f.Checkout.Undo(f.Ctx, checkout.UndoRequest{Start: request.Start, Before: request.Expect, After: request.Commit})),
		checkout.Undone{Commit: request.Expect})
	Equal(t, "after undo", stateOf(f), before)
}

func TestLandingKeepsWhatTheIndexSaysOfOtherFiles(t *testing.T) {
	t.Parallel()
	f, request := run(t, false)
	f.Sh("git add --intent-to-add untracked; git update-index --skip-worktree mine; git rm -q --cached first")
	before := f.Status()
	Check(t, f.Checkout.Land(f.Ctx, request))
	Equal(t, "status", f.Status(), before)
	Equal(t, "the hidden edit", f.Read()["mine"], "my edit")
}

func TestLandingRefuses(t *testing.T) {
	t.Parallel()
	const git = "git -c user.name=x -c user.email=x@example.com "
	for name, c := range map[string]struct {
		script string
		reason checkout.Reason
		files  string
	}{
		"an edit":                       {"echo x >> edit; git config merge.autoStash true", checkout.Edits, "edit"},
		"a staged edit":                 {"echo x >> edit; git add edit; git show HEAD:edit > edit", checkout.Edits, "edit"},
		"a deletion":                    {"rm edit", checkout.Edits, "edit"},
		"an edit to a file it deletes":  {"echo x >> delete", checkout.Edits, "delete"},
		"an untracked file":             {"mkdir -p new/deep; echo x > new/deep/z", checkout.Edits, "new/deep/z"},
		"an ignored file":               {"echo x > conf.local", checkout.Edits, "conf.local"},
		"an ignored file in a folder":   {"echo x > dir/x.local", checkout.Edits, "dir/x.local"},
		"an ignored link for a folder":  {"mkdir -p .git/info; echo new > .git/info/exclude; ln -s dir new", checkout.Edits, "new"},
		"an edit that git assumes away": {"git update-index --assume-unchanged edit; echo x >> edit", checkout.Edits, "edit"},
		"an edit that git skips":        {"git update-index --skip-worktree edit; echo x >> edit", checkout.Edits, "edit"},
		"a stash that conflicts":        {git + "stash -q; echo x > mine; git add mine; " + git + "stash pop || true", checkout.InProgress, ""},
		"a new commit":                  {git + "commit -qm mine", checkout.Moved, ""},
		"another branch":                {"git switch -qc other", checkout.Switched, ""},
		"a detached HEAD":               {"git switch -q --detach", checkout.Switched, ""},
		"a reset":                       {"git reset -q --soft HEAD~", checkout.Reset, ""},
		"an amended commit":             {git + "commit -q --amend -m other", checkout.Reset, ""},
		"a rebase":                      {git + "stash -qu; " + git + "rebase -q --exec false HEAD~ || true", checkout.InProgress, ""},
		"a bisect":                      {"git bisect start", checkout.InProgress, ""},
		"another git's lock":            {": > .git/index.lock", checkout.Locked, ""},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f, request := run(t, false)
			f.Sh(c.script)
			before := stateOf(f)
			refused := Refusal(t, f.Checkout.Land(f.Ctx, request), c.reason)
			Equal(t, "files", strings.Join(refused.Files, " "), c.files)
			Equal(t, "the checkout", stateOf(f), before)
			Equal(t, "index.lock", disk.Exists(f.Join(".git/index.lock")), c.reason == checkout.Locked)
		})
	}
}

func TestAnEditAsYoungAsTheIndexIsSeen(t *testing.T) {
	t.Parallel()
	f := SetUp(t, Files{"a": "old"})
	f.Git("config", "core.trustctime", "false")
	when := time.Now().Add(-time.Hour)
	Check(t, os.Chtimes(f.Join("a"), when, when))
	f.Git("update-index", "--refresh")
	f.Write(Files{"a": "new"})
	Check(t, errors.Join(os.Chtimes(f.Join("a"), when, when), os.Chtimes(f.Join(".git/index"), when, when)))
	Equal(t, "snapshot", f.Contents(Must(f.Checkout.Start(f.Ctx, true)).Base), Files{"a": "new"})
	start := Must(f.Checkout.Start(f.Ctx, false))
	_ = Refusal(t, f.Checkout.Land(f.Ctx, checkout.LandRequest{Start: start, Expect: start.Head, Commit: f.Edit(start.Base, Files{"a": "run"})}), checkout.Edits)
}

func TestUnbornAndDetached(t *testing.T) {
	t.Parallel()
	f := SetUp(t, nil)
	start := Must(f.Checkout.Start(f.Ctx, false))
	f.Git("gc", "-q", "--prune=now")
	result := f.Edit(start.Base, Files{"a": "a"})
	Check(t, f.Checkout.Land(f.Ctx, checkout.LandRequest{Start: start, Commit: result}))
	Equal(t, "landed", f.Head()+f.Status(), result)
	Must(f.Checkout.Undo(f.Ctx, checkout.UndoRequest{Start: start, After: result, Keep: "kept"}))
	Check(t, f.Checkout.Forget(f.Ctx, start))
	Equal(t, "unborn again", f.Git("for-each-ref", "--format=%(refname)")+f.Status(), "refs/heads/kept")

	first := f.Commit(Files{"b": "b"})
	Equal(t, "position", Must(f.Checkout.Position(f.Ctx, start)), checkout.Position{Commit: first, Moved: true})
	Check(t, f.Checkout.Land(f.Ctx, checkout.LandRequest{Start: start, Expect: first, Commit: Must(f.Repo.Merger.Merge(f.Ctx, first, result, "merge"))}))
	Equal(t, "after the user's first commit", f.Read(), Files{"a": "a", "b": "b"})

	f.Git("switch", "-q", "--detach")
	start = Must(f.Checkout.Start(f.Ctx, false))
	result = f.Edit(start.Base, Files{"c": "c"})
	Check(t, f.Checkout.Land(f.Ctx, checkout.LandRequest{Start: start, Expect: start.Head, Commit: result}))
	Equal(t, "detached", f.Git("rev-parse", "HEAD", "main", "--symbolic-full-name", "HEAD"), result+"\n"+start.Head+"\nHEAD")
}

func TestADirtyStartLandsAsEdits(t *testing.T) {
	t.Parallel()
	f, request := run(t, true)
	Equal(t, "threads see the edits", f.Contents(request.Start.Base), f.Read())
	f.Write(Files{"edit": "uno\n2\n3\n4\n5\n"})
	Equal(t, "a conflict", Refusal(t, f.Checkout.Land(f.Ctx, request), checkout.Edits).Files, []string{"edit"})

	f.Write(Files{"edit": "1\n2\n3\n4\nlater\n"})
	before := stateOf(f)
	Check(t, f.Checkout.Land(f.Ctx, request))
	Equal(t, "status", f.Status(), asEdits)
	Equal(t, "both edits", f.Read()["edit"], "one\n2\n3\n4\nlater\n")

	undo := checkout.UndoRequest{Start: request.Start, After: request.Commit}
	Must(f.Checkout.Undo(f.Ctx, undo))
	Equal(t, "after undo", stateOf(f), before)
	_, err := f.Checkout.Undo(f.Ctx, undo)
	Equal(t, "a second undo", err, checkout.ErrNothingToUndo)
}

func TestEditsOutsideASparseCheckoutAreNotLost(t *testing.T) {
	t.Parallel()
	for _, index := range []string{"--sparse-index", "--no-sparse-index"} {
		d := gittest.New(t, Files{"in/a": "a", "out/b": "b", "out/c": "c"})
		d.Git("sparse-checkout", "set", index, "in")
		d.Write(Files{"in/a": "mine"})
		f := OpenDir(d, pool.Options{})
		start := Must(f.Checkout.Start(f.Ctx, true))
		err := f.Checkout.Land(f.Ctx, checkout.LandRequest{Start: start, Commit: f.Edit(start.Base, Files{"out/c": Gone})})
		Equal(t, "a deletion", Refusal(t, err, checkout.Sparse).Files, []string{"out/c"})
		Check(t, f.Checkout.Land(f.Ctx, checkout.LandRequest{Start: start, Commit: f.Edit(start.Base, Files{"out/b": "B", "new/d": "d"})}))
		Equal(t, "files", f.Read(), Files{"in/a": "mine", "out/b": "B", "new/d": "d"})
		Equal(t, "status", f.Status(), " M in/a\n M out/b\n?? new/d")
	}
}

func TestADirtyStartStoresNoSecret(t *testing.T) {
	t.Parallel()
	f := SetUp(t, Files{"a": "a"})
	f.Write(Files{".env": "KEY=1", "new": "new"})
	f.Git("init", "-q", "nested")
	start := Must(f.Checkout.Start(f.Ctx, true, func(name string) bool { return name == ".env" }))
	Equal(t, "held back", start.HeldBack, []string{".env"})
	Equal(t, "base", f.Contents(start.Base), Files{"a": "a", "new": "new"})
	Check(t, f.Checkout.Land(f.Ctx, checkout.LandRequest{Start: start, Commit: f.Edit(start.Base, Files{"new": "newer"})}))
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
			Check(t, f.Checkout.Land(f.Ctx, request))
			f.Sh(script)
			head := f.Head()
			undo := checkout.UndoRequest{Start: request.Start, Before: request.Expect, After: request.Commit, Message: "Undo"}
			undone := Must(f.Checkout.Undo(f.Ctx, undo))
			Equal(t, "undone", undone, checkout.Undone{Commit: f.Head(), Reverted: true})
			Equal(t, "commit", f.Git("log", "-1", "--format=%P %s"), head+" Undo")
			Equal(t, "files", f.Read(), want)
			_, err := f.Checkout.Undo(f.Ctx, undo)
			Equal(t, "a second undo", err, checkout.ErrNothingToUndo)
		})
	}
	f, request := run(t, false)
	Check(t, f.Checkout.Land(f.Ctx, request))
	undo := checkout.UndoRequest{Start: request.Start, Before: request.Expect, After: request.Commit}
	f.Write(Files{"edit": "uno\n2\n3\n4\n5\n"})
	_, err := f.Checkout.Undo(f.Ctx, undo)
	_ = Refusal(t, err, checkout.Edits)
	f.Commit(nil)
	_, err = f.Checkout.Undo(f.Ctx, undo)
	Equal(t, "files", Refusal(t, err, checkout.Diverged).Files, []string{"edit"})
}

// killingGit returns the environment for a git that runs a script after each
// real one, with $n counting them and $PPID the process that is landing.
func killingGit(t *testing.T, script string) []string {
	bin := gittest.Temp(t)
	bin.Write(Files{"count": "", "git": fmt.Sprintf("#!/bin/sh\n%s \"$@\"; status=$?\necho >> %s; n=$(wc -l < %[2]s)\n%s\nexit $status\n",
		Must(exec.LookPath("git")), bin.Join("count"), script)})
	return []string{"PATH=" + bin.Path + ":" + os.Getenv("PATH")}
}

func TestALandingKilledAtAnyStepIsFinishedOrRolledBack(t *testing.T) {
	t.Parallel()
	for dirty, landed := range map[bool]string{false: usersEdits, true: asEdits} {
		t.Run(fmt.Sprint("dirty=", dirty), func(t *testing.T) {
			t.Parallel()
			f, request := run(t, dirty)
			before, outcomes := stateOf(f), map[bool]int{}
			for step := 3; (Job{Dir: f.Path, Land: &request}).Run(t, killingGit(t, fmt.Sprintf("[ $n -eq %d ] && kill -9 $PPID", step))...); step++ {
				recovery := Must(f.Checkout.Recover(f.Ctx))
				Equal(t, "index.lock", disk.Exists(f.Join(".git/index.lock")), false)
				if recovery != nil {
					outcomes[recovery.Finished]++
				}
				if recovery != nil && recovery.Finished {
					break
				}
				Equal(t, fmt.Sprint("after step ", step), stateOf(f), before)
			}
			Equal(t, "rolled back", outcomes[false], 1)
			Equal(t, "finished", outcomes[true] == 1, !dirty)
			Equal(t, "status", f.Status(), landed)
		})
	}
}

func TestRollingBackKeepsALaterEdit(t *testing.T) {
	t.Parallel()
	f, request := run(t, false)
	want := stateOf(f)
	Job{Dir: f.Path, Land: &request}.Run(t, killingGit(t, `case "$*" in *dry-run*) ;; *read-tree*) kill -9 $PPID;; esac`)...)
	// As if git had been killed too: a file begun, one not yet written, and its locks.
	f.Write(Files{"conf.local": "", ".gitignore": Gone, ".git/refs/heads/main.lock": request.Commit + "\n", ".git/HEAD.lock": "", ".git/swarm/index.lock": ""})
	later := Files{"edit": "later", "new/mine": "later"}
	f.Write(later)
	Equal(t, "recovery", Must(f.Checkout.Recover(f.Ctx)), &checkout.Recovery{Kept: []string{"edit"}})
	maps.Copy(want, later)
	Equal(t, "the checkout", stateOf(f), want)
	f.Git("checkout", "edit")
	Check(t, f.Checkout.Land(f.Ctx, request))
}

func TestFinishingAfterTheUserRemovedTheLock(t *testing.T) {
	t.Parallel()
	f, request := run(t, false)
	Job{Dir: f.Path, Land: &request}.Run(t, killingGit(t, `case "$*" in *update-ref*) kill -9 $PPID;; esac`)...)
	f.Sh("rm .git/index.lock; git add mine")
	Equal(t, "finished", Must(f.Checkout.Recover(f.Ctx)).Finished, true)
	Equal(t, "status", f.Status(), "M  mine\nM  staged\n?? untracked")
}

func TestALandingThatFailsHalfwayIsRolledBack(t *testing.T) {
	t.Parallel()
	d := gittest.New(t, Files{".gitattributes": "z filter=broken\n", "a": "a"})
	f := OpenDir(d, pool.Options{})
	start := Must(f.Checkout.Start(f.Ctx, false))
	result := f.Edit(start.Base, Files{"a": "changed", "z": "z"})
	d.Sh("git config filter.broken.smudge false; git config filter.broken.required true")
	before := stateOf(f)
	if f.Checkout.Land(f.Ctx, checkout.LandRequest{Start: start, Expect: start.Head, Commit: result}) == nil {
		t.Fatal("it landed")
	}
	Equal(t, "the checkout", stateOf(f), before)
}

func TestUnmodified(t *testing.T) {
	t.Parallel()
	f := SetUp(t, Files{"clean": "1", "edited": "1", "staged": "1", "deleted": "1", "assumed": "1", "link": "-> clean"})
	f.Git("update-index", "--assume-unchanged", "assumed")
	f.Write(Files{"edited": "2", "staged": "2", "deleted": Gone, "assumed": "2", "new": "2"})
	f.Git("add", "staged")
	head, paths, err := f.Checkout.Unmodified(f.Ctx)
	Check(t, err)
	Equal(t, "head", head, f.Head())
	Equal(t, "paths", paths, []string{"clean"})
}
