package sandbox

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"sync"
	"syscall"
	"time"

	"swarm/internal/sandbox/helper"
)

// pipeGrace bounds the wait for a command's pipes once its processes are gone.
const pipeGrace = 10 * time.Second

// Process is a started command.
type Process struct {
	ctx        context.Context
	helper     *exec.Cmd
	socket     *net.UnixConn
	release    func() error
	announcing sync.WaitGroup
	stderr     io.Writer

	ended  chan struct{}
	passed chan string // takes the limit that the command passed, or "", if it is held to any
}

// launch starts the helper and sends it spec. Of c it uses only the streams, the overlays and BeforeWrite.
func launch(ctx context.Context, spec *helper.Spec, c Command, release func() error) (*Process, error) {
	program, err := helperProgram()
	if err != nil {
		return nil, fmt.Errorf("finding swarm's own binary: %w", err)
	}
	const firstTree = 5 // after the streams and the two sockets
	trees, err := passMounts(spec, c.overlays, firstTree)
	for _, tree := range trees {
		defer tree.Close() //nolint:errcheck // only a handle
	}
	if err != nil {
		return nil, err
	}
	ours, theirs, err := socketPair()
	if err != nil {
		return nil, fmt.Errorf("starting the sandbox: %w", err)
	}
	defer theirs.Close() //nolint:errcheck // nothing was written

	cmd := exec.CommandContext(ctx, program)
	cmd.Args = []string{"sandbox-helper"}
	cmd.Env = []string{helper.Variable + "=1", "GOMAXPROCS=1"}
	cmd.Stdin, cmd.Stdout, cmd.Stderr = c.Stdin, piped(c.Stdout), piped(c.Stderr)
	cmd.ExtraFiles = append([]*os.File{theirs, nil}, trees...)
	var second *net.UnixConn // for the calls that seccomp holds
	serve := func() { announceWrites(second, c.BeforeWrite) }
	if spec.Announce || spec.Renames {
		if second, cmd.ExtraFiles[1], err = socketPair(); err != nil {
			return nil, errors.Join(fmt.Errorf("starting the sandbox: %w", err), ours.Close())
		}
		defer cmd.ExtraFiles[1].Close() //nolint:errcheck // nothing was written
	}
	if spec.Renames {
		if serve, err = serveRenames(second, c, spec); err != nil {
			return nil, errors.Join(fmt.Errorf("starting the sandbox: %w", err), ours.Close(), second.Close())
		}
	}
	// In a session of its own, the helper outlasts a signal to swarm's process group.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	cmd.WaitDelay = pipeGrace
	// Killing the helper would orphan the command. At the end of its input it
	// ends them all, as it does when swarm dies.
	cmd.Cancel = ours.CloseWrite
	if err := startHelper(cmd, spec); err != nil {
		return nil, errors.Join(fmt.Errorf("starting the sandbox: %w", err), ours.Close())
	}
	_ = theirs.Close()
	_, _ = ours.Write(spec.Encode()) // if the helper died, Wait says so
	p := &Process{ctx: ctx, helper: cmd, socket: ours, release: release, stderr: c.Stderr, ended: make(chan struct{})}
	if second != nil {
		p.announcing.Go(serve)
	}
	return p, nil
}

// holdTo ends the command if it passes a limit.
func (p *Process) holdTo(l limits) {
	p.passed = make(chan string, 1)
	go func() {
		limit := l.watch(p.helper.Process.Pid, p.ended)
		if p.passed <- limit; limit != "" {
			_ = p.socket.CloseWrite() // it may have ended by itself
		}
	}()
}

// Wait waits until all the command's processes have ended. It returns what
// [Sandbox.Run] does.
func (p *Process) Wait() (int, error) {
	data, _ := io.ReadAll(p.socket) // a reset is a missing report
	close(p.ended)
	err := p.helper.Wait()
	p.announcing.Wait()
	report, whole := helper.DecodeReport(data)
	limit := ""
	if p.passed != nil {
		limit = <-p.passed
	}
	if report.Filled != "" {
		limit = fmt.Sprintf("it filled %s, which is kept in memory. Write large files to $TMPDIR", report.Filled)
	}
	if limit != "" && p.stderr != nil {
		fmt.Fprintln(p.stderr, "\nswarm: the sandbox ended the command:", limit)
	}
	_ = p.socket.Close()
	released := p.release()

	switch {
	case p.ctx.Err() != nil:
		return -1, p.ctx.Err()
	case !whole:
		return -1, fmt.Errorf("the sandbox ended before its command did (%s)", p.helper.ProcessState)
	case report.Failure != "":
		return -1, fmt.Errorf("building the sandbox: %s", report.Failure)
	case err != nil && !errors.Is(err, exec.ErrWaitDelay):
		return -1, fmt.Errorf("passing on the command's output: %w", err)
	}
	return int(report.Code), released
}

// piped makes exec.Cmd use a pipe even for a file, so that a command never
// holds the user's terminal or a file outside the sandbox.
func piped(w io.Writer) io.Writer {
	if file, ok := w.(*os.File); ok {
		return struct{ io.Writer }{file}
	}
	return w
}

func socketPair() (ours *net.UnixConn, theirs *os.File, err error) {
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	fds, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM, 0)
	if err != nil {
		return nil, nil, err
	}
	syscall.CloseOnExec(fds[1])
	file, theirs := os.NewFile(uintptr(fds[0]), "sandbox"), os.NewFile(uintptr(fds[1]), "swarm")
	defer file.Close() //nolint:errcheck // nothing was written
	conn, err := net.FileConn(file)
	if err != nil {
		return nil, nil, errors.Join(err, theirs.Close())
	}
	return conn.(*net.UnixConn), theirs, nil
}
