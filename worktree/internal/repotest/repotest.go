// Package repotest is what the tests of worktree, pool and checkout share: a real
// repository with all three open on it, and a second process to kill.
package repotest

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"slices"
	"syscall"
	"testing"

	"swarm/internal/gittest"
	"swarm/internal/sandbox"
	"swarm/worktree"
	"swarm/worktree/checkout"
	"swarm/worktree/internal/object"
	"swarm/worktree/pool"
)

// Files is [gittest.Files].
type Files = gittest.Files

// Gone is [gittest.Gone].
const Gone = gittest.Gone

// Main runs the tests or, in a process that [Job.Run] started, the job.
func Main(m *testing.M) {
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

// A Job is work for another process, which may be killed while at it.
type Job struct {
	Dir    string
	Land   *checkout.LandRequest
	Pool   string // the folder of this repository's pool
	Lease  pool.Lease
	Under  []string // a program and its arguments that the process runs under, such as strace
	Script string   // runs in the worktree, after which the process kills itself
	// Overlay runs Script on an overlay, in the sandbox.
	Overlay bool
	// KillAt is a glob. The process kills itself as soon as the worktree has such a file.
	KillAt string
}

// CommandIn returns a command that runs a script in a worktree.
func CommandIn(dirs pool.Dirs, script string) sandbox.Command {
	return sandbox.Command{Argv: []string{"sh", "-ec", script}, Dir: dirs.Path,
		Git: sandbox.Git{Dir: dirs.GitDir, Common: dirs.CommonDir, Private: dirs.SandboxedGitDir}}
}

func doJob(text string) error {
	var j Job
	if err := json.Unmarshal([]byte(text), &j); err != nil {
		return err
	}
	ctx := context.Background()
	r, err := worktree.Open(ctx, j.Dir)
	if err != nil {
		return err
	}
	if j.Land != nil {
		return checkout.Of(r).Land(ctx, *j.Land)
	}
	box := sandbox.New(sandbox.Options{Off: !j.Overlay})
	holder, _ := box.Overlays(os.TempDir()) // the test has found that there can be one
	w, err := pool.New(r, j.Pool, pool.Options{Overlays: holder}).Acquire(ctx, j.Lease)
	if err != nil {
		return err
	}
	go func() {
		for j.KillAt != "" {
			if found, _ := fs.Glob(os.DirFS(w.Path), j.KillAt); len(found) > 0 {
				_ = syscall.Kill(os.Getpid(), syscall.SIGKILL)
			}
		}
	}()
	if _, err := box.Run(ctx, CommandIn(w.Dirs, j.Script)); err != nil {
		return err
	}
	return syscall.Kill(os.Getpid(), syscall.SIGKILL)
}

// Run does the job in another process, and reports whether that was killed.
func (j Job) Run(t *testing.T, env ...string) (killed bool) {
	t.Helper()
	argv := append(slices.Clip(j.Under), Must(os.Executable()))
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Env = append(append(os.Environ(), env...), "TMPDIR="+t.TempDir(), "WORKTREE_TEST_JOB="+string(Must(json.Marshal(j))))
	out, err := cmd.CombinedOutput()
	if err != nil && cmd.ProcessState.ExitCode() != -1 {
		t.Fatalf("%v: %s", err, out)
	}
	return err != nil
}

// Must panics on an error.
func Must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// Check ends the test on an error.
func Check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Equal fails the test unless the values are deeply equal.
func Equal[T any](t testing.TB, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s:\n got %#v\nwant %#v", what, got, want)
	}
}

// A Fixture is a user's checkout with a pool.
type Fixture struct {
	gittest.Dir
	Ctx      context.Context
	Repo     *worktree.Repo
	Checkout *checkout.Checkout
	Pool     *pool.Pool
	PoolDir  string
}

// SetUp makes a repository whose first commit holds the files.
func SetUp(t *testing.T, start Files, initFlags ...string) Fixture {
	t.Helper()
	return OpenDir(gittest.New(t, start, initFlags...), pool.Options{})
}

// OpenDir reads the repository's settings afresh.
func OpenDir(d gittest.Dir, options pool.Options) Fixture {
	f := Fixture{Dir: d, Ctx: d.T.Context()}
	f.Repo = Must(worktree.Open(f.Ctx, d.Path))
	f.Checkout = checkout.Of(f.Repo)
	return f.WithPool(d.T.TempDir(), options)
}

// WithPool returns the fixture with a new pool, in a folder of pools.
func (f Fixture) WithPool(dir string, options pool.Options) Fixture {
	f.PoolDir = filepath.Join(dir, f.Repo.Key)
	f.Pool = pool.New(f.Repo, f.PoolDir, options)
	f.T.Cleanup(func() { Check(f.T, errors.Join(f.Pool.Close(), f.Repo.Close())) })
	return f
}

// Acquire leases a worktree.
func (f Fixture) Acquire(lease pool.Lease) (*pool.Worktree, gittest.Dir) {
	f.T.Helper()
	w, err := f.Pool.Acquire(f.Ctx, lease)
	Check(f.T, err)
	return w, gittest.Dir{T: f.T, Path: w.Path}
}

// Thread runs a script in a worktree, and commits what it leaves.
func (f Fixture) Thread(base, script string) pool.Committed {
	f.T.Helper()
	w, dir := f.Acquire(pool.Lease{Base: base})
	dir.Sh(script)
	done, err := w.Finish(f.Ctx, "thread")
	Check(f.T, err)
	return done
}

// Edit returns a commit of changes on top of base.
func (f Fixture) Edit(base string, changes Files) string {
	f.T.Helper()
	w, dir := f.Acquire(pool.Lease{Base: base})
	dir.Write(changes)
	done, err := w.Finish(f.Ctx, "edit")
	Check(f.T, err)
	return done.Commit
}

// Contents returns a commit's files as plain git checks them out.
func (f Fixture) Contents(commit string) Files {
	f.T.Helper()
	out := gittest.Temp(f.T)
	out.Sh(fmt.Sprintf("GIT_INDEX_FILE=%s/index git -c core.sparseCheckout=false --git-dir=%s --work-tree=. read-tree --reset -u %s",
		f.T.TempDir(), f.Repo.GitDir, commit))
	return out.Read()
}

// Refusal returns err as a *checkout.NotLanded with the given reason.
func Refusal(t *testing.T, err error, reason checkout.Reason) *checkout.NotLanded {
	t.Helper()
	refused, ok := errors.AsType[*checkout.NotLanded](err)
	if !ok || refused.Reason != reason {
		t.Fatalf("got %v, want a refusal for %s", err, reason)
	}
	return refused
}

// Store makes a commit of exactly these files, without a checkout.
func (f Fixture) Store(content Files, parents ...string) string {
	objects, edits := (*object.Store)(f.Repo.Objects), map[string]object.Entry{}
	for name, text := range content {
		edits[name] = object.Entry{Mode: object.ModeFile, ID: Must(objects.Write(f.Ctx, "blob", []byte(text)))}
	}
	return Must(f.Repo.Objects.Commit(f.Ctx, Must(objects.Edit(f.Ctx, "", edits)), parents, "stored"))
}

// Kinds returns the same two commits in each kind of repository that go-git has trouble with.
func Kinds() map[string]func(*testing.T, Files) gittest.Dir {
	plain := func(t *testing.T, content Files, flags ...string) gittest.Dir {
		d := gittest.New(t, Files{"old": "history"}, flags...)
		d.Write(Files{"old": Gone})
		d.Commit(content)
		return d
	}
	cloned := func(flags ...string) func(*testing.T, Files) gittest.Dir {
		return func(t *testing.T, content Files) gittest.Dir { return plain(t, content).Clone(flags...) }
	}
	return map[string]func(*testing.T, Files) gittest.Dir{
		"loose":    func(t *testing.T, content Files) gittest.Dir { return plain(t, content) },
		"sha256":   func(t *testing.T, content Files) gittest.Dir { return plain(t, content, "--object-format=sha256") },
		"packed":   cloned(),
		"shallow":  cloned("--depth=1"),
		"partial":  cloned("--filter=blob:none", "--sparse"),
		"treeless": cloned("--filter=tree:0"),
		"shared":   cloned("--config=core.sharedRepository=group"),
		"alternates": func(t *testing.T, content Files) gittest.Dir {
			clone := gittest.Temp(t)
			clone.Git("clone", "-q", "--shared", plain(t, content).Path, ".")
			return clone
		},
		"worktreeConfig": func(t *testing.T, content Files) gittest.Dir {
			d := plain(t, content)
			d.Git("sparse-checkout", "set", "--sparse-index", "none")
			return d
		},
		"reftable": func(t *testing.T, content Files) gittest.Dir {
			if _, err := gittest.Temp(t).Try("init", "--ref-format=reftable"); err != nil {
				t.Skip("needs git 2.45")
			}
			return plain(t, content, "--ref-format=reftable")
		},
		"splitIndex": cloned("--config=core.splitIndex=true"),
	}
}
