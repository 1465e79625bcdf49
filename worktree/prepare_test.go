package worktree

import (
	"context"
	"errors"
	"path/filepath"
	"strings"
	"testing"

	"swarm/internal/gittest"
)

func TestWorktreeInclude(t *testing.T) {
	t.Parallel()
	d := gittest.New(t, files{".gitignore": "deps/\n.env\n*.log\n", ".worktreeinclude": "\ufeffdeps\r\n.env\r\ndraft\r\n"})
	d.Write(files{"deps/lib/x": "x", "deps/bin": "-> lib/x", ".env": "KEY=1", "other.log": "log", "draft": "not ignored"})
	options := PoolOptions{SecretLike: func(name string) bool { return name == ".env" }, Secrets: true}
	f := open(d, options)
	done := f.thread(f.Head(), `test -L deps/bin -a -f .env -a ! -e other.log -a ! -e draft; : > .gitignore; echo changed > deps/lib/x`)
	equal(t, "included files are never committed", done.Files, []string{".gitignore"})
	f.thread(f.Head(), `test "$(cat deps/bin)" = x; echo left > deps/over`)
	f.thread(f.Head(), `test ! -e deps/over`)
	check(t, f.pool.Close())

	d.Write(files{"deps/lib/x": "updated"})
	options.Secrets = false
	f = f.withPool(filepath.Dir(f.pool.dir), options)
	equal(t, "held back", must(f.pool.HeldBack(f.ctx)), []string{".env"})
	f.thread(f.Head(), `test ! -e .env -a "$(cat deps/bin)" = updated`)
	equal(t, "worktrees", slotsOf(f.pool), 1)
}

func TestSetupRunsOnce(t *testing.T) {
	t.Parallel()
	runs := 0
	var failure error
	options := PoolOptions{Setup: func(_ context.Context, w *Worktree) error {
		runs++
		gittest.Dir{T: t, Path: w.Path}.Sh(`test ! -e deps; git status; mkdir -p deps gen stray
			cp package.json deps/x; echo x | tee gen/x.o gen/visible stray/y >> src`)
		return failure
	}}
	f := open(gittest.New(t, files{".gitignore": "deps/\n*.o\n", "package.json": "1", "src": "src"}), options)
	want := f.Read()
	want["deps/x"], want["gen/x.o"] = "1", "x\n"
	w, dir := f.acquire(Lease{Base: f.Head()})
	equal(t, "only ignored output is kept", dir.Read(), want)
	dir.Write(files{"deps/left": "over", "gen/new": "new", "own.o": ""})
	done := must(w.Finish(f.ctx, "thread"))
	equal(t, "files", done.Files, []string{"gen/new"})
	check(t, f.pool.Close())

	f = f.withPool(filepath.Dir(f.pool.dir), options)
	f.thread(f.edit(f.Head(), files{"src": "other"}), "test -f deps/x -a ! -e deps/left -a ! -e own.o; echo spoilt > deps/x")
	equal(t, "runs", runs, 1)
	f.thread(f.Head(), "cmp deps/x package.json")
	equal(t, "runs after its output was altered", runs, 2)

	upgraded := f.edit(f.Head(), files{"package.json": "2"})
	failure = errors.New("no network")
	if _, err := f.pool.Acquire(f.ctx, Lease{Base: upgraded}); !errors.Is(err, failure) {
		t.Errorf("got %v", err)
	}
	failure = nil
	f.thread(upgraded, "cmp deps/x package.json")
	equal(t, "runs after an upgrade and a failure", runs, 4)
}

func TestSubmodules(t *testing.T) {
	t.Parallel()
	inner, lib := gittest.New(t, files{"deep": "deep"}), gittest.New(t, files{"code": "v1", ".gitignore": "*.o"})
	lib.Git("submodule", "add", "-q", inner.Path, "inner")
	lib.Commit(nil)
	d := gittest.New(t, files{"a": "a"})
	d.Git("submodule", "add", "-q", lib.Path, "vendor/lib")
	d.Git("submodule", "add", "-q", inner.Path, "unused")
	d.Git("submodule", "update", "-q", "--init", "--recursive")
	d.Commit(nil)
	d.Git("submodule", "deinit", "-q", "unused")
	d.Write(files{"vendor/lib/code": "the user's edit"})
	f := open(d, PoolOptions{})
	start := must(f.repo.Start(f.ctx, false))

	const pristine = `test "$(cat vendor/lib/code vendor/lib/inner/deep)" = v1deep -a ! -e vendor/lib/new -a -z "$(ls unused)$(git status -s)"; `
	done := f.thread(start.Base, pristine+"echo x | tee a vendor/lib/code vendor/lib/new vendor/lib/built.o unused/x; rm vendor/lib/inner/deep")
	equal(t, "files", done.Files, []string{"a"})
	equal(t, "dropped", done.Dropped, []string{"unused/x", "vendor/lib/code", "vendor/lib/inner/deep", "vendor/lib/new"})
	equal(t, "all in submodules", done.InSubmodules, done.Dropped)
	removed := f.thread(start.Base, pristine+"rm -r vendor")
	equal(t, "removing one", append(removed.Files, removed.Dropped...), []string{"vendor/lib"})
	f.thread(removed.Commit, "test ! -e vendor")
	f.thread(start.Base, pristine)

	check(t, f.repo.Land(f.ctx, LandRequest{Start: start, Expect: start.Head, Commit: done.Commit}))
	equal(t, "status", f.Status(), " M vendor/lib")
	if _, err := f.repo.ReadFile(f.ctx, start.Base, "vendor/lib/code"); err == nil || !strings.Contains(err.Error(), "submodule") {
		t.Errorf("reading inside a submodule: %v", err)
	}
}
