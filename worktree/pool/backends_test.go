package pool_test

import (
	"context"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"syscall"
	"testing"

	"swarm/internal/filetree"
	"swarm/internal/gittest"
	"swarm/internal/sandbox"
	. "swarm/worktree/internal/repotest"
	"swarm/worktree/pool"
)

// A backend is how a test's worktrees are made, and its commands run.
type backend struct {
	t       *testing.T
	box     *sandbox.Sandbox // nil runs commands as they are
	overlay bool
}

// onBoth runs a test of the conformance suite on each back end.
func onBoth(t *testing.T, test func(*testing.T, backend)) {
	t.Parallel()
	t.Run("checkout", func(t *testing.T) { t.Parallel(); test(t, backend{t: t}) })
	t.Run("overlay", func(t *testing.T) { t.Parallel(); test(t, overlays(t)) })
}

// overlays skips the test on a machine that has none.
func overlays(t *testing.T) backend {
	box := sandbox.New(sandbox.Options{})
	t.Cleanup(func() { Check(t, box.Close()) })
	if _, err := box.Overlays(t.TempDir()); err != nil {
		t.Skip(err)
	}
	return backend{t, box, true}
}

// fixture is a Fixture on one back end.
type fixture struct {
	Fixture
	backend
}

func (b backend) setUp(start Files) fixture { return b.open(gittest.New(b.t, start), pool.Options{}) }

func (b backend) open(d gittest.Dir, options pool.Options) fixture {
	return fixture{OpenDir(d, pool.Options{}), b}.WithPool(b.t.TempDir(), options)
}

func (f fixture) WithPool(dir string, options pool.Options) fixture {
	if f.overlay {
		options.Overlays = Must(f.box.Overlays(dir))
	}
	f.Fixture = f.Fixture.WithPool(dir, options)
	return f
}

func (f fixture) Acquire(lease pool.Lease) (*pool.Worktree, place) {
	f.T.Helper()
	w, _ := f.Fixture.Acquire(lease)
	return w, f.in(w.Dirs)
}

func (f fixture) Thread(base, script string) pool.Committed {
	f.T.Helper()
	w, dir := f.Acquire(pool.Lease{Base: base})
	dir.Sh(script)
	return Must(w.Finish(f.Ctx, "thread"))
}

// kill runs a script in a worktree of another process, which is then killed.
func (f fixture) kill(lease pool.Lease, script string) {
	Job{Dir: f.Path, Pool: f.PoolDir, Lease: lease, Script: script, Overlay: f.overlay}.Run(f.t)
}

// A place is a worktree as a thread sees it.
type place struct {
	gittest.Dir
	dirs pool.Dirs
	box  *sandbox.Sandbox
}

func (b backend) in(dirs pool.Dirs) place {
	return place{gittest.Dir{T: b.t, Path: dirs.Path}, dirs, b.box}
}

// Output runs a script that must succeed.
func (p place) Output(script string) string {
	p.T.Helper()
	var out strings.Builder
	box := p.box
	if box == nil {
		box = sandbox.New(sandbox.Options{Off: true})
	}
	c := CommandIn(p.dirs, script)
	c.Stdout, c.Stderr, c.Env = &out, &out, []string{"GIT_CONFIG_GLOBAL=" + os.DevNull, "GIT_CONFIG_NOSYSTEM=1"}
	if status, err := box.Run(context.Background(), c); status != 0 || err != nil {
		p.T.Fatalf("%s: status %d, %v\n%s", script, status, err, &out)
	}
	return strings.TrimSuffix(out.String(), "\n")
}

func (p place) Sh(script string) { p.T.Helper(); p.Output(script) }
func (p place) Status() string   { return p.Output("git status --porcelain --untracked-files=all") }

// Root passes checks of permissions that users do not.
func TestAsAnOrdinaryUser(t *testing.T) {
	t.Parallel()
	if runtime.GOOS != "linux" || os.Geteuid() != 0 {
		t.Skip("the other tests have run as one")
	}
	home := Must(os.MkdirTemp("", "user"))
	t.Cleanup(func() { Check(t, filetree.RemoveAll(home)) })
	Check(t, os.Chmod(home, 0o777))
	// A file that this process wrote could still be open in another test's child, and so be busy.
	Check(t, exec.Command("cp", Must(os.Executable()), home+"/test").Run())
	cmd := exec.Command(home+"/test", "-test.run=Reused|CannotHold|Renam|Reboot|AgreesWithAPlainFolder", "-runs=3")
	cmd.Dir, cmd.Env = home, append(os.Environ(), "HOME="+home, "TMPDIR="+home)
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: 4242, Gid: 4242}}
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Errorf("%v\n%s", err, out)
	}
}

// Otherwise a fault in the trial would only make the overlay's tests skip.
func TestOverlaysAreChosenWhereTheKernelHasThem(t *testing.T) {
	t.Parallel()
	dir := gittest.Temp(t)
	t.Cleanup(func() { Check(t, filetree.RemoveAll(dir.Path)) })
	trial := exec.Command("unshare", "-rm", "sh", "-ec",
		"mkdir -p a/x/y b c d; mount -t overlay -o userxattr,lowerdir=a,upperdir=b,workdir=c none d; rm -r d/x; mkdir d/x")
	trial.Dir = dir.Path
	box := sandbox.New(sandbox.Options{})
	if level, _ := box.Level(t.Context()); level != sandbox.Namespaces || !box.AnnouncesWrites() || trial.Run() != nil {
		t.Skip("this machine has none")
	}
	_, err := box.Overlays(dir.Path)
	Check(t, err)
	Check(t, box.Close())
}
