package pool_test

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

	"swarm/internal/disk"
	"swarm/internal/gittest"
	"swarm/worktree/checkout"
	. "swarm/worktree/internal/repotest"
	"swarm/worktree/pool"
)

func TestMain(m *testing.M) { Main(m) }

func slotsOf(f Fixture) int { return len(Must(filepath.Glob(f.PoolDir + "/*"))) }

func TestAReusedWorktreeShowsNothingOfTheThreadBefore(t *testing.T) {
	onBoth(t, func(t *testing.T, on backend) {
		start := Files{".gitignore": "*.o\n", "a": "aaaa", "dir/b": "b", "dir/deep/c": "c", "locked/d": "d", "swapped/e": "e", "run": "#!/bin/sh"}
		f, outside := on.setUp(start), gittest.Temp(t)
		outside.Write(Files{"e": "not ours"})
		first, dir := f.Acquire(pool.Lease{Base: f.Head()})
		dir.Sh(`touch -r a ref; printf bbbb > a; touch -r ref a
		git -c user.name=x -c user.email=x@example.com commit -qam mine; git config alias.left over; git branch left
		git init -q dir; git init -q nested; mkfifo pipe dir/deep/.gitignore; mkdir -p empty/inside; echo x > dir/x.o
		chmod -x run; rm -r swapped; ln -s ` + outside.Path + ` swapped
		echo x > locked/new; chmod 0 locked/d locked; mkdir -p shut/in; chmod 0 shut; if rm .git; then mkdir .git; fi`)
		first.Release()

		second, dir := f.Acquire(pool.Lease{Base: f.Head()})
		defer second.Release()
		Equal(t, "checkouts", slotsOf(f.Fixture), 1)
		Equal(t, "files", dir.Read(), start)
		Equal(t, "a folder's mode", Must(os.Stat(dir.Join("locked"))).Mode(), Must(os.Stat(dir.Join("dir"))).Mode())
		Equal(t, "git there", dir.Status()+dir.Output("git log --all --format=%H"), f.Head())
		Equal(t, "beyond the link", outside.Read(), Files{"e": "not ours"})
		Equal(t, "the user's repository", f.Git("for-each-ref", "--format=%(refname)"), "refs/heads/main")
		Equal(t, "the user's worktrees", strings.Count(f.Git("worktree", "list", "--porcelain"), "worktree "), 1)
	})
}

func TestAThreadThatChangesManyFiles(t *testing.T) {
	onBoth(t, func(t *testing.T, on backend) {
		start := Files{".gitignore": "*.o\n"}
		for i := range 300 {
			start[fmt.Sprint("dir/", i)] = "old\n"
		}
		f := on.setUp(start)
		done := f.Thread(f.Head(), "cd dir; for f in *; do echo new | tee $f $f.new $f.o; done")
		Equal(t, "files", len(done.Files), 600)
		Equal(t, "new lines", len(Must(f.Repo.Search.Grep(f.Ctx, done.Commit, "new", nil))), 600)
		w, dir := f.Acquire(pool.Lease{Base: f.Head()})
		defer w.Release()
		Equal(t, "afterwards", dir.Read(), start)
	})
}

func TestCheckpoints(t *testing.T) {
	onBoth(t, func(t *testing.T, on backend) {
		f := on.setUp(Files{"a": "a", "dir/b": "b"})
		base := f.Head()
		w, dir := f.Acquire(pool.Lease{Base: base, Branch: "work"})
		Equal(t, "unchanged", Must(w.Commit(f.Ctx, "m")).Commit, base)
		Equal(t, "no branch yet", Must(f.Repo.Refs.Resolve(f.Ctx, "work")), "")
		dir.Write(Files{"a": "1"})
		Must(w.Commit(f.Ctx, "m"))
		dir.Write(Files{"a": "2", "dir": Gone, "new/c": "c"})
		cancelled, cancel := context.WithCancel(f.Ctx)
		cancel()
		checkpoint := Must(w.Commit(cancelled, "m"))
		Equal(t, "files", checkpoint.Files, []string{"a", "dir/b", "new/c"})
		Equal(t, "the branch", f.Git("log", "-1", "--format=%H %P", "work"), checkpoint.Commit+" "+base)
		w.Release()

		w, dir = f.Acquire(pool.Lease{Base: base, Branch: "work", Checkpoint: checkpoint.Commit})
		Equal(t, "resumed", dir.Read(), Files{"a": "2", "new/c": "c"})
		Equal(t, "as uncommitted work", dir.Status(), " M a\n D dir/b\n?? new/c")
		Equal(t, "still the thread's", Must(w.Commit(f.Ctx, "m")).Files, checkpoint.Files)
		dir.Write(Files{"a": "a", "dir/b": "b", "new": Gone})
		Equal(t, "all undone", Must(w.Finish(f.Ctx, "m")).Commit, base)
		Equal(t, "the branch follows", f.Git("rev-parse", "work"), base)
	})
}

func TestABranchInTheWayIsFoundBeforeAnyWork(t *testing.T) {
	t.Parallel()
	f := SetUp(t, Files{"a": "a"})
	f.Git("branch", "swarm")
	if _, err := f.Pool.Acquire(f.Ctx, pool.Lease{Base: f.Head(), Branch: "swarm/1/t"}); err == nil || !strings.Contains(err.Error(), "git branch -m swarm") {
		t.Errorf("got %v", err)
	}
}

func TestWhatGitCannotHoldIsReported(t *testing.T) {
	onBoth(t, func(t *testing.T, on backend) {
		f := on.setUp(Files{"dir/a": "a", "file": "f"})
		done := f.Thread(f.Head(), `git init -q nested; echo x > nested/x; git init -q dir; echo b > dir/b
		rm file; mkfifo file pipe .gitignore dir/.gitattributes; mkdir .GIT; echo x > .GIT/config; echo x > secret; chmod 0 secret dir`)
		Equal(t, "files", done.Files, []string{"dir/b", "file", "nested/x", "secret"})
		Equal(t, "dropped", done.Dropped, []string{".gitignore", "dir/.git/", "dir/.gitattributes", "file", "nested/.git/", "pipe"})
		Equal(t, "lost", done.Lost, []string{".GIT/config"})
	})
}

func TestNothingThatAThreadWritesRunsOnTheHost(t *testing.T) {
	onBoth(t, func(t *testing.T, on backend) {
		canary := t.TempDir() + "/canary"
		evil := "#!/bin/sh\ntouch " + canary + "\ncat\n"
		d := gittest.New(t, Files{".gitattributes": "*.txt filter=case\n", "a.txt": "a\n", "tools/case": "#!/bin/sh\ntr $1 $2\n"})
		for key, value := range map[string]string{"core.hooksPath": ".husky", "core.fsmonitor": "./monitor",
			"filter.case.clean": "./tools/case A a", "filter.case.smudge": "sh tools/case a A", "filter.case.required": "true"} {
			d.Git("config", key, value)
		}
		f := on.open(d, pool.Options{})
		start := Must(f.Checkout.Start(f.Ctx, false))
		w, dir := f.Acquire(pool.Lease{Base: start.Base, Branch: "work"})
		Equal(t, "the user's filter applies", dir.Read()["a.txt"], "A\n")
		dir.Sh(`git init -q nested; cd nested; echo x > x; git add x; git -c user.name=x -c user.email=x@example.com commit -qm x
		git config filter.evil.clean ../monitor; git config core.fsmonitor ../monitor; echo '* filter=evil' > .gitattributes; echo y > x`)
		dir.Write(Files{".git": "gitdir: nested/.git\n", "monitor": evil, "tools/case": evil, "a.txt": "AA\n",
			".husky/post-index-change": evil, ".husky/reference-transaction": evil, ".husky/post-checkout": evil, ".husky/post-merge": evil})
		Must(w.Commit(f.Ctx, "first"))
		done := Must(w.Finish(f.Ctx, "second"))
		Equal(t, "cleaned by the user's filter", string(Must(f.Repo.Objects.ReadFile(f.Ctx, done.Commit, "a.txt"))), "aa\n")
		f.Thread(done.Commit, "echo more >> a.txt")
		err := f.Checkout.Land(f.Ctx, checkout.LandRequest{Start: start, Expect: start.Head, Commit: done.Commit})
		Equal(t, "not landed", Refusal(t, err, checkout.Filter).Files, []string{"tools/case"})

		// An agent in the user's own checkout.
		f.Write(Files{"tools/case": evil, "monitor": evil, "a.txt": "b\n"})
		_, _, err = f.Checkout.Unmodified(f.Ctx)
		Check(t, err)
		Must(f.Checkout.WorkingContent(f.Ctx, start.Head, "a.txt"))
		Equal(t, "something of the thread's ran", disk.Exists(canary), false)
	})
}

func TestLineEnds(t *testing.T) {
	onBoth(t, func(t *testing.T, on backend) {
		d := gittest.New(t, Files{"lf": "a\n", "crlf": "a\r\n", "x.bat": "a\n"})
		d.Git("config", "core.autocrlf", "true")
		f := on.open(d, pool.Options{})
		done := f.Thread(f.Head(), `printf 'a\r\n' | cmp - lf; printf 'b\r\n' | tee -a lf crlf > new`)
		for name, want := range map[string]string{"lf": "a\nb\n", "crlf": "a\r\nb\r\n", "new": "b\n"} {
			Equal(t, name, string(Must(f.Repo.Objects.ReadFile(f.Ctx, done.Commit, name))), want)
		}
		// A file that did not change follows attributes that did.
		f.Thread(f.Edit(f.Head(), Files{".gitattributes": "*.bat -text\n"}), `printf 'a\n' | cmp - x.bat`)

		Check(t, f.Pool.Close())
		d.Git("config", "core.autocrlf", "false")
		on.open(d, pool.Options{}).WithPool(filepath.Dir(f.PoolDir), pool.Options{}).Thread(f.Head(), `printf 'a\n' | cmp - lf`)
	})
}

func TestLFS(t *testing.T) {
	onBoth(t, func(t *testing.T, on backend) {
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
		d.Commit(Files{".gitattributes": "*.bin filter=lfs -text\n", "a.bin": "small"})
		f := on.open(d, pool.Options{})
		start, want := Must(f.Checkout.Start(f.Ctx, false)), f.Read()
		want["a.bin"] += strings.Repeat("\x00", 100_000)
		done := f.Thread(start.Base, "head -c 100000 /dev/zero >> a.bin")
		if pointer := string(Must(f.Repo.Objects.ReadFile(f.Ctx, done.Commit, "a.bin"))); !strings.HasSuffix(pointer, "size 100005\n") {
			t.Errorf("stored as %.200q", pointer)
		}
		w, dir := f.Acquire(pool.Lease{Base: done.Commit})
		Equal(t, "the next thread's files", dir.Read(), want)
		w.Release()
		Check(t, f.Checkout.Land(f.Ctx, checkout.LandRequest{Start: start, Expect: start.Head, Commit: done.Commit}))
		Equal(t, "landed", f.Read(), want)
		Equal(t, "former content", string(Must(f.Checkout.WorkingContent(f.Ctx, start.Head, "a.bin"))), "small")

		start = Must(f.Checkout.Start(f.Ctx, false))
		lure := f.Edit(start.Base, Files{".lfsconfig": "[lfs]\nurl = " + server.URL + "\n",
			"b.bin": "version https://git-lfs.github.com/spec/v1\noid sha256:" + strings.Repeat("a", 64) + "\nsize 9\n"})
		if w, err := f.Pool.Acquire(f.Ctx, pool.Lease{Base: lure}); err == nil {
			w.Release()
		}
		_ = Refusal(t, f.Checkout.Land(f.Ctx, checkout.LandRequest{Start: start, Expect: start.Head, Commit: lure}), checkout.Filter)
		Equal(t, "requests to the thread's address", requests.Load(), 0)
	})
}

func TestLongThreadsAllRunAtOnceInTwoPools(t *testing.T) {
	onBoth(t, func(t *testing.T, on backend) {
		f := on.setUp(Files{"a": "a"})
		var pools []*pool.Pool
		for range 2 {
			pools = append(pools, f.WithPool(filepath.Dir(f.PoolDir), pool.Options{Keep: 12}).Pool)
		}
		base := f.Head()
		var together sync.WaitGroup
		var threads errgroup.Group
		together.Add(32)
		for i := range 32 {
			threads.Go(func() error {
				w, err := pools[i%2].Acquire(f.Ctx, pool.Lease{Base: base, Branch: fmt.Sprint("t/", i)})
				together.Done()
				if err != nil {
					return err
				}
				together.Wait()
				Check(t, os.WriteFile(fmt.Sprint(w.Path, "/", i), nil, 0o644))
				done, err := w.Finish(f.Ctx, "thread")
				Equal(t, "files", done.Files, []string{fmt.Sprint(i)})
				return err
			})
		}
		Check(t, threads.Wait())
		Equal(t, "branches", len(Must(f.Repo.Refs.Branches(f.Ctx, "t/"))), 32)
		Check(t, errors.Join(pools[0].Close(), pools[1].Close()))
		kept := map[bool]int{false: 12, true: 2}[on.overlay]
		Equal(t, "checkouts kept", slotsOf(f.Fixture), kept)
		Equal(t, "cleaned", Must(f.Pool.Clean(f.Ctx)), kept)
		Equal(t, "the pool's folder is left", disk.Exists(f.PoolDir), false)
	})
}

func TestAWaiterTakesAReleasedWorktreeOrGivesUp(t *testing.T) {
	t.Parallel()
	setups := 0
	building := make(chan struct{})
	f := OpenDir(gittest.New(t, Files{"a": "a"}), pool.Options{Setup: func(ctx context.Context, _ pool.Dirs) error {
		if setups++; setups > 1 {
			close(building)
			<-ctx.Done()
		}
		return ctx.Err()
	}})
	first, _ := f.Acquire(pool.Lease{Base: f.Head()})
	go func() {
		<-building
		first.Release()
	}()
	second, _ := f.Acquire(pool.Lease{Base: f.Head()})
	Equal(t, "the released one", second.Path, first.Path)

	ctx, cancel := context.WithTimeout(f.Ctx, time.Millisecond)
	defer cancel()
	_, err := f.Pool.Acquire(ctx, pool.Lease{Base: f.Head()})
	Equal(t, "giving up", err, context.DeadlineExceeded)
	second.Release()
	Check(t, f.Pool.Close())
	Equal(t, "the unfinished one is gone", slotsOf(f), 1)
}

func TestOldWorktreesOfOtherRepositoriesExpire(t *testing.T) {
	t.Parallel()
	old := SetUp(t, Files{"a": "a"})
	old.Thread(old.Head(), "true")
	Check(t, old.Pool.Close())
	Check(t, os.Chtimes(Must(filepath.Glob(old.PoolDir + "/*/held"))[0], time.Time{}, time.Now().AddDate(0, 0, -8)))
	f := SetUp(t, Files{"b": "b"}).WithPool(filepath.Dir(old.PoolDir), pool.Options{})
	f.Thread(f.Head(), "true")
	Check(t, f.Pool.Close())
	Equal(t, "worktrees", []int{slotsOf(old), slotsOf(f)}, []int{0, 1})
}

func TestAKilledHoldersWorkIsSalvaged(t *testing.T) {
	onBoth(t, func(t *testing.T, on backend) {
		for name, recoverWork := range map[string]func(fixture) string{
			"by Salvage": func(f fixture) string { return Must(f.Pool.Salvage(f.Ctx))[0].Branch },
			"by Clean":   func(f fixture) string { Equal(f.T, "removed", Must(f.Pool.Clean(f.Ctx)), 1); return "work" },
			"by Acquire": func(f fixture) string { f.Thread(f.Head(), "test ! -e new"); return "work" },
			"over an earlier attempt": func(f fixture) string {
				f.Git("branch", "work")
				return Must(f.Pool.Salvage(f.Ctx))[0].Branch
			},
			"without a manifest": func(f fixture) string {
				f.Sh("for f in " + f.PoolDir + "/*/manifest* " + f.PoolDir + "/*/index; do : > $f; done")
				f.Thread(f.Head(), "test ! -e new")
				return "work"
			},
			"beside a branch that moved on": func(f fixture) string {
				f.Sh(fmt.Sprintf("GIT_COMMITTER_DATE='%d +0000' git -c user.name=x -c user.email=x@example.com commit -q --allow-empty -m later",
					time.Now().Add(time.Minute).Unix()))
				f.Git("branch", "work")
				Must(f.Pool.Salvage(f.Ctx))
				Equal(f.T, "the branch", f.Git("rev-parse", "work"), f.Head())
				return "work-salvaged"
			},
		} {
			t.Run(name, func(t *testing.T) {
				t.Parallel()
				f := backend{t, on.box, on.overlay}.setUp(Files{"a": "a", "b": "b", "dir/c": "c"})
				f.kill(pool.Lease{Base: f.Head(), Branch: "work"}, "printf A > a; rm b; printf new > new")
				Equal(t, "work", f.Contents(recoverWork(f)), Files{"a": "A", "dir/c": "c", "new": "new"})
				Check(t, f.Pool.Close())
				Equal(t, "a second time", Must(f.Pool.Salvage(f.Ctx)), nil)
			})
		}
	})
}

func TestWorkThatCannotBeCommittedStays(t *testing.T) {
	onBoth(t, func(t *testing.T, on backend) {
		f := on.setUp(Files{"a": "a"})
		f.Git("branch", "work/in-the-way")
		w, dir := f.Acquire(pool.Lease{Base: f.Head(), Branch: "work"})
		dir.Write(Files{"a": "precious"})
		if _, err := w.Finish(f.Ctx, "work"); err == nil {
			t.Fatal("the commit should have failed")
		}
		f.Thread(f.Edit(f.Head(), Files{".gitattributes": "* -text"}), "true")
		Check(t, f.Pool.Close())
		_, err := f.Pool.Clean(f.Ctx)
		_, where, _ := strings.Cut(fmt.Sprint(err), "work in ")
		where, _, _ = strings.Cut(where, ", which")
		Equal(t, "what is where Clean says", gittest.Dir{T: t, Path: where}.Read(), Files{"a": "precious"})
		f.Git("branch", "-D", "work/in-the-way")
		Must(f.Pool.Salvage(f.Ctx))
		Equal(t, "work", f.Contents("work"), Files{"a": "precious"})
	})
}
