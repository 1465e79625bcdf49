package runtime

import (
	"context"
	"errors"
	"fmt"
	"os"
	"sync"
	"time"

	"swarm/protocol"
)

// Options configures a plan's process.
type Options struct {
	// Context holds what swarm.Context returns, or is nil. It may hold any bytes.
	// The process maps it, so it must not change; the caller may close it after Start.
	Context *os.File
	Args    []string
	// Seed seeds math/rand.
	Seed uint64
	// CPULimit bounds the processor time of one program or cell. 0 means five minutes.
	CPULimit time.Duration
	// NoSandbox leaves out the seccomp filter, for a kernel that has none.
	NoSandbox bool
	// Handle is called on the one reading goroutine, in wire order, with each
	// protocol.Request and each *protocol.Output. It must not block, or call Close.
	// reply answers a request, and fills in the ID; it may be called later, from any goroutine.
	Handle func(m protocol.Message, reply func(protocol.Message))
	// Idle, if set, is called like Handle while the plan only waits.
	Idle func(protocol.Idle)
}

// Process is a running "swarm runtime".
type Process struct {
	conn *protocol.Conn
	stop context.CancelCauseFunc

	executing sync.Mutex
	finished  chan *protocol.ExecDone

	gone  chan struct{}
	death *Death // set before gone is closed
}

var errClosed = errors.New("the plan's process was closed")

// Start starts a plan's process, and announces every feature to it. The process
// is killed when ctx ends, and dies with this one.
func Start(ctx context.Context, o Options) (*Process, error) {
	ctx, stop := context.WithCancelCause(ctx)
	p := &Process{stop: stop, finished: make(chan *protocol.ExecDone, 1), gone: make(chan struct{})}
	if err := p.start(ctx, o); err != nil {
		stop(err)
		return nil, fmt.Errorf("starting the plan's process: %w", err)
	}
	return p, nil
}

func (p *Process) start(ctx context.Context, o Options) error {
	cmd, err := childCommand(ctx, o.NoSandbox)
	if err != nil {
		return err
	}
	cmd.SysProcAttr.Setpgid = true // Ctrl-C is the host's to handle
	hello := &protocol.Hello{Features: protocol.Features(), Args: o.Args, Seed: o.Seed, CPULimitMS: o.CPULimit.Milliseconds()}
	if o.Context != nil {
		cmd.ExtraFiles, hello.ContextFD = []*os.File{o.Context}, 3
	}
	stdin, err := cmd.StdinPipe()
	if err != nil {
		return err
	}
	stdout, err := cmd.StdoutPipe()
	if err != nil {
		return err
	}
	p.conn = protocol.NewConn(stdout, stdin)

	started := make(chan error)
	var reading sync.WaitGroup
	reading.Go(func() { p.read(o) })
	go func() {
		defer close(p.gone)
		p.death = supervise(cmd, started, reading.Wait)
		if cause := context.Cause(ctx); cause != nil {
			p.death = &Death{Cause: Stopped, Detail: cause.Error(), err: errors.Join(cause, ctx.Err())}
		} else if p.death == nil {
			p.death = &Death{Cause: Crash, Detail: "the plan's process exited by itself"}
		}
	}()
	if err := <-started; err != nil {
		return err
	}
	p.send(hello)
	return nil
}

// send ignores failure: then the process is dying, and Exec reports why.
func (p *Process) send(m protocol.Message) { _ = p.conn.Send(m) }

func (p *Process) read(o Options) {
	for {
		m, err := p.conn.Receive()
		if err != nil {
			return
		}
		switch m := m.(type) {
		case *protocol.ExecDone:
			select {
			case p.finished <- m:
			default: // one that nothing asked for
			}
		case *protocol.Idle:
			if o.Idle != nil {
				o.Idle(*m)
			}
		case *protocol.Output:
			o.Handle(m, func(protocol.Message) {})
		case protocol.Request:
			o.Handle(m, func(answer protocol.Message) {
				if response, ok := answer.(protocol.Response); ok {
					protocol.Address(response, m)
				}
				p.send(answer)
			})
		}
	}
}

// Exec runs a program or a cell, whose positions will carry name, and waits for it
// to end. What it prints goes to Options.Handle, all of it before Exec returns.
//
// A refusal, a panic or swarm.Fail is reported in the result, and the process
// lives on. The error is a *Death: the process is gone. If ctx ends, it is killed.
func (p *Process) Exec(ctx context.Context, name, code string) (*protocol.ExecDone, error) {
	return p.exec(ctx, &protocol.Exec{Name: name, Code: code})
}

// ExecEchoing is Exec, but a cell that ends with a bare expression prints its value.
func (p *Process) ExecEchoing(ctx context.Context, name, code string) (*protocol.ExecDone, error) {
	return p.exec(ctx, &protocol.Exec{Name: name, Code: code, Echo: true})
}

func (p *Process) exec(ctx context.Context, m *protocol.Exec) (*protocol.ExecDone, error) {
	p.executing.Lock()
	defer p.executing.Unlock()
	if ctx.Err() != nil {
		p.stop(context.Cause(ctx))
		<-p.gone
	}
	defer context.AfterFunc(ctx, func() { p.stop(context.Cause(ctx)) })()
	p.send(m)
	select {
	case done := <-p.finished:
		return done, nil
	case <-p.gone:
		return nil, p.death
	}
}

// ResetFinal forgets the final value, so that later cells start without one.
// If the process is gone, the next Exec says so.
func (p *Process) ResetFinal() { p.send(&protocol.ResetFinal{}) }

// Close kills the process and waits for it to be gone. Handle is not called afterwards.
func (p *Process) Close() error {
	p.stop(errClosed)
	<-p.gone
	return nil
}
