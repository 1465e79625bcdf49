package worktree_test

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"swarm/internal/gittest"
	"swarm/worktree"
	. "swarm/worktree/internal/repotest"
	"swarm/worktree/pool"
)

func TestMergeAllGoesOnPastAConflict(t *testing.T) {
	t.Parallel()
	f := SetUp(t, Files{"a": "1\n2\n3\n4\n5\n", "b": "b\n", "dir/x": "x\n"})
	base := f.Head()
	top := f.Edit(base, Files{"a": "one\n2\n3\n4\n5\n"})
	clash := f.Edit(base, Files{"a": "uno\n2\n3\n4\n5\n"})
	other := f.Edit(base, Files{"b": "B\n"})
	commits := []string{top, clash, f.Edit(base, Files{"a": "1\n2\n3\n4\nfive\n"}), other, other, base,
		f.Edit(other, Files{"b": "b\n"}), f.Edit(clash, Files{"c": "c\n"})}
	var requests []worktree.MergeRequest
	for _, commit := range commits {
		requests = append(requests, worktree.MergeRequest{Commit: commit, Message: "merge"})
	}
	merged := Must(f.Repo.Merger.MergeAll(f.Ctx, base, requests))
	var conflicts []int
	for i, outcome := range merged {
		if outcome.Conflict != nil {
			conflicts = append(conflicts, i)
		}
	}
	Equal(t, "conflicts", conflicts, []int{1, 7})
	Equal(t, "merging again", merged[5].Commit, merged[3].Commit)
	Equal(t, "result", f.Contents(merged[7].Commit), Files{"a": "one\n2\n3\n4\nfive\n", "b": "b\n", "dir/x": "x\n"})
	Equal(t, "the user's checkout", f.Head()+f.Status(), base)

	conflict := merged[1].Conflict
	Equal(t, "files", conflict.Files, []string{"a"})
	if want := fmt.Sprintf("a:1\n<<<<<<< %s\none\n=======\nuno\n>>>>>>> %s\n", top, clash); !strings.HasSuffix(conflict.Hunks, want) {
		t.Errorf("hunks:\n%s", conflict.Hunks)
	}
	marked := Must(f.Repo.Merger.ConflictCommit(f.Ctx, conflict, "conflict"))
	Equal(t, "markers", Must(f.Repo.Merger.HasMarkers(f.Ctx, marked, []string{"a", "b", "absent"})), []string{"a"})
	Equal(t, "parents", f.Git("log", "-1", "--format=%P", marked), top+" "+clash)
}

func TestAFileAddedToARenamedFolderIsAConflict(t *testing.T) {
	t.Parallel()
	f := SetUp(t, Files{"old/x": "x\n"})
	renamed, added := f.Thread(f.Head(), "mv old new"), f.Edit(f.Head(), Files{"old/y": "y\n"})
	_, err := f.Repo.Merger.Merge(f.Ctx, renamed.Commit, added, "merge")
	if conflict, ok := errors.AsType[*worktree.Conflict](err); !ok || !slices.Equal(conflict.Files, []string{"new/y"}) {
		t.Errorf("got %v", err)
	}
}

func TestTransplant(t *testing.T) {
	t.Parallel()
	f := SetUp(t, Files{"a": "1\n2\n3\n4\n5\n"})
	root := f.Head()
	oldBase, newBase := f.Edit(root, Files{"dropped": "x"}), f.Edit(root, Files{"a": "one\n2\n3\n4\n5\n"})
	moved := Must(f.Repo.Merger.Transplant(f.Ctx, f.Edit(oldBase, Files{"a": "1\n2\n3\n4\nfive\n"}), oldBase, newBase))
	Equal(t, "files", f.Contents(moved), Files{"a": "one\n2\n3\n4\nfive\n"})
	Equal(t, "commit", f.Git("log", "-1", "--format=%P %s", moved), newBase+" edit")
	_, err := f.Repo.Merger.Transplant(f.Ctx, f.Edit(oldBase, Files{"a": "uno\n2\n3\n4\n5\n"}), oldBase, newBase)
	if _, ok := errors.AsType[*worktree.Conflict](err); !ok {
		t.Errorf("got %v, want a conflict", err)
	}
}

func TestCommitsAreTheUsersOrElseSwarms(t *testing.T) {
	t.Parallel()
	d := gittest.New(t, Files{"a": "a"})
	author := func() string {
		f := OpenDir(d, pool.Options{})
		return f.Git("log", "-1", "--format=%an <%ae> %cn: %s", Must(f.Repo.Objects.Commit(f.Ctx, f.Head(), nil, "a\x00 \xff\n\n")))
	}
	d.Git("config", "user.useConfigOnly", "true")
	Equal(t, "with no identity", author(), "swarm <swarm@localhost> swarm: a \ufffd")
	d.Git("config", "user.name", "Zoë")
	d.Git("config", "user.email", "z@example.com")
	Equal(t, "with one", author(), "Zoë <z@example.com> Zoë: a \ufffd")
}

func TestSigning(t *testing.T) {
	t.Parallel()
	if _, err := exec.LookPath("ssh-keygen"); err != nil {
		t.Skip("needs ssh-keygen")
	}
	d, keys := gittest.New(t, Files{"a": "a"}), gittest.Temp(t)
	keys.Sh(`ssh-keygen -q -t ed25519 -N "" -f key; echo "* $(cat key.pub)" > signers`)
	for key, value := range map[string]string{"commit.gpgsign": "true", "gpg.format": "ssh",
		"user.signingkey": keys.Join("key"), "gpg.ssh.allowedSignersFile": keys.Join("signers")} {
		d.Git("config", key, value)
	}
	f := OpenDir(d, pool.Options{})
	merged := Must(f.Repo.Merger.Merge(f.Ctx, f.Edit(f.Head(), Files{"b": "b"}), f.Edit(f.Head(), Files{"c": "c"}), "merge"))
	Equal(t, "signatures", f.Git("log", "--format=%G?", "HEAD.."+merged), "G\nG\nG")

	keys.Write(Files{"key": Gone})
	w, dir := f.Acquire(pool.Lease{Base: f.Head(), Branch: "work"})
	dir.Write(Files{"a": "precious"})
	if _, err := w.Finish(f.Ctx, "work"); err == nil {
		t.Error("a failure to sign went unreported")
	}
	Equal(t, "the unsigned work", f.Contents("work"), Files{"a": "precious"})
}

func TestOnlyMergedBranchesAreDeleted(t *testing.T) {
	t.Parallel()
	f := SetUp(t, Files{"a": "a"})
	head, unmerged := f.Head(), f.Edit(f.Head(), Files{"b": "b"})
	for name, commit := range map[string]string{"s/1/merged": head, "s/1/out": head, "s/1/unmerged": unmerged, "s/10/other": head} {
		Check(t, f.Repo.Refs.SetBranch(f.Ctx, name, commit))
	}
	f.Git("worktree", "add", "-q", t.TempDir(), "s/1/out")
	Equal(t, "listed", len(Must(f.Repo.Refs.Branches(f.Ctx, "s/1/"))), 3)
	names := []string{"s/1/merged", "s/1/out", "s/1/unmerged", "s/1/absent"}
	Equal(t, "deleted", Must(f.Repo.Refs.DeleteBranches(f.Ctx, names, head, false)), []string{"s/1/merged"})
	Equal(t, "forced", Must(f.Repo.Refs.DeleteBranches(f.Ctx, names, "", true)), []string{"s/1/unmerged"})
	Equal(t, "left", f.Git("branch", "--format=%(refname:short)"), "main\ns/1/out\ns/10/other")
}

func TestABranchIsNotMovedUnderTheUser(t *testing.T) {
	t.Parallel()
	for _, kind := range []string{"loose", "reftable"} {
		for _, reflogs := range []string{"true", "false"} {
			t.Run(kind+" with reflogs "+reflogs, func(t *testing.T) {
				t.Parallel()
				dir := Kinds()[kind](t, Files{"a": "a"})
				dir.Git("config", "core.logAllRefUpdates", reflogs)
				commitByHandAndMove(t, OpenDir(dir, pool.Options{}))
			})
		}
	}
}

func commitByHandAndMove(t *testing.T, f Fixture) {
	first, second := f.Edit(f.Head(), Files{"a": "1"}), f.Edit(f.Head(), Files{"a": "2"})
	Check(t, f.Repo.Refs.SetBranch(f.Ctx, "s/result", first))
	linked := gittest.Temp(t)
	f.Git("worktree", "add", "-q", linked.Path, "s/result")
	Check(t, f.Repo.Refs.SetBranch(f.Ctx, "s/result", first))
	if f.Repo.Refs.SetBranch(f.Ctx, "s/result", second) == nil {
		t.Error("a branch that is checked out was moved")
	}
	theirs := linked.Commit(Files{"b": "by hand"})
	linked.Git("switch", "-q", "--detach")
	Check(t, f.Repo.Refs.SetBranch(f.Ctx, "s/result", second))
	Check(t, f.Repo.Refs.SetBranch(f.Ctx, "s/result", first))
	Equal(t, "branches", Must(f.Repo.Refs.Branches(f.Ctx, "s/")), []worktree.Branch{{Name: "s/result", Commit: first}, {Name: "s/result-yours-" + theirs[:7], Commit: theirs}})
}

func TestAKilledWritersBranchLockIsFreed(t *testing.T) {
	t.Parallel()
	f := SetUp(t, Files{"a": "a"})
	f.Write(Files{".git/refs/heads/s/t.lock": ""})
	Check(t, os.Chtimes(f.Join(".git/refs/heads/s/t.lock"), time.Time{}, time.Now().Add(-time.Minute)))
	Check(t, f.Repo.Refs.SetBranch(f.Ctx, "s/t", f.Head()))
	Equal(t, "branch", f.Git("rev-parse", "s/t"), f.Head())
}
