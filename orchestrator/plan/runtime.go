package plan

import (
	"context"
	"errors"
	"maps"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"swarm/protocol"
	"swarm/protocol/event"
	"swarm/runtime"
)

// Once the budget has stopped, the plan may go on to merge what is done. One
// that keeps retrying instead is ended after this long, or this many calls.
const (
	stallTime  = 10 * time.Second
	stallCalls = 20_000
)

var errStalled = errors.New("the plan did not end after the budget ran out")

// RuntimeOptions say what a runtime's code reads, prints to and calls.
type RuntimeOptions struct {
	// Input is what swarm.Context returns, and may be nil.
	Input *os.File
	Print func(*event.Output)
	// Accept is Host.Accept, or something in front of that. It returns nil for a call that gets no answer.
	Accept func(context.Context, protocol.Request) Wait
	// Child is set for a child loop's runtime, whose calls are outside a resume's order.
	Child bool
}

// Runtime is one runtime process and the calls that it has made.
type Runtime struct {
	RuntimeOptions
	host    *Host
	process *runtime.Process
	dead    atomic.Bool

	ctx    context.Context // of its calls
	cancel context.CancelCauseFunc
	work   errgroup.Group
	late   int // calls since the budget stopped

	mu   sync.Mutex
	open map[chan struct{}]bool // each is closed when its call has an answer
	// endBatch is set while the rest of a Threads call is on its way.
	endBatch func()
}

// Start starts a runtime. Call Close.
func (h *Host) Start(ctx context.Context, o RuntimeOptions) (_ *Runtime, err error) {
	r := &Runtime{RuntimeOptions: o, host: h, open: map[chan struct{}]bool{}}
	r.ctx, r.cancel = context.WithCancelCause(ctx)
	r.process, err = runtime.Start(r.ctx, runtime.Options{
		Context: o.Input, Args: h.Meta.Args, Seed: uint64(h.Meta.Seed), CPULimit: h.Settings.PlanCPU.Duration,
		NoSandbox: h.Settings.NoSandbox, Handle: r.handle, Idle: r.idle,
	})
	if err != nil {
		r.cancel(err)
		return nil, err
	}
	r.work.Go(r.watch)
	return r, nil
}

// Exec runs a program or a cell, which starts with no final value. After an
// error the process is gone, and its calls go on. If ctx ends, it is killed.
// With echo, a cell that ends with a bare expression prints its value.
func (r *Runtime) Exec(ctx context.Context, name, code string, echo bool) (*protocol.ExecDone, error) {
	exec := r.process.Exec
	if echo {
		exec = r.process.ExecEchoing
	}
	done, err := exec(ctx, name, code)
	r.inBatch(false) // it may have died in the middle of one
	r.process.ResetFinal()
	r.dead.Store(err != nil)
	return done, err
}

// Stalled returns the cap that has been met, if the runtime was ended for going on after that.
func (r *Runtime) Stalled() error {
	if errors.Is(context.Cause(r.ctx), errStalled) {
		return r.host.Stopped()
	}
	return nil
}

// AwaitCalls returns once the calls so far have ended.
func (r *Runtime) AwaitCalls() {
	for _, answered := range r.openCalls() {
		<-answered
	}
}

// Close ends the runtime, and the calls that it did not wait for. Their threads commit what they have.
func (r *Runtime) Close() {
	_ = r.process.Close() // it only waits for the process to be gone
	r.cancel(nil)
	_ = r.work.Wait() // each returns nil
}

func (r *Runtime) openCalls() []chan struct{} {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Collect(maps.Keys(r.open))
}

// handle takes the runtime's messages, one at a time and in order.
func (r *Runtime) handle(m protocol.Message, reply func(protocol.Message)) {
	if out, ok := m.(*protocol.Output); ok {
		r.Print(&event.Output{Stream: out.Stream, Text: out.Text})
		return
	}
	if r.host.Stopped() != nil {
		if r.late++; r.late > stallCalls {
			r.cancel(errStalled)
		}
	}
	if thread, ok := m.(*protocol.ThreadRequest); ok && thread.More {
		r.inBatch(true)
	} else if ok {
		defer r.inBatch(false)
	}
	// The call counts as open first, since accepting it may end the cell that made it.
	answered := make(chan struct{})
	r.mu.Lock()
	r.open[answered] = true
	r.mu.Unlock()
	wait := r.Accept(r.ctx, m.(protocol.Request))
	r.work.Go(func() error {
		var answer protocol.Response
		if wait != nil {
			answer = wait()
		}
		r.mu.Lock()
		delete(r.open, answered)
		r.mu.Unlock()
		close(answered)
		// A plan that is being ended must not act on the failures that this causes.
		if answer != nil && r.ctx.Err() == nil {
			reply(answer)
		}
		return nil
	})
}

// inBatch tells the scheduler whether more threads are about to be asked for.
func (r *Runtime) inBatch(more bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if more && r.endBatch == nil {
		r.endBatch = r.host.BeginBatch()
	} else if !more && r.endBatch != nil {
		r.endBatch()
		r.endBatch = nil
	}
}

func (r *Runtime) idle(idle protocol.Idle) {
	if !r.Child {
		r.host.Order.Idle(idle)
	}
}

// watch ends a runtime that has stalled, and speaks for one that has died.
func (r *Runtime) watch() error {
	const interval = 250 * time.Millisecond
	tick := time.NewTicker(interval)
	defer tick.Stop()
	for idle := time.Duration(0); idle < stallTime; {
		select {
		case <-r.ctx.Done():
			return nil
		case <-tick.C:
		}
		open := len(r.openCalls())
		if r.dead.Load() {
			r.idle(protocol.Idle{Open: open})
		}
		if r.host.Stopped() != nil && open == 0 {
			idle += interval
		}
	}
	r.cancel(errStalled)
	return nil
}
