package sandbox

import (
	"os"
	"strings"
	"testing"

	"swarm/internal/policy"
)

func TestBoundaryLetsGitWork(t *testing.T) {
	f := newFixture(t, false, map[string]string{"old": "content\n"})
	f.git(f.repo, "tag", "v1")
	f.git(f.repo, "gc", "-q")
	f.git(f.repo, "branch", "loose")
	f.thread.Scratch = t.TempDir()
	f.ok(f.thread, "echo more >> README && git status --short && git diff && git log --oneline main loose v1", " M README", "+more", "first commit")
	f.ok(f.thread, "git stash -q && git stash pop -q && git mv old new && git commit -qam second && echo kept > $TMPDIR/note")
	f.ok(f.thread, "git log --oneline && cat $TMPDIR/note", "second", "kept")
	f.ok(f.thread, "cd $TMPDIR && git init -q own && cd own && git rev-parse --absolute-git-dir", "own/.git")

	if status := f.git(f.thread.Dir, "--git-dir", f.thread.Git.Dir, "status", "--short"); status != " M README\n D old\n?? new\n" {
		t.Errorf("the host's git sees\n%s", status)
	}
}

func TestBoundaryLetsGitWorkInUnusualRepositories(t *testing.T) {
	f := newFixture(t, false, nil)
	f.git(f.repo, "commit", "-q", "--allow-empty", "-m", "second commit")
	f.git(f.base, "clone", "-q", "--shared", f.repo, "borrowing")
	f.git(f.base, "clone", "-q", "--depth=1", "file://"+f.repo, "shallow")
	f.git(f.base, "init", "-q", "--object-format=sha256", "sha256")
	f.git(f.base+"/sha256", "commit", "-q", "--allow-empty", "-m", "second commit")
	for _, name := range []string{"borrowing", "shallow", "sha256"} {
		f.repo = f.base + "/" + name
		f.git(f.repo, "config", "core.splitIndex", "true")
		f.ok(f.worktree(name+"-thread"), "git status && git log", "second commit", "nothing to commit")
	}
}

func TestBoundaryShowsTheRefsOfAReftable(t *testing.T) {
	f := newFixture(t, false, nil)
	needs(t, "git", "clone", "-q", "--ref-format=reftable", f.repo, f.base+"/tables")
	f.repo = f.base + "/tables"
	f.git(f.repo, "tag", "-am", "first", "v1")
	f.ok(f.worktree("two"), "git diff main && git describe && git status", "v1", "nothing to commit")
	f.ok(f.userTree(), "git describe && git status", "v1", "On branch main")
}

func TestBoundaryHidesWhatNoRefReaches(t *testing.T) {
	f := newFixture(t, false, nil)
	const everything = "git cat-file --batch-all-objects --batch; git stash show -pu; git log --all -p"
	nextRun := func() { must(t, f.box.Close()); f.box = f.box.For(Project{}) }
	f.write(f.repo+"/stashed", token+" stashed")
	f.git(f.repo, "stash", "-qu")
	f.git(f.repo, "gc", "-q")
	f.write(f.repo+"/unstaged", token+" unstaged")
	f.git(f.repo, "add", "unstaged")
	f.git(f.repo, "rm", "-qf", "unstaged")
	f.hides(f.thread, everything)

	// What a branch reached in one run is gone from the next, once it has been taken back.
	nextRun()
	f.write(f.repo+"/mistake", token+" committed")
	f.git(f.repo, "add", "mistake")
	f.git(f.repo, "commit", "-qm", "mistake")
	f.ok(f.thread, "git show main:mistake", token)
	f.git(f.repo, "reset", "-q", "--hard", "HEAD~")
	nextRun()
	f.hides(f.thread, everything)

	// Nor does a run see the uncommitted files that another began from.
	nextRun()
	f.write(f.repo+"/dirty", token+" uncommitted")
	f.git(f.repo, "add", "dirty")
	f.git(f.repo, "commit", "-qm", "snapshot")
	f.git(f.repo, "update-ref", "refs/swarm/base/other", "HEAD")
	f.git(f.repo, "branch", "swarm/other/result")
	f.git(f.repo, "reset", "-q", "--hard", "HEAD~")
	f.hides(f.thread, everything)

	f.git(f.repo, "commit", "-q", "--allow-empty", "-m", "made during the run")
	f.ok(f.thread, "git fsck && git log --all", "made during the run")
	if f.level.InPlace() {
		f.write(f.repo+"/staged", "staged text")
		f.git(f.repo, "add", "staged")
		f.hides(f.userTree(), everything+"; GIT_DIR=.git git cat-file --batch-all-objects --batch")
		f.ok(f.userTree(), "git log --all && git diff --cached", "made during the run", "staged text")
		f.write(f.repo+"/.env", token+" staged")
		f.git(f.repo, "add", ".env")
		f.hides(f.userTree(), "git diff --cached --text; "+everything)
		f.ok(f.userTree(), "git status --short", "staged")
	}
}

func TestBoundaryProtectsTheUsersTree(t *testing.T) {
	f := newFixture(t, false, map[string]string{".env.example": "sample"})
	c := f.userTree()
	f.git(f.base, "clone", "-q", f.repo, "library")
	f.git(f.repo, "submodule", "-q", "add", f.base+"/library", "lib")
	f.git(f.repo, "config", "http.extraHeader", token)
	f.git(f.repo+"/lib", "config", "http.extraHeader", token)
	f.write(f.repo+"/.env", token)
	f.write(f.repo+"/deploy/server.key", token)
	f.write(f.base+"/extra/.env.local", token)
	must(t, os.Symlink(".env", f.repo+"/alias"))
	f.write(f.repo+"/settings/production", token)
	must(t, os.Symlink("settings/production", f.repo+"/.env.production"))
	c.ExtraDirs = []string{f.base + "/extra"}

	f.hides(c, "cat alias; grep -r canary . "+f.base+"/extra; git config --list; ln .env hard; mv deploy moved; cat hard moved/*; mv moved deploy")
	f.ok(c, "echo edit >> README && touch "+f.base+"/extra/new && git status --short && git log && cat .env.example && git -C lib log", " M README", "sample")
	for _, script := range []string{"git add README", "touch .git/hooks/pre-commit", "mv .git gone", "echo x > lib/.git", "echo x > .env", "rm .env"} {
		f.fails(c, script)
	}
	c.Grants = policy.Grants{policy.Secrets}
	f.ok(c, "cat .env", token)
	f.hides(c, "git config --list")

	linked := f.thread
	linked.UserTree = true
	f.ok(linked, "git status && git log", "first commit")
	f.hides(linked, "git config --list; grep -r canary "+f.repo)
	f.fails(linked, "touch new && git add new")
}

func TestBoundaryKeepsTrackedSecretsOutOfDiffs(t *testing.T) {
	f := newFixture(t, false, map[string]string{"a [dir]/.env": token + "\n", "ca.pem": "-----BEGIN CERTIFICATE-----\n"})
	c := f.userTree()
	f.write(f.repo+"/README", "changed\n")
	f.hides(c, "git diff; git log -p; git grep canary HEAD")
	f.ok(c, "cat ca.pem", "CERTIFICATE")
	if status := f.ok(c, "git status --short"); f.level == Namespaces && status != " M README\n" {
		t.Errorf("git status says\n%s", status)
	}
	f.git(f.repo, "update-index", "--split-index")
	f.hides(c, "git diff")
	f.ok(c, "git diff && git ls-files", "+changed", "ca.pem")
}

func TestBoundaryRefusesWhatLandlockCannotDo(t *testing.T) {
	f := newFixture(t, false, nil)
	if f.level != Landlock {
		t.Skip("this level can take a part out of a folder")
	}
	f.thread.Script, f.thread.ExtraDirs = "true", []string{f.repo}
	for _, c := range []Command{f.thread, {Script: "true", Dir: f.repo, UserTree: true}} {
		if _, err := f.box.Run(t.Context(), c); err == nil || !strings.Contains(err.Error(), "without user namespaces") {
			t.Errorf("got %v", err)
		}
	}
}

func TestBoundaryOpensForAPush(t *testing.T) {
	f := newFixture(t, false, nil)
	f.git(f.base, "init", "-q", "--bare", "remote.git")
	f.git(f.repo, "remote", "add", "origin", f.base+"/remote.git")
	f.thread.Scratch = t.TempDir()
	const push = "git push origin HEAD:refs/heads/pushed"
	f.fails(f.thread, push)
	f.ok(f.thread, "cd $(git rev-parse --git-dir) && mkdir hooks && ln -s /bin/false hooks/pre-push")
	f.thread.Grants = policy.Grants{policy.Network, policy.Push}
	f.ok(f.thread, push)
	if refs := f.git(f.base+"/remote.git", "branch"); !strings.Contains(refs, "pushed") {
		t.Errorf("the remote has %q", refs)
	}
	f.thread.Grants = nil
	f.fails(f.thread, "git remote get-url origin")
}
