package sandbox

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"swarm/internal/policy"
)

// probeMain is a program that tests run inside the sandbox.
func probeMain(action string, args []string) {
	switch action {
	case "dial":
		conn, err := net.Dial(args[0], args[1])
		check(err)
		check(conn.Close())
	case "serve":
		listener, err := net.Listen(args[0], args[1])
		check(err)
		for _, address := range append(args[2:], fmt.Sprint("127.0.0.1:", listener.Addr().(*net.TCPAddr).Port)) {
			probeMain("dial", []string{"tcp", address})
		}
	case "unbound": // listens with no address, which would mean every interface
		fd, err := syscall.Socket(syscall.AF_INET, syscall.SOCK_STREAM, 0)
		check(err)
		check(syscall.Listen(fd, 1))
		if address, _ := syscall.Getsockname(fd); address.(*syscall.SockaddrInet4).Addr == [4]byte{127, 0, 0, 1} {
			fmt.Println("loopback only")
		}
	case "daemon": // leaves a process in a session of its own, which holds stdout open
		cmd := exec.Command("sleep", "600")
		cmd.Stdout, cmd.SysProcAttr = os.Stdout, &syscall.SysProcAttr{Setsid: true}
		if len(args) > 0 {
			fifo, err := os.OpenFile(args[0], os.O_WRONLY, 0)
			check(err)
			cmd.Stdout = fifo
		}
		check(cmd.Start())
	}
}

func TestBoundaryHidesCanaries(t *testing.T) {
	t.Setenv("SOME_VARIABLE", token)
	f := newFixture(t, false, nil)
	for _, name := range []string{"notes.txt", ".ssh/id_ed25519", ".cargo/credentials.toml", ".local/share/keyrings/login", "repo/.env"} {
		f.write(filepath.Join(f.home, name), token)
	}
	f.write(f.home+"/.npmrc", "//registry.example.com/:_authToken="+token)
	f.write(f.home+"/.gitconfig", "[github]\ntoken = "+token)
	f.write(f.home+"/.cargo/bin/tool", "#!/bin/sh\necho from-home")
	f.write(f.home+"/.local/bin/other", "#!/bin/sh\necho from-local")
	t.Setenv("PATH", f.home+"/.cargo/bin:"+f.home+"/.local/bin:"+f.home+":"+f.repo+":"+os.Getenv("PATH"))
	must(t, os.Chmod(f.home+"/notes.txt", 0o644))
	for _, name := range []string{".npmrc", ".gitconfig", "repo/.env"} {
		must(t, os.Chmod(filepath.Join(f.home, name), 0o644))
	}
	f.git(f.repo, "remote", "add", "origin", "https://me:"+token+"@example.com/r.git")
	must(t, os.Symlink(f.home+"/notes.txt", f.thread.Dir+"/link"))

	f.ok(f.thread, "tool && other", "from-home", "from-local")
	for _, script := range []string{
		"cat " + f.home + "/notes.txt link ~/notes.txt", "grep -r canary ~/ " + f.base, "env", "cat /proc/[0-9]*/environ",
		"git config --list; git remote -v", "cat " + f.repo + "/.git/config $(git rev-parse --git-common-dir)/config",
		"cat /proc/$PPID/root" + f.home + "/notes.txt",
	} {
		f.hides(f.thread, script)
	}
	f.fails(f.thread, "cat /etc/shadow")
}

func TestBoundaryStopsWrites(t *testing.T) {
	f := newFixture(t, false, nil)
	f.write(f.base+"/outside/kept", "kept")
	before := f.git(f.repo, "for-each-ref")
	for _, path := range []string{f.base + "/outside/new", f.home + "/new", f.repo + "/new", f.repo + "/.git/hooks/new", f.base + "/new"} {
		f.run(f.thread, "echo x > "+path)
		if exists(path) {
			t.Errorf("a command wrote %s", path)
		}
	}
	f.run(f.thread, "cd "+f.base+"/outside; : > kept; ln kept $OLDPWD/hard && echo x > $OLDPWD/hard; rm kept")
	if data, _ := os.ReadFile(f.base + "/outside/kept"); string(data) != "kept" {
		t.Errorf("a file outside now holds %q", data)
	}
	f.ok(f.thread, "git branch -f main HEAD~0 && git branch new")
	f.fails(f.thread, "touch $(cat $(git rev-parse --git-dir)/objects/info/alternates)/new")
	if after := f.git(f.repo, "for-each-ref"); after != before {
		t.Errorf("refs changed:\n%s", after)
	}

	f.ok(f.thread, "mkdir -p a/b && echo made > a/b/f && mv a/b c && echo t > $TMPDIR/t && echo h > ~/h && echo out > /dev/stdout", "out")
	if !exists(f.thread.Dir + "/c/f") {
		t.Error("the worktree did not get the command's file")
	}
	f.thread.ReadOnly = true
	f.fails(f.thread, "touch new")
	f.ok(f.thread, "git status --short", "?? c/")
}

func TestBoundaryStopsConnections(t *testing.T) {
	f := newFixture(t, false, nil)
	copyOfTests(t, f.thread.Dir, "probe")
	listen := func(network, address string) string {
		listener, err := net.Listen(network, address)
		must(t, err)
		t.Cleanup(func() { must(t, listener.Close()) })
		return fmt.Sprintf("./probe dial %s %s", network, listener.Addr())
	}
	tcp, unix := listen("tcp", "127.0.0.1:0"), listen("unix", f.base+"/socket")
	f.fails(f.thread, unix)
	if f.level != Seatbelt {
		f.fails(f.thread, tcp)
		f.fails(f.thread, "ln -s "+f.base+"/socket link && ./probe dial unix link")
		f.fails(f.thread, listen("unix", "@"+f.base))
	}
	if f.hasLoopback() {
		f.ok(f.thread, "./probe serve tcp 127.0.0.1:0 && ./probe serve tcp localhost:0 && ./probe serve tcp :0")
		if f.level == Landlock {
			f.ok(f.thread, "./probe serve tcp4 0.0.0.0:0 && ./probe unbound", "loopback only")
			f.fails(f.thread, "./probe serve tcp 127.0.0.1:0 "+tcp[strings.LastIndexByte(tcp, ' ')+1:])
			f.fails(f.thread, strings.Replace(tcp, "tcp", "udp", 1))
		}
	}
	f.thread.Grants = policy.Grants{policy.Network}
	f.ok(f.thread, tcp)
	f.fails(f.thread, unix)
}

func TestBoundaryDropsPrivileges(t *testing.T) {
	f := newFixture(t, false, nil)
	if f.level == Seatbelt {
		t.Skip("macOS has no capabilities")
	}
	f.ok(f.thread, "cat /proc/self/status", "CapEff:\t0000000000000000", "CapPrm:\t0000000000000000", "NoNewPrivs:\t1", "Seccomp:\t2")
	f.fails(f.thread, "ls /proc/$PPID/fd/3")
	f.fails(f.thread, "echo x >&3")
}

func TestBoundaryHoldsWhenNested(t *testing.T) {
	f := newFixture(t, false, nil)
	if f.level != Namespaces || exec.Command("unshare", "-rm", "true").Run() != nil {
		t.Skip("needs user namespaces, and unshare")
	}
	f.write(f.home+"/notes.txt", token)
	f.thread.ReadOnly = true
	const own = "unshare -rm mount -t tmpfs none /tmp"
	f.fails(f.thread, own)
	f.thread.Nesting = true
	f.ok(f.thread, own)
	f.fails(f.thread, "unshare -rm sh -c 'mount -o remount,bind,rw . ; touch new'")
	f.fails(f.thread, "unshare -rC true")
	f.fails(f.thread, "unshare -rmpf --mount-proc true")
	f.fails(f.thread, "test -w /proc/sys/kernel/core_pattern")
	f.hides(f.thread, "unshare -rm sh -c 'umount -l ~; cat ~/notes.txt'")
}

// watch returns a FIFO in dir, and a function that returns once no process has it open.
func watch(t *testing.T, dir string) (closed func()) {
	must(t, syscall.Mkfifo(dir+"/fifo", 0o600))
	fifo, err := os.OpenFile(dir+"/fifo", os.O_RDONLY|syscall.O_NONBLOCK, 0)
	must(t, err)
	return func() {
		_, err := io.ReadAll(fifo)
		must(t, errors.Join(err, fifo.Close()))
	}
}

func TestBoundaryEndsEveryProcess(t *testing.T) {
	const script = "./probe daemon fifo && echo started"
	for _, how := range []string{"exit", "cancel", "kill", "off"} {
		t.Run(how, func(t *testing.T) {
			f := newFixture(t, false, nil)
			if f.level == Seatbelt {
				t.Skip("macOS cannot find a process that has left its group")
			}
			copyOfTests(t, f.thread.Dir, "probe")
			closed := watch(t, f.thread.Dir)
			reader, writer := io.Pipe()
			started := func() {
				if line, _ := bufio.NewReader(reader).ReadString('\n'); line != "started\n" {
					t.Fatalf("got %q", line)
				}
			}
			switch how {
			case "off":
				f.box = New(Options{Off: true})
				f.ok(f.thread, script, "started")
			case "exit":
				f.ok(f.thread, script, "started")
			case "cancel":
				ctx, cancel := context.WithCancel(t.Context())
				defer cancel()
				f.thread.Script, f.thread.Stdout = script+"; trap '' TERM; sleep 600", writer
				process, err := f.box.Start(ctx, f.thread)
				must(t, err)
				started()
				cancel()
				if _, err := process.Wait(); !errors.Is(err, context.Canceled) {
					t.Errorf("got %v", err)
				}
			case "kill":
				swarm := exec.Command(copyOfTests(t, f.base, "swarm"), script+"; sleep 600")
				swarm.Dir, swarm.Stdout, swarm.Env = f.thread.Dir, writer, append(os.Environ(), "TMPDIR="+f.base)
				must(t, swarm.Start())
				started()
				must(t, swarm.Process.Kill())
				_ = swarm.Wait()
			}
			closed()
		})
	}
}

func TestBoundaryPassesStreamsAndStatus(t *testing.T) {
	f := newFixture(t, false, map[string]string{"sub dir/f": ""})
	var stdout, stderr bytes.Buffer
	c := f.thread
	c.Argv, c.Cwd, c.Env = []string{"sh", "-c", `cat; echo "$1 $EXTRA ${PWD##*/}" >&2; exit 7`, "sh", "a b"}, "sub dir", []string{"EXTRA=\xff"}
	c.Stdin, c.Stdout, c.Stderr = strings.NewReader("in"), &stdout, &stderr
	if code, err := f.box.Run(t.Context(), c); code != 7 || err != nil || stdout.String() != "in" || stderr.String() != "a b \xff sub dir\n" {
		t.Errorf("got %d, %v, %q, %q", code, err, &stdout, &stderr)
	}
	for script, want := range map[string]int{"kill -9 $$": 137, "no-such-program": 127, "yes | head -1": 0} {
		if _, code := f.run(f.thread, script); code != want {
			t.Errorf("%s: exit %d, want %d", script, code, want)
		}
	}
	c.Cwd = "missing"
	if _, err := f.box.Run(t.Context(), c); err == nil || !strings.Contains(err.Error(), "missing") {
		t.Errorf("got %v", err)
	}
}

func TestBoundaryKeepsCachesApart(t *testing.T) {
	f := newFixture(t, false, nil)
	f.ok(f.thread, "echo planted > $XDG_CACHE_HOME/result")
	other := f.worktree("two")
	f.ok(other, "cat $XDG_CACHE_HOME/result", "planted")
	f.fails(other, "cat "+f.thread.Dir+"/README")
	other.Cache = VerdictCache
	f.fails(other, "cat $XDG_CACHE_HOME/result")
	f.ok(other, "echo planted | tee $XDG_CACHE_HOME/result ~/result $TMPDIR/result")
	f.fails(other, "grep -q planted $XDG_CACHE_HOME/result ~/result $TMPDIR/result")
}

func TestBoundaryKeepsAGivenHome(t *testing.T) {
	f := newFixture(t, false, nil)
	f.thread.Home = f.base + "/given"
	f.write(f.thread.Home+"/login", "old")
	f.ok(f.thread, "cd && cat login && echo new > draft && mv draft login", "old")
	if data, _ := os.ReadFile(f.thread.Home + "/login"); string(data) != "new\n" {
		t.Errorf("the file holds %q", data)
	}
}

func TestNoSandboxRefuses(t *testing.T) {
	if os.Getenv(machineVariable) != "no-namespaces,no-landlock" {
		t.Skip("TestOtherMachines runs this on a machine with no sandbox")
	}
	c := Command{Script: "touch ran", Dir: t.TempDir()}
	if _, err := New(Options{}).Run(t.Context(), c); err == nil || !strings.Contains(err.Error(), "--no-sandbox") || exists(c.Dir+"/ran") {
		t.Errorf("got %v", err)
	}
	if _, err := New(Options{Off: true}).Run(t.Context(), c); err != nil || !exists(c.Dir+"/ran") {
		t.Errorf("got %v", err)
	}
}

// A fault in the namespaces level must not pass as a machine without them.
func TestBoundaryIsTheStrongestThereIs(t *testing.T) {
	level, _ := New(Options{}).Level(t.Context())
	if strings.Contains(os.Getenv(machineVariable), "no-namespaces") {
		if level == Namespaces {
			t.Error("namespaces are still in use")
		}
	} else if exec.Command("unshare", "-rmpnf", "mount", "-t", "tmpfs", "none", "/dev").Run() == nil && level != Namespaces {
		t.Errorf("the level is %q on a machine with namespaces", level)
	}
}

func BenchmarkStart(b *testing.B) {
	b.Run("bare", func(b *testing.B) {
		for b.Loop() {
			must(b, exec.Command("bash", "-c", "true").Run())
		}
	})
	b.Run("sandbox", func(b *testing.B) {
		f := newFixture(b, true, nil)
		for b.Loop() {
			f.ok(f.thread, "true")
		}
	})
}
