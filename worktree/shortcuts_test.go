package worktree_test

// These tests hold each answer that is given without starting git to git's own.

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"strings"
	"sync"
	"sync/atomic"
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
	fresh := Must(worktree.Open(f.Ctx, f.Path))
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
		wantPatch, wantMore, err := fresh.Diffs.Diff(f.Ctx, f.Head(), to, limit)
		Check(t, err)
		for _, limit := range []int{limit / 2, limit, 1 << 20} { // Diff may now answer from what Describe has made
			again, _, againErr := f.Repo.Diffs.Diff(f.Ctx, f.Head(), to, limit)
			want, _, err := fresh.Diffs.Diff(f.Ctx, f.Head(), to, limit)
			Check(t, errors.Join(againErr, err))
			Equal(t, "the patch again", again, want)
		}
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
	repo, cloned, err := worktree.Clone(ctx, "file://"+remote.Join("."), "", dir)
	Check(t, err)
	Equal(t, "its pack is there", disk.Exists(cloned.Pack+".pack"), true)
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

// refStates are scripts that leave refs in each form that git keeps them in, around swarm/r/t1.
var refStates = map[string]string{
	"none":                "true",
	"loose":               "git branch swarm/r/t1",
	"packed":              "git branch swarm/r/t1; git pack-refs --all",
	"a sibling":           "git branch swarm/r/t10; git branch swarm/r/t; git pack-refs --all",
	"one above":           "git branch swarm/r",
	"one above, packed":   "git branch swarm; git pack-refs --all",
	"one below":           "git branch swarm/r/t1/x",
	"one below, packed":   "git branch swarm/r/t1/x; git pack-refs --all",
	"an empty folder":     "mkdir -p .git/refs/heads/swarm/r/t1/x",
	"a folder of reflogs": "mkdir -p .git/logs/refs/heads/swarm/r/t1/x",
	"symbolic":            "git symbolic-ref refs/heads/swarm/r/t1 refs/heads/main; git symbolic-ref refs/remotes/o/HEAD refs/heads/swarm/r/t1",
	"dangling":            "git symbolic-ref refs/remotes/o/HEAD refs/remotes/o/gone",
	"HEAD by way of one":  "git symbolic-ref refs/heads/other refs/heads/main; git symbolic-ref HEAD refs/heads/other",
	"detached":            "git checkout -q --detach",
	"tags and a stash":    "git tag -am m v1; git pack-refs --all; git tag -am m v2; git notes add -m n; echo x >a; git stash -q",
	"stray files":         "git branch ünï; cd .git/refs/heads; cp main other.lock; cp main .hidden",
	"an empty file":       ": > .git/refs/tags/empty",
	"zeros":               "printf '%040d\\n' 0 > .git/refs/tags/zeros",
	"many":                "for i in $(seq 1500); do echo create refs/tags/a-long-name-$i HEAD; done | git update-ref --stdin; git pack-refs --all",
	"shared":              "git config core.sharedRepository group",
}

func inRefState(t *testing.T, script string) Fixture {
	d := gittest.New(t, Files{"a": "a"})
	d.Sh("git config user.name 'Ann Lee'; git config user.email x@example.com; " + script)
	return OpenDir(d, pool.Options{})
}

func TestRefsAreListedAsGitListsThem(t *testing.T) {
	t.Parallel()
	for name, script := range refStates {
		f, got := inRefState(t, script), ""
		for _, ref := range Must(worktree.Packer{GitDir: f.Repo.GitDir, CommonDir: f.Repo.CommonDir}.Refs(f.Ctx, "")) {
			got += fmt.Sprintln(ref.Name, ref.Tip, ref.CheckedOut)
		}
		f.Sh("git for-each-ref --format='%(refname) %(objectname) %(if)%(HEAD)%(then)true%(else)false%(end)' | grep -v ^refs/stash > .git/listed")
		Equal(t, name, got, string(Must(os.ReadFile(f.Join(".git/listed")))))
	}
}

func TestABranchIsMadeAsGitMakesIt(t *testing.T) {
	t.Parallel()
	const ref = "refs/heads/swarm/r/t1"
	for name, script := range refStates {
		// outcome has no commit's ID, since those differ between two repositories.
		outcome := func(set func(f Fixture, commit string) error) string {
			f := inRefState(t, script)
			commit := Must(f.Repo.Objects.Commit(f.Ctx, f.Head(), []string{f.Head()}, "new"))
			failed := set(f, commit) != nil
			log, _ := f.Try("log", "--walk-reflogs", "--max-count=1", "--format=%s|%gs|%gn|%ge", ref, "--")
			f.Sh("cd .git; find refs logs -type f -exec ls -l {} + | awk '{print $1, $NF}' | sort > files")
			return fmt.Sprintln(failed, strings.Contains(log, "new|swarm|Ann Lee|x@example.com"), string(Must(os.ReadFile(f.Join(".git/files")))))
		}
		Equal(t, name,
			outcome(func(f Fixture, commit string) error { return f.Repo.Refs.SetBranch(f.Ctx, "swarm/r/t1", commit) }),
			outcome(func(f Fixture, commit string) error {
				return exec.Command("git", "-C", f.Path, "update-ref", "--no-deref", "-m", "swarm", ref, commit).Run()
			}))
	}
}

func TestNewBranchesSurviveGitPackingRefsMeanwhile(t *testing.T) {
	t.Parallel()
	f := SetUp(t, Files{"a": "a"})
	commit := Must(f.Repo.Objects.Commit(f.Ctx, f.Head(), []string{f.Head()}, "new"))
	packer := worktree.Packer{GitDir: f.Repo.GitDir, CommonDir: f.Repo.CommonDir}
	var packing sync.WaitGroup
	var done atomic.Bool
	packing.Go(func() {
		for !done.Load() {
			_, _ = f.Try("pack-refs", "--all") // it may meet a lock
		}
	})
	defer packing.Wait()
	defer done.Store(true)
	for i := range 150 {
		Check(t, f.Repo.Refs.SetBranch(f.Ctx, fmt.Sprint("swarm/r/t", i), commit))
		Equal(t, "listed", len(Must(packer.Refs(f.Ctx, ""))), i+2)
	}
	Equal(t, "as git has them", len(Must(f.Repo.Refs.Branches(f.Ctx, "swarm/"))), 150)
}

func TestANewCloneIsTheRepositoryThatOpenFinds(t *testing.T) {
	t.Parallel()
	for _, format := range []string{"sha1", "sha256"} {
		remote, place := gittest.New(t, Files{"a": "a"}, "--object-format="+format), gittest.Temp(t)
		place.Sh("mkdir real; ln -s real link")
		repo, _, err := worktree.Clone(t.Context(), remote.Path, "", place.Join("link/clone"))
		Check(t, err)
		facts := func(r *worktree.Repo) []string { return []string{r.Root, r.GitDir, r.CommonDir, r.Key, r.Format} }
		Equal(t, format, facts(repo), facts(Must(worktree.Open(t.Context(), place.Join("link/clone")))))
	}
}

func TestBranchesGoWhereGitIsToldToKeepThem(t *testing.T) {
	t.Parallel()
	d, store := gittest.New(t, Files{"a": "a"}), gittest.Temp(t)
	d.Sh("cp -R .git/refs .git/HEAD " + store.Path + "; git config core.repositoryformatversion 1; git config extensions.refStorage files://" + store.Path)
	if _, err := d.Try("tag", "moved"); err != nil {
		t.Skip("needs a git that can keep refs in another folder")
	}
	f := OpenDir(d, pool.Options{})
	commit := Must(f.Repo.Objects.Commit(f.Ctx, f.Head(), []string{f.Head()}, "new"))
	Check(t, f.Repo.Refs.SetBranch(f.Ctx, "swarm/r/t1", commit))
	Equal(t, "as git has it", d.Git("rev-parse", "swarm/r/t1"), commit)
	Equal(t, "as swarm has it", Must(f.Repo.Refs.Resolve(f.Ctx, "refs/heads/swarm/r/t1")), commit)
	Equal(t, "listed", len(Must(worktree.Packer{GitDir: f.Repo.GitDir, CommonDir: f.Repo.CommonDir}.Refs(f.Ctx, ""))), 3)

	d.Git("checkout", "-q", "swarm/r/t1")
	d.Git("commit", "-q", "--allow-empty", "-m", "the user's")
	theirs := d.Git("rev-parse", "HEAD")
	Equal(t, "moved while checked out", f.Repo.Refs.SetBranch(f.Ctx, "swarm/r/t1", commit) == nil, false)
	d.Git("checkout", "-q", "main")
	Check(t, f.Repo.Refs.SetBranch(f.Ctx, "swarm/r/t1", commit))
	Equal(t, "the user's commit", d.Git("branch", "--format=%(refname:short)", "--contains", theirs), "swarm/r/t1-yours-"+theirs[:7])
}
