package worktree_test

// These tests hold each answer that is given without starting git to git's own.

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"swarm/internal/disk"
	"swarm/internal/gittest"
	"swarm/worktree"
	. "swarm/worktree/internal/repotest"
	"swarm/worktree/pool"
)

func TestHeadAndBranchesAreReadAsGitReadsThem(t *testing.T) {
	t.Parallel()
	for name, script := range map[string]string{
		"loose":             "git branch other",
		"packed":            "git branch other; git pack-refs --all",
		"loose over packed": "git pack-refs --all; git commit -q --allow-empty -m later",
		"a folder":          "git branch other/below",
		"a packed folder":   "git branch other/below; git pack-refs --all",
		"detached":          "git checkout -q --detach",
		"unborn":            "git checkout -q --orphan other",
		"a symbolic branch": "git symbolic-ref refs/heads/other refs/heads/main; git symbolic-ref HEAD refs/heads/other",
	} {
		d := gittest.New(t, Files{"a": "a"})
		d.Sh("git config user.name x; git config user.email x@example.com; " + script)
		f := OpenDir(d, pool.Options{})
		resolve := func(ref string) string {
			if commit, err := d.Try("rev-parse", "-q", "--verify", ref); err == nil {
				return commit
			}
			return ""
		}
		branch, commit, err := f.Repo.Refs.Head(f.Ctx)
		Check(t, err)
		Equal(t, name, branch+" "+commit, d.Git("branch", "--show-current")+" "+resolve("HEAD"))
		for _, ref := range []string{"refs/heads/main", "refs/heads/other", "refs/heads/main~0", "refs/heads/main/below"} {
			Equal(t, name+": "+ref, Must(f.Repo.Refs.Resolve(f.Ctx, ref)), resolve(ref))
		}
	}
}

func TestCommitsNameWhomGitWould(t *testing.T) {
	t.Parallel()
	for _, settings := range []string{"user.name=Ann Lee", "user.name= Ann Lee Jr., ", "user.name=Ann <Lee>", "author.name=Bo", "committer.email=<c@example.com>", "author.name="} {
		d := gittest.New(t, Files{"a": "a"})
		key, value, _ := strings.Cut(settings, "=")
		d.Sh("git config user.name x; git config user.email x@example.com")
		d.Git("config", key, value)
		f, people := OpenDir(d, pool.Options{}), "--format=%an|%ae|%cn|%ce"
		ours := Must(f.Repo.Objects.Commit(f.Ctx, f.Head(), nil, "m"))
		d.Sh("git commit -q --allow-empty -m m") // d.Git has an identity of its own
		Equal(t, settings, d.Git("log", people, ours), d.Git("log", "-1", people))
	}
}

func TestDescribeAgreesWithChangesAndDiff(t *testing.T) {
	t.Parallel()
	start := Files{"a": "1\n2\n3\n", "a.b/c": "c\n", "bin": "\x00\x00\x01", "odd\tname": "x", "late zeros": strings.Repeat("text\n", 2000) + "\x00\x00"}
	f, random := SetUp(t, start), rand.New(rand.NewPCG(1, 0))
	for range 25 {
		edits := Files{fmt.Sprint("new", random.IntN(3)): start["a"]}
		for _, name := range []string{"a", "a.b/c", "bin", "odd\tname", "late zeros"} {
			if n := random.IntN(12); n == 0 {
				edits[name] = Gone
			} else if n < 7 {
				edits[name] = start[name] + strings.Repeat("more\n", n*n)
			}
		}
		to, limit := f.Edit(f.Head(), edits), 1+random.IntN(1500)
		changes, patch, more, err := f.Repo.Diffs.Describe(f.Ctx, f.Head(), to, limit)
		Check(t, err)
		wantPatch, wantMore, err := f.Repo.Diffs.Diff(f.Ctx, f.Head(), to, limit)
		Check(t, err)
		Equal(t, "changes", changes, Must(f.Repo.Diffs.Changes(f.Ctx, f.Head(), to)))
		Equal(t, "patch", fmt.Sprint(patch, more), fmt.Sprint(wantPatch, wantMore))
	}
}

func TestDescribeTakesAChangeThatGitDoesNotPrint(t *testing.T) {
	t.Parallel()
	f := SetUp(t, Files{".gitmodules": "[submodule \"sub\"]\npath = sub\nurl = ../sub\nignore = all\n"})
	var commits []string
	for _, digit := range []string{"1", "2"} {
		f.Git("update-index", "--add", "--cacheinfo", "160000,"+strings.Repeat(digit, 40)+",sub")
		commits = append(commits, f.Git("write-tree"))
	}
	changes, _, _, err := f.Repo.Diffs.Describe(f.Ctx, commits[0], commits[1], 100)
	Check(t, err)
	Equal(t, "files", changes.Paths(), []string{"sub"})
}

func TestSinceListsAShortLineALongOneAndAMergeAlike(t *testing.T) {
	t.Parallel()
	f := SetUp(t, Files{"a": "a"})
	base := f.Head()
	tip, side := base, Must(f.Repo.Objects.Commit(f.Ctx, base, []string{base}, "side"))
	for i := range 24 {
		parents := []string{tip}
		if i == 22 {
			parents = append(parents, side)
		}
		tip = Must(f.Repo.Objects.Commit(f.Ctx, base, parents, fmt.Sprint("step ", i, "\n\nparent of the next")))
		for _, from := range []string{base, side, parents[0]} {
			// Naming it twice leaves the answer to git.
			Equal(t, fmt.Sprint("at ", i), Must(f.Repo.Refs.Since(f.Ctx, tip, from)), Must(f.Repo.Refs.Since(f.Ctx, tip, from, from)))
		}
	}
}

func TestARemotesURLIsTheOneThatGitFetchesFrom(t *testing.T) {
	t.Parallel()
	for _, script := range []string{"true", "git remote set-url --add origin https://mirror.example/r", "git config url.ssh://other.example/.insteadOf https://forge.example/"} {
		d := gittest.New(t, Files{"a": "a"})
		d.Sh("git remote add origin https://forge.example/r; " + script)
		f := OpenDir(d, pool.Options{})
		Equal(t, script, Must(f.Repo.Remotes.URLs(f.Ctx, "origin"))[0], d.Git("remote", "get-url", "origin"))
	}
}

func TestANewCloneSpeaksForItsRemoteUntilAPush(t *testing.T) {
	t.Parallel()
	remote, ctx := gittest.New(t, Files{"a": "a"}), t.Context()
	remote.Git("branch", "other")
	dir := gittest.Temp(t).Join("clone")
	cloned := Must(worktree.Clone(ctx, "file://"+remote.Join("."), "", dir))
	Equal(t, "its pack is there", disk.Exists(cloned.Pack+".pack"), true)
	repo := Must(worktree.Open(ctx, dir))
	repo.MarkCloned(cloned)
	tips := func() map[string]string {
		tips, _, err := repo.Remotes.Branches(ctx, "origin", "*")
		Check(t, err)
		return tips
	}
	want := map[string]string{"main": remote.Head(), "other": remote.Head()}
	Equal(t, "at first", tips(), want)
	Must(repo.Remotes.Push(ctx, "origin", []worktree.Push{{Branch: "pushed", Commit: remote.Head()}}))
	want["pushed"] = remote.Head()
	Equal(t, "after a push", tips(), want)
}
