package worktree

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"swarm/internal/gittest"
)

// store makes a commit of exactly these files, without a checkout.
func (f fixture) store(content files, parents ...string) string {
	edits := map[string]entry{}
	for name, text := range content {
		edits[name] = entry{modeFile, must(f.repo.objects.write(f.ctx, "blob", []byte(text)))}
	}
	return must(f.repo.Commit(f.ctx, must(f.repo.objects.editTree(f.ctx, "", edits)), parents, "stored"))
}

func TestMergingInProcessAgreesWithGit(t *testing.T) {
	t.Parallel()
	f := setUp(t, nil)
	base := files{}
	for _, name := range []string{"r", "a/x", "a/y", "a/s/z", "b/x", "b/w", "c/d/only"} {
		base[name] = strings.Repeat(name+" has a line\n", 10)
	}
	baseCommit := f.store(base)
	dirs := []string{"", "a/", "a/s/", "b/", "c/", "c/d/", "n/", "r/"}
	side := func(t *rapid.T, label string) string {
		content := maps.Clone(base)
		put := func(name, text string) {
			maps.DeleteFunc(content, func(other, _ string) bool { return touches([]string{name}, []string{other}) })
			content[name] = text
		}
		for range rapid.IntRange(1, 2).Draw(t, "edits") {
			old := rapid.SampledFrom(slices.Sorted(maps.Keys(content))).Draw(t, "file")
			dir := rapid.SampledFrom(dirs).Draw(t, "dir")
			name, text := dir+rapid.SampledFrom([]string{"x", "new", "s", label}).Draw(t, "name"), content[old]
			switch rapid.SampledFrom([]string{"edit", "add", "delete", "rename", "rename dir"}).Draw(t, "kind") {
			case "edit":
				content[old] += label + "\n"
			case "add":
				put(name, label)
			case "delete":
				delete(content, old)
			case "rename":
				delete(content, old)
				put(name, text)
			case "rename dir":
				from := rapid.SampledFrom(dirs[1:6]).Draw(t, "from")
				for _, name := range slices.Sorted(maps.Keys(content)) {
					if rest, inside := strings.CutPrefix(name, from); inside && content[name] != "" {
						text := content[name]
						delete(content, name)
						put(dir+rest, text)
					}
				}
			}
		}
		return f.store(content, baseCommit)
	}
	merges, inProcess := 0, 0
	rapid.Check(t, func(t *rapid.T) {
		for range 5 {
			ours, theirs := side(t, "ours"), side(t, "theirs")
			got := must(f.repo.mergeIndependent(f.ctx, baseCommit, ours, theirs))
			if merges++; got == "" {
				continue
			}
			inProcess++
			if want, err := f.Try("merge-tree", "--write-tree", ours, theirs); err != nil || got != want {
				t.Fatalf("got tree %s, and git says: %s", got, want)
			}
		}
	})
	if inProcess < merges/4 {
		t.Errorf("only %d of %d merges were done in process", inProcess, merges)
	}
}

func TestMergeAllGoesOnPastAConflict(t *testing.T) {
	t.Parallel()
	f := setUp(t, files{"a": "1\n2\n3\n4\n5\n", "b": "b\n", "dir/x": "x\n"})
	base := f.Head()
	top := f.edit(base, files{"a": "one\n2\n3\n4\n5\n"})
	clash := f.edit(base, files{"a": "uno\n2\n3\n4\n5\n"})
	other := f.edit(base, files{"b": "B\n"})
	commits := []string{top, clash, f.edit(base, files{"a": "1\n2\n3\n4\nfive\n"}), other, other, base,
		f.edit(other, files{"b": "b\n"}), f.edit(clash, files{"c": "c\n"})}
	var requests []MergeRequest
	for _, commit := range commits {
		requests = append(requests, MergeRequest{commit, "merge"})
	}
	merged := must(f.repo.MergeAll(f.ctx, base, requests))
	var conflicts []int
	for i, outcome := range merged {
		if outcome.Conflict != nil {
			conflicts = append(conflicts, i)
		}
	}
	equal(t, "conflicts", conflicts, []int{1, 7})
	equal(t, "merging again", merged[5].Commit, merged[3].Commit)
	equal(t, "result", f.contents(merged[7].Commit), files{"a": "one\n2\n3\n4\nfive\n", "b": "b\n", "dir/x": "x\n"})
	equal(t, "the user's checkout", f.Head()+f.Status(), base)

	conflict := merged[1].Conflict
	equal(t, "files", conflict.Files, []string{"a"})
	if want := fmt.Sprintf("a:1\n<<<<<<< %s\none\n=======\nuno\n>>>>>>> %s\n", top, clash); !strings.HasSuffix(conflict.Hunks, want) {
		t.Errorf("hunks:\n%s", conflict.Hunks)
	}
	marked := must(f.repo.ConflictCommit(f.ctx, conflict, "conflict"))
	equal(t, "markers", must(f.repo.HasMarkers(f.ctx, marked, []string{"a", "b", "absent"})), []string{"a"})
	equal(t, "parents", f.Git("log", "-1", "--format=%P", marked), top+" "+clash)
}

func TestAFileAddedToARenamedFolderIsAConflict(t *testing.T) {
	t.Parallel()
	f := setUp(t, files{"old/x": "x\n"})
	renamed, added := f.thread(f.Head(), "mv old new"), f.edit(f.Head(), files{"old/y": "y\n"})
	_, err := f.repo.Merge(f.ctx, renamed.Commit, added, "merge")
	if conflict, ok := errors.AsType[*Conflict](err); !ok || !slices.Equal(conflict.Files, []string{"new/y"}) {
		t.Errorf("got %v", err)
	}
}

func TestTransplant(t *testing.T) {
	t.Parallel()
	f := setUp(t, files{"a": "1\n2\n3\n4\n5\n"})
	root := f.Head()
	oldBase, newBase := f.edit(root, files{"dropped": "x"}), f.edit(root, files{"a": "one\n2\n3\n4\n5\n"})
	moved := must(f.repo.Transplant(f.ctx, f.edit(oldBase, files{"a": "1\n2\n3\n4\nfive\n"}), oldBase, newBase))
	equal(t, "files", f.contents(moved), files{"a": "one\n2\n3\n4\nfive\n"})
	equal(t, "commit", f.Git("log", "-1", "--format=%P %s", moved), newBase+" edit")
	_, err := f.repo.Transplant(f.ctx, f.edit(oldBase, files{"a": "uno\n2\n3\n4\n5\n"}), oldBase, newBase)
	if _, ok := errors.AsType[*Conflict](err); !ok {
		t.Errorf("got %v, want a conflict", err)
	}
}

func TestCommitsAreTheUsersOrElseSwarms(t *testing.T) {
	t.Parallel()
	d := gittest.New(t, files{"a": "a"})
	author := func() string {
		f := open(d, PoolOptions{})
		return f.Git("log", "-1", "--format=%an <%ae> %cn: %s", must(f.repo.Commit(f.ctx, f.Head(), nil, "a\x00 \xff\n\n")))
	}
	d.Git("config", "user.useConfigOnly", "true")
	equal(t, "with no identity", author(), "swarm <swarm@localhost> swarm: a \ufffd")
	d.Git("config", "user.name", "Zoë")
	d.Git("config", "user.email", "z@example.com")
	equal(t, "with one", author(), "Zoë <z@example.com> Zoë: a \ufffd")
}

func TestSigning(t *testing.T) {
	t.Parallel()
	if _, err := exec.LookPath("ssh-keygen"); err != nil {
		t.Skip("needs ssh-keygen")
	}
	d, keys := gittest.New(t, files{"a": "a"}), gittest.Temp(t)
	keys.Sh(`ssh-keygen -q -t ed25519 -N "" -f key; echo "* $(cat key.pub)" > signers`)
	for key, value := range map[string]string{"commit.gpgsign": "true", "gpg.format": "ssh",
		"user.signingkey": keys.Join("key"), "gpg.ssh.allowedSignersFile": keys.Join("signers")} {
		d.Git("config", key, value)
	}
	f := open(d, PoolOptions{})
	merged := must(f.repo.Merge(f.ctx, f.edit(f.Head(), files{"b": "b"}), f.edit(f.Head(), files{"c": "c"}), "merge"))
	equal(t, "signatures", f.Git("log", "--format=%G?", "HEAD.."+merged), "G\nG\nG")

	keys.Write(files{"key": gone})
	w, dir := f.acquire(Lease{Base: f.Head(), Branch: "work"})
	dir.Write(files{"a": "precious"})
	if _, err := w.Finish(f.ctx, "work"); err == nil {
		t.Error("a failure to sign went unreported")
	}
	equal(t, "the unsigned work", f.contents("work"), files{"a": "precious"})
}

func TestOnlyMergedBranchesAreDeleted(t *testing.T) {
	t.Parallel()
	f := setUp(t, files{"a": "a"})
	head, unmerged := f.Head(), f.edit(f.Head(), files{"b": "b"})
	for name, commit := range map[string]string{"s/1/merged": head, "s/1/out": head, "s/1/unmerged": unmerged, "s/10/other": head} {
		check(t, f.repo.SetBranch(f.ctx, name, commit))
	}
	f.Git("worktree", "add", "-q", t.TempDir(), "s/1/out")
	equal(t, "listed", len(must(f.repo.Branches(f.ctx, "s/1/"))), 3)
	names := []string{"s/1/merged", "s/1/out", "s/1/unmerged", "s/1/absent"}
	equal(t, "deleted", must(f.repo.DeleteBranches(f.ctx, names, head, false)), []string{"s/1/merged"})
	equal(t, "forced", must(f.repo.DeleteBranches(f.ctx, names, "", true)), []string{"s/1/unmerged"})
	equal(t, "left", f.Git("branch", "--format=%(refname:short)"), "main\ns/1/out\ns/10/other")
}

func TestABranchIsNotMovedUnderTheUser(t *testing.T) {
	t.Parallel()
	f := setUp(t, files{"a": "a"})
	first, second := f.edit(f.Head(), files{"a": "1"}), f.edit(f.Head(), files{"a": "2"})
	check(t, f.repo.SetBranch(f.ctx, "s/result", first))
	linked := gittest.Temp(t)
	f.Git("worktree", "add", "-q", linked.Path, "s/result")
	check(t, f.repo.SetBranch(f.ctx, "s/result", first))
	if f.repo.SetBranch(f.ctx, "s/result", second) == nil {
		t.Error("a branch that is checked out was moved")
	}
	theirs := linked.Commit(files{"b": "by hand"})
	linked.Git("switch", "-q", "--detach")
	check(t, f.repo.SetBranch(f.ctx, "s/result", second))
	check(t, f.repo.SetBranch(f.ctx, "s/result", first))
	equal(t, "branches", must(f.repo.Branches(f.ctx, "s/")), []Branch{{Name: "s/result", Commit: first}, {Name: "s/result-yours-" + theirs[:7], Commit: theirs}})
}

func TestAKilledWritersBranchLockIsFreed(t *testing.T) {
	t.Parallel()
	f := setUp(t, files{"a": "a"})
	f.Write(files{".git/refs/heads/s/t.lock": ""})
	check(t, os.Chtimes(f.Join(".git/refs/heads/s/t.lock"), time.Time{}, time.Now().Add(-time.Minute)))
	check(t, f.repo.SetBranch(f.ctx, "s/t", f.Head()))
	equal(t, "branch", f.Git("rev-parse", "s/t"), f.Head())
}
