package worktree

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"reflect"
	"syscall"
	"testing"

	"swarm/internal/gittest"
)

type files = gittest.Files

const gone = gittest.Gone

func TestMain(m *testing.M) {
	if job := os.Getenv("WORKTREE_TEST_JOB"); job != "" {
		if err := doJob(job); err != nil {
			fmt.Fprintln(os.Stderr, err)
			os.Exit(1)
		}
		return
	}
	gittest.Isolate()
	_ = flag.Set("rapid.seed", "1") // a default, which the command line can change
	os.Exit(m.Run())
}

// A job is work for another process, which may be killed while at it.
type job struct {
	Dir    string
	Land   *LandRequest
	Pool   string
	Lease  Lease
	Script string // runs in the worktree, after which the process kills itself
}

func doJob(text string) error {
	var j job
	if err := json.Unmarshal([]byte(text), &j); err != nil {
		return err
	}
	ctx := context.Background()
	r, err := Open(ctx, j.Dir)
	if err != nil {
		return err
	}
	if j.Land != nil {
		return r.Land(ctx, *j.Land)
	}
	w, err := NewPool(r, j.Pool, PoolOptions{}).Acquire(ctx, j.Lease)
	if err != nil {
		return err
	}
	cmd := exec.Command("sh", "-ec", j.Script)
	cmd.Dir = w.Path
	return errors.Join(cmd.Run(), syscall.Kill(os.Getpid(), syscall.SIGKILL))
}

// run does the job in another process, and reports whether that was killed.
func (j job) run(t *testing.T, env ...string) (killed bool) {
	t.Helper()
	cmd := exec.Command(must(os.Executable()))
	cmd.Env = append(append(os.Environ(), env...), "WORKTREE_TEST_JOB="+string(must(json.Marshal(j))))
	out, err := cmd.CombinedOutput()
	if err != nil && cmd.ProcessState.ExitCode() != -1 {
		t.Fatalf("%v: %s", err, out)
	}
	return err != nil
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T any](t testing.TB, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s:\n got %#v\nwant %#v", what, got, want)
	}
}

// A fixture is a user's checkout with a pool.
type fixture struct {
	gittest.Dir
	ctx  context.Context
	repo *Repo
	pool *Pool
}

func setUp(t *testing.T, start files, initFlags ...string) fixture {
	t.Helper()
	return open(gittest.New(t, start, initFlags...), PoolOptions{})
}

// open reads the repository's settings afresh.
func open(d gittest.Dir, options PoolOptions) fixture {
	f := fixture{Dir: d, ctx: d.T.Context()}
	f.repo = must(Open(f.ctx, d.Path))
	return f.withPool(d.T.TempDir(), options)
}

func (f fixture) withPool(dir string, options PoolOptions) fixture {
	f.pool = NewPool(f.repo, dir, options)
	f.T.Cleanup(func() { check(f.T, errors.Join(f.pool.Close(), f.repo.Close())) })
	return f
}

func (f fixture) acquire(lease Lease) (*Worktree, gittest.Dir) {
	f.T.Helper()
	w, err := f.pool.Acquire(f.ctx, lease)
	check(f.T, err)
	return w, gittest.Dir{T: f.T, Path: w.Path}
}

// thread runs a script in a worktree, and commits what it leaves.
func (f fixture) thread(base, script string) Committed {
	f.T.Helper()
	w, dir := f.acquire(Lease{Base: base})
	dir.Sh(script)
	done, err := w.Finish(f.ctx, "thread")
	check(f.T, err)
	return done
}

// edit returns a commit of changes on top of base.
func (f fixture) edit(base string, changes files) string {
	f.T.Helper()
	w, dir := f.acquire(Lease{Base: base})
	dir.Write(changes)
	done, err := w.Finish(f.ctx, "edit")
	check(f.T, err)
	return done.Commit
}

// contents returns a commit's files as plain git checks them out.
func (f fixture) contents(commit string) files {
	f.T.Helper()
	out := gittest.Temp(f.T)
	out.Sh(fmt.Sprintf("GIT_INDEX_FILE=%s/index git -c core.sparseCheckout=false --git-dir=%s --work-tree=. read-tree --reset -u %s",
		f.T.TempDir(), f.repo.GitDir, commit))
	return out.Read()
}

// refusal returns err as a *NotLanded with the given reason.
func refusal(t *testing.T, err error, reason Reason) *NotLanded {
	t.Helper()
	refused, ok := errors.AsType[*NotLanded](err)
	if !ok || refused.Reason != reason {
		t.Fatalf("got %v, want a refusal for %s", err, reason)
	}
	return refused
}
