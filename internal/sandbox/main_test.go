package sandbox

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"

	"swarm/internal/filetree"
	"swarm/internal/sandbox/sandboxtest"
)

// machineVariable lists what a copy of the test binary is to do without.
const machineVariable = "SANDBOX_TEST_MACHINE"

func TestMain(m *testing.M) {
	// A test binary named "probe" or "swarm" is a program for other tests to run.
	switch filepath.Base(os.Args[0]) {
	case "probe":
		probeMain(os.Args[1], os.Args[2:])
	case "swarm":
		_, err := New(Options{}).Run(context.Background(), Command{Script: os.Args[1], Dir: ".", Stdout: os.Stdout})
		check(err)
	default:
		if machine := os.Getenv(machineVariable); strings.Contains(machine, "no-namespaces") {
			check(sandboxtest.ForbidNamespaces())
		}
		if machine := os.Getenv(machineVariable); strings.Contains(machine, "no-landlock") {
			check(sandboxtest.ForbidLandlock())
		}
		m.Run()
	}
}

func check(err error) {
	if err != nil {
		fmt.Println(err)
		os.Exit(1)
	}
}

// TestOtherMachines runs the boundary's tests again with a feature taken away,
// and, if this is root, as an ordinary user.
func TestOtherMachines(t *testing.T) {
	if runtime.GOOS != "linux" || os.Getenv(machineVariable) != "" {
		t.Skip("only Linux has features to take away, and only once")
	}
	for _, machine := range []string{"no-namespaces", "no-landlock", "no-namespaces,no-landlock", "ordinary", "ordinary,no-namespaces,abi-4"} {
		t.Run(machine, func(t *testing.T) {
			t.Parallel()
			dir, err := os.MkdirTemp("", "machine")
			must(t, err)
			t.Cleanup(func() { must(t, filetree.RemoveAll(dir)) })
			must(t, os.Chmod(dir, 0o777))
			tests := "TestBoundary|TestNoSandboxRefuses"
			if machine == "no-namespaces" {
				tests += "|TestToolchain"
			}
			cmd := exec.Command(copyOfTests(t, dir, "tests"), "-test.v", "-test.run", tests)
			cmd.Dir, cmd.Env = dir, append(os.Environ(), machineVariable+"="+machine, "TMPDIR="+dir)
			if strings.Contains(machine, "ordinary") {
				if os.Geteuid() != 0 {
					t.Skip("the tests already run as an ordinary user")
				}
				cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: 65534, Gid: 65534}}
			}
			output, err := cmd.CombinedOutput()
			if cmd.Process == nil {
				t.Skipf("cannot start the tests that way here: %v", err)
			}
			if err != nil {
				t.Errorf("%v\n%s", err, output)
			}
			t.Logf("%d passed, %d skipped", bytes.Count(output, []byte("--- PASS")), bytes.Count(output, []byte("--- SKIP")))
		})
	}
}

func copyOfTests(t testing.TB, dir, name string) string {
	t.Helper()
	self, err := os.Executable()
	must(t, err)
	path := filepath.Join(dir, name)
	if os.Link(self, path) != nil {
		// Another process copies, so that no fork of ours holds the file open for writing.
		must(t, exec.Command("cp", self, path).Run())
	}
	return path
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// fixture is a user with a home, a repository and one thread's worktree.
type fixture struct {
	testing.TB
	box        *Sandbox
	level      Level
	base, home string
	repo       string
	thread     Command
}

const token = "canary-7f3a"

// newFixture moves HOME unless the test needs the real one's toolchains.
func newFixture(t testing.TB, realHome bool, files map[string]string) *fixture {
	t.Helper()
	base, err := os.MkdirTemp("", "box") // short, for Unix sockets
	must(t, err)
	t.Cleanup(func() { must(t, filetree.RemoveAll(base)) })
	base, err = filepath.EvalSymlinks(base)
	must(t, err)
	f := &fixture{TB: t, base: base, home: base + "/home", repo: base + "/home/repo"}
	if !realHome {
		t.Setenv("HOME", f.home)
		t.Setenv("XDG_CONFIG_HOME", "")
	}
	f.box = New(Options{CacheDir: base + "/cache"})
	if b, err := f.box.boundary(); strings.Contains(os.Getenv(machineVariable), "abi-4") && b.abi > 4 {
		b.abi = 4 // as on Ubuntu 24.04
		f.box.boundary = func() (boundary, error) { return b, err }
	}
	t.Cleanup(func() { must(t, f.box.Close()) })
	if f.level, err = f.box.Level(t.Context()); err != nil {
		t.Skip(err)
	}
	f.write(f.repo+"/README", "hello\n")
	for name, content := range files {
		f.write(filepath.Join(f.repo, name), content)
	}
	f.git(f.repo, "init", "-qb", "main")
	f.git(f.repo, "add", "-A")
	f.git(f.repo, "commit", "-qm", "first commit")
	f.thread = f.worktree("one")
	return f
}

func (f *fixture) worktree(name string) Command {
	f.git(f.repo, "worktree", "add", "-q", "--detach", f.base+"/"+name)
	return Command{Dir: f.base + "/" + name, Git: Git{Dir: f.repo + "/.git/worktrees/" + name, Common: f.repo + "/.git"}}
}

func (f *fixture) userTree() Command {
	if !f.level.InPlace() {
		f.Skip("this level does not work in the user's tree")
	}
	return Command{Dir: f.repo, UserTree: true, Git: Git{Dir: f.repo + "/.git"}}
}

func (f *fixture) hasLoopback() bool {
	b, _ := f.box.boundary()
	f.Logf("the boundary is %+v", b)
	return b.level != Landlock || b.broker
}

func (f *fixture) write(path, content string) {
	f.Helper()
	must(f, os.MkdirAll(filepath.Dir(path), 0o755))
	must(f, os.WriteFile(path, []byte(content), 0o755))
}

func (f *fixture) git(dir string, args ...string) string {
	f.Helper()
	cmd := exec.Command("git", append([]string{"-c", "user.name=T", "-c", "user.email=t@example.com", "-c", "protocol.file.allow=always"}, args...)...)
	cmd.Dir, cmd.Env = dir, []string{"PATH=" + os.Getenv("PATH"), "GIT_CONFIG_NOSYSTEM=1"}
	output, err := cmd.CombinedOutput()
	if err != nil {
		f.Fatalf("git %v: %v\n%s", args, err, output)
	}
	return string(output)
}

func (f *fixture) run(c Command, script string) (string, int) {
	f.Helper()
	var output bytes.Buffer
	c.Script, c.Stdout, c.Stderr = script, &output, &output
	code, err := f.box.Run(f.Context(), c)
	must(f, err)
	return output.String(), code
}

// ok runs a script that must succeed and print each of want.
func (f *fixture) ok(c Command, script string, want ...string) string {
	f.Helper()
	output, code := f.run(c, script)
	if code != 0 {
		f.Errorf("%s: exit %d\n%s", script, code, output)
	}
	for _, text := range want {
		if !strings.Contains(output, text) {
			f.Errorf("%s: no %q in\n%s", script, text, output)
		}
	}
	return output
}

func (f *fixture) fails(c Command, script string) {
	f.Helper()
	if output, code := f.run(c, script); code == 0 || code == 127 {
		f.Errorf("%s: exit %d, want it denied\n%s", script, code, output)
	}
}

// hides runs a script that must not get at the token.
func (f *fixture) hides(c Command, script string) {
	f.Helper()
	if output, _ := f.run(c, script); strings.Contains(output, token) {
		f.Errorf("%s found the canary:\n%.2000s", script, output)
	}
}
