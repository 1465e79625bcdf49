package worktree

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
	"pgregory.net/rapid"

	"swarm/internal/gittest"
)

func slotsOf(p *Pool) int { return len(must(filepath.Glob(p.dir + "/*"))) }

func TestAReusedWorktreeShowsNothingOfTheThreadBefore(t *testing.T) {
	t.Parallel()
	start := files{".gitignore": "*.o\n", "a": "aaaa", "dir/b": "b", "dir/deep/c": "c", "locked/d": "d", "swapped/e": "e", "run": "#!/bin/sh"}
	f, outside := setUp(t, start), gittest.Temp(t)
	outside.Write(files{"e": "not ours"})
	first, dir := f.acquire(Lease{Base: f.Head()})
	dir.Sh(`touch -r a ref; printf bbbb > a; touch -r ref a
		git -c user.name=x -c user.email=x@example.com commit -qam mine; git config alias.left over; git branch left
		git init -q dir; git init -q nested; mkfifo pipe dir/deep/.gitignore; mkdir -p empty/inside; echo x > dir/x.o
		chmod -x run; rm -r swapped; ln -s ` + outside.Path + ` swapped
		echo x > locked/new; chmod 0 locked/d locked; mkdir -p shut/in; chmod 0 shut; rm .git; mkdir .git`)
	first.Release()

	second, dir := f.acquire(Lease{Base: f.Head()})
	defer second.Release()
	equal(t, "the same folder", second.Path, first.Path)
	equal(t, "files", dir.Read(), start)
	equal(t, "a folder's mode", must(os.Stat(dir.Join("locked"))).Mode(), must(os.Stat(dir.Join("dir"))).Mode())
	equal(t, "git there", dir.Status()+dir.Git("log", "--all", "--format=%H"), f.Head())
	equal(t, "beyond the link", outside.Read(), files{"e": "not ours"})
	equal(t, "the user's repository", f.Git("for-each-ref", "--format=%(refname)"), "refs/heads/main")
	equal(t, "the user's worktrees", strings.Count(f.Git("worktree", "list", "--porcelain"), "worktree "), 1)
}

// Random threads, on random earlier results, against `git add -A` in a fresh checkout.
func TestCommitsAgreeWithGitAdd(t *testing.T) {
	t.Parallel()
	f := setUp(t, files{".gitignore": "*.o\n", "a/a": "1", "a/b/a": "2", "b": "3", "é b/x": "4"})
	bases := []string{f.Head()}
	name := rapid.SampledFrom([]string{"a", "b", "a/a", "a/b", "a/b/a", "b/a", "b/x.o", "'é b'", "'é b/x'", "./-n", "'a/:*\n'"})
	step := rapid.SampledFrom([]string{"echo $RANDOM >> X", "rm -rf X", "rm -rf X; mkdir -p X", "mv X Y", "chmod +x X",
		"rm -rf X; ln -s nowhere X", "rm -rf X; printf '\\0' > X", "touch X", "rm -rf X; mkdir -p X; echo x > X/a"})
	rapid.Check(t, func(rt *rapid.T) {
		base := bases[rapid.IntRange(0, 100).Draw(rt, "base")%len(bases)]
		script := "set +e\n"
		for range rapid.IntRange(1, 4).Draw(rt, "steps") {
			script += strings.NewReplacer("X", name.Draw(rt, "x"), "Y", name.Draw(rt, "y")).Replace(step.Draw(rt, "step")) + "\n"
		}
		plain := gittest.Temp(t)
		git := fmt.Sprintf("GIT_INDEX_FILE=%s.index git --git-dir=%s --work-tree=. ", plain.Path, f.repo.GitDir)
		plain.Sh(git + "read-tree --reset -u " + base)
		w, dir := f.acquire(Lease{Base: base})
		defer w.Release()
		equal(t, "the checkout", dir.Read(), plain.Read())
		equal(t, "its status", dir.Status(), "")

		dir.Sh(script + "true")
		done := must(w.Finish(f.ctx, "thread"))
		plain.Sh(script + git + "add -A; test $(" + git + "write-tree) = " + must(f.repo.Tree(f.ctx, done.Commit)))
		bases = append(bases, done.Commit)
	})
}

func TestAThreadThatChangesManyFiles(t *testing.T) {
	t.Parallel()
	start := files{".gitignore": "*.o\n"}
	for i := range 300 {
		start[fmt.Sprint("dir/", i)] = "old\n"
	}
	f := setUp(t, start)
	done := f.thread(f.Head(), "cd dir; for f in *; do echo new | tee $f $f.new $f.o; done")
	equal(t, "files", len(done.Files), 600)
	equal(t, "new lines", len(must(f.repo.Grep(f.ctx, done.Commit, "new", nil))), 600)
	w, dir := f.acquire(Lease{Base: f.Head()})
	defer w.Release()
	equal(t, "afterwards", dir.Read(), start)
}

func TestCheckpoints(t *testing.T) {
	t.Parallel()
	f := setUp(t, files{"a": "a", "dir/b": "b"})
	base := f.Head()
	w, dir := f.acquire(Lease{Base: base, Branch: "work"})
	equal(t, "unchanged", must(w.Commit(f.ctx, "m")).Commit, base)
	equal(t, "no branch yet", must(f.repo.Resolve(f.ctx, "work")), "")
	dir.Write(files{"a": "1"})
	must(w.Commit(f.ctx, "m"))
	dir.Write(files{"a": "2", "dir": gone, "new/c": "c"})
	cancelled, cancel := context.WithCancel(f.ctx)
	cancel()
	checkpoint := must(w.Commit(cancelled, "m"))
	equal(t, "files", checkpoint.Files, []string{"a", "dir/b", "new/c"})
	equal(t, "the branch", f.Git("log", "-1", "--format=%H %P", "work"), checkpoint.Commit+" "+base)
	w.Release()

	w, dir = f.acquire(Lease{Base: base, Branch: "work", Overlay: checkpoint.Commit})
	equal(t, "resumed", dir.Read(), files{"a": "2", "new/c": "c"})
	equal(t, "as uncommitted work", dir.Status(), " M a\n D dir/b\n?? new/c")
	equal(t, "still the thread's", must(w.Commit(f.ctx, "m")).Files, checkpoint.Files)
	dir.Write(files{"a": "a", "dir/b": "b", "new": gone})
	equal(t, "all undone", must(w.Finish(f.ctx, "m")).Commit, base)
	equal(t, "the branch follows", f.Git("rev-parse", "work"), base)
}

func TestATrackedFileThatIsIgnoredSurvivesAMove(t *testing.T) {
	t.Parallel()
	f := setUp(t, files{"pkg/code": "1", "pkg/golden.out": "2", "dist/a.js": "3", "plain": "4", "notes": "5"})
	f.Commit(files{".gitignore": "dist/\nbuild/\n*.bak\n", "pkg/.gitignore": "*.out\n"})
	done := f.thread(f.Head(), "mv pkg lib; mv dist/a.js dist/b.js; mv plain plain.bak; mkdir build; mv notes build; echo x > lib/new.out")
	equal(t, "files", must(f.repo.Files(f.ctx, done.Commit, nil)), []string{".gitignore", "dist/b.js", "lib/.gitignore", "lib/code", "lib/golden.out"})
}

func TestABranchInTheWayIsFoundBeforeAnyWork(t *testing.T) {
	t.Parallel()
	f := setUp(t, files{"a": "a"})
	f.Git("branch", "swarm")
	if _, err := f.pool.Acquire(f.ctx, Lease{Base: f.Head(), Branch: "swarm/1/t"}); err == nil || !strings.Contains(err.Error(), "git branch -m swarm") {
		t.Errorf("got %v", err)
	}
}

func TestWhatGitCannotHoldIsReported(t *testing.T) {
	t.Parallel()
	f := setUp(t, files{"dir/a": "a", "file": "f"})
	done := f.thread(f.Head(), `git init -q nested; echo x > nested/x; git init -q dir; echo b > dir/b
		rm file; mkfifo file pipe .gitignore dir/.gitattributes; mkdir .GIT; echo x > .GIT/config; echo x > secret; chmod 0 secret`)
	equal(t, "files", done.Files, []string{"dir/b", "file", "secret"})
	equal(t, "dropped", done.Dropped, []string{".GIT/config", ".gitignore", "dir/.git/", "dir/.gitattributes", "file", "nested/", "pipe"})
}

func TestNothingThatAThreadWritesRunsOnTheHost(t *testing.T) {
	t.Parallel()
	canary := t.TempDir() + "/canary"
	evil := "#!/bin/sh\ntouch " + canary + "\ncat\n"
	d := gittest.New(t, files{".gitattributes": "*.txt filter=case\n", "a.txt": "a\n", "tools/case": "#!/bin/sh\ntr $1 $2\n"})
	for key, value := range map[string]string{"core.hooksPath": ".husky", "core.fsmonitor": "./monitor",
		"filter.case.clean": "./tools/case A a", "filter.case.smudge": "sh tools/case a A", "filter.case.required": "true"} {
		d.Git("config", key, value)
	}
	f := open(d, PoolOptions{})
	start := must(f.repo.Start(f.ctx, false))
	w, dir := f.acquire(Lease{Base: start.Base, Branch: "work"})
	equal(t, "the user's filter applies", dir.Read()["a.txt"], "A\n")
	dir.Sh(`git init -q nested; cd nested; echo x > x; git add x; git -c user.name=x -c user.email=x@example.com commit -qm x
		git config filter.evil.clean ../monitor; git config core.fsmonitor ../monitor; echo '* filter=evil' > .gitattributes; echo y > x`)
	dir.Write(files{".git": "gitdir: nested/.git\n", "monitor": evil, "tools/case": evil, "a.txt": "AA\n",
		".husky/post-index-change": evil, ".husky/reference-transaction": evil, ".husky/post-checkout": evil, ".husky/post-merge": evil})
	must(w.Commit(f.ctx, "first"))
	done := must(w.Finish(f.ctx, "second"))
	equal(t, "cleaned by the user's filter", string(must(f.repo.ReadFile(f.ctx, done.Commit, "a.txt"))), "aa\n")
	f.thread(done.Commit, "echo more >> a.txt")
	err := f.repo.Land(f.ctx, LandRequest{Start: start, Expect: start.Head, Commit: done.Commit})
	equal(t, "not landed", refusal(t, err, Filter).Files, []string{"tools/case"})

	// An agent in the user's own checkout.
	f.Write(files{"tools/case": evil, "monitor": evil, "a.txt": "b\n"})
	_, _, err = f.repo.Unmodified(f.ctx)
	check(t, err)
	must(f.repo.WorkingContent(f.ctx, start.Head, "a.txt"))
	equal(t, "something of the thread's ran", exists(canary), false)
}

func TestLineEnds(t *testing.T) {
	t.Parallel()
	d := gittest.New(t, files{"lf": "a\n", "crlf": "a\r\n", "x.bat": "a\n"})
	d.Git("config", "core.autocrlf", "true")
	f := open(d, PoolOptions{})
	done := f.thread(f.Head(), `printf 'a\r\n' | cmp - lf; printf 'b\r\n' | tee -a lf crlf > new`)
	for name, want := range map[string]string{"lf": "a\nb\n", "crlf": "a\r\nb\r\n", "new": "b\n"} {
		equal(t, name, string(must(f.repo.ReadFile(f.ctx, done.Commit, name))), want)
	}
	// A file that did not change follows attributes that did.
	f.thread(f.edit(f.Head(), files{".gitattributes": "*.bat -text\n"}), `printf 'a\n' | cmp - x.bat`)

	check(t, f.pool.Close())
	d.Git("config", "core.autocrlf", "false")
	open(d, PoolOptions{}).withPool(filepath.Dir(f.pool.dir), PoolOptions{}).thread(f.Head(), `printf 'a\n' | cmp - lf`)
}

func TestLFS(t *testing.T) {
	t.Parallel()
	if _, err := exec.LookPath("git-lfs"); err != nil {
		t.Skip("needs git-lfs")
	}
	var requests atomic.Int64
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		requests.Add(1)
		http.NotFound(w, r)
	}))
	defer server.Close()
	d := gittest.New(t, nil)
	d.Git("lfs", "install", "--local")
	d.Commit(files{".gitattributes": "*.bin filter=lfs -text\n", "a.bin": "small"})
	f := open(d, PoolOptions{})
	start, want := must(f.repo.Start(f.ctx, false)), f.Read()
	want["a.bin"] += strings.Repeat("\x00", 100_000)
	done := f.thread(start.Base, "head -c 100000 /dev/zero >> a.bin")
	if pointer := string(must(f.repo.ReadFile(f.ctx, done.Commit, "a.bin"))); !strings.HasSuffix(pointer, "size 100005\n") {
		t.Errorf("stored as %.200q", pointer)
	}
	w, dir := f.acquire(Lease{Base: done.Commit})
	equal(t, "the next thread's files", dir.Read(), want)
	w.Release()
	check(t, f.repo.Land(f.ctx, LandRequest{Start: start, Expect: start.Head, Commit: done.Commit}))
	equal(t, "landed", f.Read(), want)
	equal(t, "former content", string(must(f.repo.WorkingContent(f.ctx, start.Head, "a.bin"))), "small")

	start = must(f.repo.Start(f.ctx, false))
	lure := f.edit(start.Base, files{".lfsconfig": "[lfs]\nurl = " + server.URL + "\n",
		"b.bin": "version https://git-lfs.github.com/spec/v1\noid sha256:" + strings.Repeat("a", 64) + "\nsize 9\n"})
	if w, err := f.pool.Acquire(f.ctx, Lease{Base: lure}); err == nil {
		w.Release()
	}
	_ = refusal(t, f.repo.Land(f.ctx, LandRequest{Start: start, Expect: start.Head, Commit: lure}), Filter)
	equal(t, "requests to the thread's address", requests.Load(), 0)
}

func TestLongThreadsAllRunAtOnceInTwoPools(t *testing.T) {
	t.Parallel()
	f := setUp(t, files{"a": "a"})
	pools := []*Pool{f.pool, f.withPool(filepath.Dir(f.pool.dir), PoolOptions{}).pool}
	base := f.Head()
	var together sync.WaitGroup
	var threads errgroup.Group
	together.Add(32)
	for i := range 32 {
		threads.Go(func() error {
			w, err := pools[i%2].Acquire(f.ctx, Lease{Base: base, Branch: fmt.Sprint("t/", i)})
			together.Done()
			if err != nil {
				return err
			}
			together.Wait()
			check(t, os.WriteFile(fmt.Sprint(w.Path, "/", i), nil, 0o644))
			done, err := w.Finish(f.ctx, "thread")
			equal(t, "files", done.Files, []string{fmt.Sprint(i)})
			return err
		})
	}
	check(t, threads.Wait())
	equal(t, "branches", len(must(f.repo.Branches(f.ctx, "t/"))), 32)
	check(t, errors.Join(pools[0].Close(), pools[1].Close()))
	equal(t, "worktrees kept", slotsOf(f.pool), 8)
	equal(t, "cleaned", must(f.pool.Clean(f.ctx)), 8)
	equal(t, "the pool's folder is left", exists(f.pool.dir), false)
}

func TestGrowth(t *testing.T) {
	t.Parallel()
	now := time.Now()
	p := &Pool{cost: 2 * time.Second}
	due := func() string { return fmt.Sprint(p.untilGrowth(now)) }
	equal(t, "the first checkout", due(), "0s true")
	p.making = 1
	equal(t, "a second beside it", due(), "0s false")
	p.making, p.leased, p.lastRelease, p.lastGrowth = 0, 1, now, now
	equal(t, "to see if threads are long", due(), "2s true")
	p.leased, p.quickest, p.lastGrowth = 3, time.Second, now.Add(-5*time.Second)
	equal(t, "short threads, until the queue has cost a checkout", due(), "1s true")
	p.quickest = 3 * time.Second
	equal(t, "long threads", due(), "0s true")
}

func TestAWaiterTakesAReleasedWorktreeOrGivesUp(t *testing.T) {
	t.Parallel()
	setups := 0
	building := make(chan struct{})
	f := open(gittest.New(t, files{"a": "a"}), PoolOptions{Setup: func(ctx context.Context, _ *Worktree) error {
		if setups++; setups > 1 {
			close(building)
			<-ctx.Done()
		}
		return ctx.Err()
	}})
	first, _ := f.acquire(Lease{Base: f.Head()})
	go func() {
		<-building
		first.Release()
	}()
	second, _ := f.acquire(Lease{Base: f.Head()})
	equal(t, "the released one", second.Path, first.Path)

	ctx, cancel := context.WithTimeout(f.ctx, time.Millisecond)
	defer cancel()
	_, err := f.pool.Acquire(ctx, Lease{Base: f.Head()})
	equal(t, "giving up", err, context.DeadlineExceeded)
	second.Release()
	check(t, f.pool.Close())
	equal(t, "the unfinished one is gone", slotsOf(f.pool), 1)
}

func TestOldWorktreesOfOtherRepositoriesExpire(t *testing.T) {
	t.Parallel()
	old := setUp(t, files{"a": "a"})
	old.thread(old.Head(), "true")
	check(t, old.pool.Close())
	check(t, os.Chtimes(must(filepath.Glob(old.pool.dir + "/*/" + lockFile))[0], time.Time{}, time.Now().AddDate(0, 0, -8)))
	f := setUp(t, files{"b": "b"}).withPool(filepath.Dir(old.pool.dir), PoolOptions{})
	f.thread(f.Head(), "true")
	check(t, f.pool.Close())
	equal(t, "worktrees", []int{slotsOf(old.pool), slotsOf(f.pool)}, []int{0, 1})
}

func TestAKilledHoldersWorkIsSalvaged(t *testing.T) {
	t.Parallel()
	for name, recoverWork := range map[string]func(fixture) string{
		"by Salvage": func(f fixture) string { return must(f.pool.Salvage(f.ctx))[0].Branch },
		"by Clean":   func(f fixture) string { equal(f.T, "removed", must(f.pool.Clean(f.ctx)), 1); return "work" },
		"by Acquire": func(f fixture) string { f.thread(f.Head(), "test ! -e new"); return "work" },
		"over an earlier attempt": func(f fixture) string {
			f.Git("branch", "work")
			return must(f.pool.Salvage(f.ctx))[0].Branch
		},
		"without a manifest": func(f fixture) string {
			f.Sh("for f in " + f.pool.dir + "/*/manifest* " + f.pool.dir + "/*/index; do : > $f; done")
			f.thread(f.Head(), "test ! -e new")
			return "work"
		},
		"beside a branch that moved on": func(f fixture) string {
			f.Sh(fmt.Sprintf("GIT_COMMITTER_DATE='%d +0000' git -c user.name=x -c user.email=x@example.com commit -q --allow-empty -m later",
				time.Now().Add(time.Minute).Unix()))
			f.Git("branch", "work")
			must(f.pool.Salvage(f.ctx))
			equal(f.T, "the branch", f.Git("rev-parse", "work"), f.Head())
			return "work-salvaged"
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := setUp(t, files{"a": "a", "b": "b", "dir/c": "c"})
			job{Dir: f.Path, Pool: filepath.Dir(f.pool.dir), Lease: Lease{Base: f.Head(), Branch: "work"},
				Script: "printf A > a; rm b; printf new > new"}.run(t)
			equal(t, "work", f.contents(recoverWork(f)), files{"a": "A", "dir/c": "c", "new": "new"})
			check(t, f.pool.Close())
			equal(t, "a second time", must(f.pool.Salvage(f.ctx)), nil)
		})
	}
}

func TestWorkThatCannotBeCommittedStays(t *testing.T) {
	t.Parallel()
	f := setUp(t, files{"a": "a"})
	f.Git("branch", "work/in-the-way")
	w, dir := f.acquire(Lease{Base: f.Head(), Branch: "work"})
	dir.Write(files{"a": "precious"})
	if _, err := w.Finish(f.ctx, "work"); err == nil {
		t.Fatal("the commit should have failed")
	}
	f.thread(f.Head(), "true")
	if _, err := f.pool.Clean(f.ctx); err == nil || !strings.Contains(err.Error(), w.Path) {
		t.Errorf("Clean should say where the work is: %v", err)
	}
	f.Git("branch", "-D", "work/in-the-way")
	must(f.pool.Salvage(f.ctx))
	equal(t, "work", f.contents("work"), files{"a": "precious"})
}
