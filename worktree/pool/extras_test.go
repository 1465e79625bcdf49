package pool_test

import (
	"context"
	"errors"
	"path/filepath"
	"strings"
	"testing"

	"swarm/internal/gittest"
	"swarm/worktree/checkout"
	. "swarm/worktree/internal/repotest"
	"swarm/worktree/pool"
)

func TestWorktreeInclude(t *testing.T) {
	onBoth(t, func(t *testing.T, on backend) {
		d := gittest.New(t, Files{".gitignore": "deps/\n.env\n*.log\n", ".worktreeinclude": "\ufeffdeps\r\n.env\r\ndraft\r\n"})
		d.Write(Files{"deps/lib/x": "x", "deps/bin": "-> lib/x", ".env": "KEY=1", "other.log": "log", "draft": "not ignored"})
		options := pool.Options{SecretLike: func(name string) bool { return name == ".env" }, Secrets: true}
		f := on.open(d, options)
		done := f.Thread(f.Head(), `test -L deps/bin -a -f .env -a ! -e other.log -a ! -e draft; : > .gitignore; echo changed > deps/lib/x`)
		Equal(t, "included files are never committed", done.Files, []string{".gitignore"})
		f.Thread(f.Head(), `test "$(cat deps/bin)" = x; echo left > deps/over`)
		f.Thread(f.Head(), `test ! -e deps/over`)
		Check(t, f.Pool.Close())

		d.Write(Files{"deps/lib/x": "updated"})
		options.Secrets = false
		f = f.WithPool(filepath.Dir(f.PoolDir), options)
		Equal(t, "held back", Must(f.Pool.HeldBack(f.Ctx)), []string{".env"})
		f.Thread(f.Head(), `test ! -e .env -a "$(cat deps/bin)" = updated`)
		Equal(t, "worktrees", slotsOf(f.Fixture), 1)
	})
}

func TestSetupRunsOnce(t *testing.T) {
	onBoth(t, func(t *testing.T, on backend) {
		runs := 0
		var failure error
		options := pool.Options{Setup: func(_ context.Context, w pool.Dirs) error {
			runs++
			on.in(w).Sh(`test ! -e deps; git status; mkdir -p deps gen stray
			cp package.json deps/x; echo x | tee gen/x.o gen/visible stray/y >> src`)
			return failure
		}}
		f := on.open(gittest.New(t, Files{".gitignore": "deps/\n*.o\n", "package.json": "1", "src": "src"}), options)
		want := f.Read()
		want["deps/x"], want["gen/x.o"] = "1", "x\n"
		w, dir := f.Acquire(pool.Lease{Base: f.Head()})
		Equal(t, "only ignored output is kept", dir.Read(), want)
		dir.Write(Files{"deps/left": "over", "gen/new": "new", "own.o": ""})
		done := Must(w.Finish(f.Ctx, "thread"))
		Equal(t, "files", done.Files, []string{"gen/new"})
		Check(t, f.Pool.Close())

		f = f.WithPool(filepath.Dir(f.PoolDir), options)
		f.Thread(f.Edit(f.Head(), Files{"src": "other"}), "test -f deps/x -a ! -e deps/left -a ! -e own.o; echo spoilt > deps/x")
		Equal(t, "runs", runs, 1)
		f.Thread(f.Head(), "cmp deps/x package.json")
		Equal(t, "runs after its output was altered", runs, map[bool]int{false: 2, true: 1}[on.overlay])
		runs = 0

		upgraded := f.Edit(f.Head(), Files{"package.json": "2"})
		failure = errors.New("no network")
		if _, err := f.Pool.Acquire(f.Ctx, pool.Lease{Base: upgraded}); !errors.Is(err, failure) {
			t.Errorf("got %v", err)
		}
		failure = nil
		f.Thread(upgraded, "cmp deps/x package.json")
		Equal(t, "runs after an upgrade and a failure", runs, 2)
	})
}

func TestSubmodules(t *testing.T) {
	onBoth(t, func(t *testing.T, on backend) {
		inner, lib := gittest.New(t, Files{"deep": "deep"}), gittest.New(t, Files{"code": "v1", ".gitignore": "*.o"})
		lib.Git("submodule", "add", "-q", inner.Path, "inner")
		lib.Commit(nil)
		d := gittest.New(t, Files{"a": "a"})
		d.Git("submodule", "add", "-q", lib.Path, "vendor/lib")
		d.Git("submodule", "add", "-q", inner.Path, "unused")
		d.Git("submodule", "update", "-q", "--init", "--recursive")
		d.Commit(nil)
		d.Git("submodule", "deinit", "-q", "unused")
		d.Write(Files{"vendor/lib/code": "the user's edit"})
		f := on.open(d, pool.Options{})
		start := Must(f.Checkout.Start(f.Ctx, false))

		const pristine = `test "$(cat vendor/lib/code vendor/lib/inner/deep)" = v1deep -a ! -e vendor/lib/new -a -z "$(ls unused)$(git status -s)"; `
		done := f.Thread(start.Base, pristine+"echo x | tee a vendor/lib/code vendor/lib/new vendor/lib/built.o unused/x; rm vendor/lib/inner/deep")
		Equal(t, "files", done.Files, []string{"a"})
		Equal(t, "lost", done.Lost, []string{"unused/x", "vendor/lib/code", "vendor/lib/inner/deep", "vendor/lib/new"})
		removed := f.Thread(start.Base, pristine+"rm -r vendor")
		Equal(t, "removing one", append(removed.Files, removed.Lost...), []string{"vendor/lib"})
		f.Thread(removed.Commit, "test ! -e vendor")
		f.Thread(start.Base, pristine)

		Check(t, f.Checkout.Land(f.Ctx, checkout.LandRequest{Start: start, Expect: start.Head, Commit: done.Commit}))
		Equal(t, "status", f.Status(), " M vendor/lib")
		if _, err := f.Repo.Objects.ReadFile(f.Ctx, start.Base, "vendor/lib/code"); err == nil || !strings.Contains(err.Error(), "submodule") {
			t.Errorf("reading inside a submodule: %v", err)
		}
	})
}
