package machine

import (
	"bytes"
	"errors"
	"runtime"
	"strconv"
	"sync"
	"sync/atomic"
	"time"
)

// Run is one execution of a program or a cell, with the goroutines that it starts.
type Run struct {
	machine    *Machine
	goroutines int // guarded by machine.mu
	stopped    atomic.Bool

	end  sync.Once
	done chan struct{}
	err  error
	late func(error)
}

// Start runs main on a new goroutine. If one of the run's goroutines fails
// after main has returned, late is called with the reason.
func (m *Machine) Start(main func(), late func(error)) *Run {
	r := &Run{machine: m, done: make(chan struct{}), late: late}
	m.mu.Lock()
	m.current = r
	m.mu.Unlock()
	go func() {
		if r.Guard(main) == nil {
			m.awaitPanics()
			r.finish(nil)
		}
	}()
	return r
}

// awaitPanics waits a moment for panics that are still unwinding: a deferred
// wg.Done lets main return before the panic behind it has been reported.
func (m *Machine) awaitPanics() {
	for waited := 0; m.unwinding.Load() > 0; waited++ {
		if waited == 1000 { // a library caught it, or a deferred call is blocked
			m.unwinding.Store(0)
		}
		time.Sleep(time.Millisecond)
	}
}

// Wait returns nil when main returns, or the reason as soon as the run fails.
func (r *Run) Wait() error {
	<-r.done
	return r.err
}

func (r *Run) finish(err error) (first bool) {
	r.end.Do(func() {
		r.err, first = err, true
		close(r.done)
	})
	return first
}

// Fail ends the run with err, and stops it.
func (r *Run) Fail(err error) {
	if !r.stopped.Swap(true) && !r.finish(err) {
		r.late(err)
	}
}

// Stop makes each of the run's goroutines end when it next prints, calls the
// host or starts a goroutine. Go has no way to end them sooner.
func (r *Run) Stop() { r.stopped.Store(true) }

// errPanicked is what [Run.Guard] returns for a function that did not return.
var errPanicked = errors.New("the goroutine panicked")

// Guard runs f as the whole of a goroutine's work. A panic fails the run, not the process.
func (r *Run) Guard(f func()) error {
	m, id := r.machine, goroutineID()
	m.mu.Lock()
	if m.owners == nil {
		m.owners = map[uint64]*Run{}
	}
	m.owners[id] = r
	r.goroutines++
	m.mu.Unlock()

	p := catch(f)

	m.mu.Lock()
	delete(m.owners, id)
	r.goroutines--
	m.mu.Unlock()
	if p == nil {
		return nil
	}
	r.Fail(p)
	m.settle(p)
	return errPanicked
}

// Guarded prepares f to be the whole work of a new goroutine in the caller's run.
func (m *Machine) Guarded(f func()) func() {
	run := m.Caller()
	return func() { _ = run.Guard(f) } // Guard has reported the failure
}

// Caller returns the run that the calling goroutine belongs to. If that run has
// been stopped, it unwinds the goroutine instead, running its deferred calls.
func (m *Machine) Caller() *Run {
	m.mu.Lock()
	run, alone := m.current, len(m.owners) == m.current.goroutines
	m.mu.Unlock()
	if !alone { // goroutines of earlier cells are still about
		id := goroutineID()
		m.mu.Lock()
		if owner := m.owners[id]; owner != nil {
			run = owner
		}
		m.mu.Unlock()
	}
	if run.stopped.Load() {
		panic(&Panic{Value: stopped{}})
	}
	return run
}

// Exit fails the calling goroutine's run with err, and does not return.
func (m *Machine) Exit(err error) {
	m.Caller().Fail(err)
	panic(&Panic{Value: stopped{}})
}

// goroutineID reads the number in the first line of a stack trace,
// "goroutine 7 [running]:", the only identity that Go gives a goroutine.
func goroutineID() uint64 {
	var trace [40]byte
	id, _ := strconv.ParseUint(string(bytes.Fields(trace[:runtime.Stack(trace[:], false)])[1]), 10, 64)
	return id
}
