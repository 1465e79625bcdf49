package runtime

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	goruntime "runtime"
	"slices"
	"syscall"

	"swarm/protocol"
	"swarm/runtime/confine"
)

// childArgs mark a plan's process. noSandboxArg may follow them.
var childArgs = []string{"runtime", "--confined"}

const noSandboxArg = "--no-sandbox"

// A plan's process takes over here, and not in main. Go has then initialized this package's imports but
// not yet the providers' and forges' libraries, which would cost more than a small plan does.
func init() {
	if args := os.Args[1:]; slices.Equal(args, childArgs) || slices.Equal(args, append(childArgs, noSandboxArg)) {
		serveConfined(len(args) > len(childArgs))
		os.Exit(0)
	}
}

// childCommand returns the command for a plan's process: this binary, with an
// empty environment. It is killed when ctx ends, or when this process dies.
func childCommand(ctx context.Context, noSandbox bool) (*exec.Cmd, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, fmt.Errorf("finding swarm's own binary: %w", err)
	}
	cmd := exec.CommandContext(ctx, self, childArgs...)
	if noSandbox {
		cmd.Args = append(cmd.Args, noSandboxArg)
	}
	cmd.Env, cmd.Dir, cmd.SysProcAttr = []string{}, "/", &syscall.SysProcAttr{}
	confine.DieWithParent(cmd.SysProcAttr)
	return cmd, nil
}

// supervise starts cmd and sends the outcome of that on started. Then it waits for
// the process to be gone, calling drain first, and returns why: nil for exit status 0.
func supervise(cmd *exec.Cmd, started chan<- error, drain func()) *Death {
	goruntime.LockOSThread() // the child dies with the thread that started it
	defer goruntime.UnlockOSThread()
	stderr, err := cmd.StderrPipe()
	if err == nil {
		err = cmd.Start()
	}
	if started <- err; err != nil {
		return &Death{Cause: Crash, Detail: fmt.Sprint("starting the plan's process: ", err)}
	}

	pulses, silent := make(chan struct{}, 1), make(chan bool, 1)
	go func() {
		stopped := awaitSilence(pulses)
		if silent <- stopped; stopped {
			_ = cmd.Process.Kill() // it may have exited already
		}
	}()
	death := watchStderr(stderr, pulses)
	if <-silent {
		death = flooded()
	}
	if death != nil {
		_ = cmd.Process.Kill() // it may have exited already
	}
	drain()
	err = cmd.Wait()
	if death != nil || err == nil {
		return death
	}
	if exit, ok := errors.AsType[*exec.ExitError](err); ok && exit.Sys().(syscall.WaitStatus).Signal() == syscall.SIGKILL {
		return &Death{Cause: Crash, Detail: "the plan's process was killed, by someone or by the system for want of memory"}
	}
	return &Death{Cause: Crash, Detail: fmt.Sprint("the plan's process ended: ", err)}
}

// Serve is "swarm runtime": it speaks the protocol on this process's stdin and
// stdout, and returns nil after a shutdown or the end of its input.
//
// It starts a plan's process in its place, as [Start] does, so that any host
// gets the same isolation, and a short *Death in place of Go's stacks.
func Serve(ctx context.Context, noSandbox bool) error {
	cmd, err := childCommand(ctx, noSandbox)
	if err != nil {
		return err
	}
	cmd.Stdin, cmd.Stdout = os.Stdin, os.Stdout
	if death := supervise(cmd, make(chan error, 1), func() {}); death != nil {
		// A host that reads only stdout must still learn why.
		done := &protocol.ExecDone{Stderr: death.Error() + "\n", Failure: protocol.Died, Error: death.Error()}
		_ = protocol.NewConn(nil, os.Stdout).Send(done) // the host may be gone too
		return death
	}
	return nil
}
