// Package recorder joins a run's state to its log.
//
// It holds the run's one lock. Under it an event is appended to the log, applied
// to the state and shown to the watchers, so all three see one order. Syncing
// happens outside the lock, and before anyone is given an answer.
package recorder

import (
	"fmt"
	"sync"
	"time"

	"swarm/orchestrator/state"
	"swarm/protocol/event"
)

// Log stores events.
type Log interface {
	Append(event.Event)
	// Sync returns once all events so far are on disk, or says why one is not.
	Sync() error
}

// Recorder is an event.Sink for the events that belong to no thread.
type Recorder struct {
	Sink
	log Log

	mu       sync.Mutex
	run      *state.Run
	watchers []func(event.Event)
}

// New returns a recorder for a log that holds the earlier events.
func New(log Log, earlier []event.Event) *Recorder {
	r := &Recorder{log: log, run: state.New(earlier...)}
	r.Sink = r.Thread("")
	return r
}

// Watch calls f with each later event, one at a time, also once the disk has failed. f must not use the recorder.
func (r *Recorder) Watch(f func(event.Event)) {
	r.View(func(*state.Run) { r.watchers = append(r.watchers, f) })
}

// View calls f under the lock. What f keeps of the state, it must copy.
func (r *Recorder) View(f func(*state.Run)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	f(r.run)
}

// Read is View for one value.
func Read[T any](r *Recorder, f func(*state.Run) T) (value T) {
	r.View(func(run *state.Run) { value = f(run) })
	return value
}

// Emit records an event of a thread, or for "" of the run.
type Emit func(thread string, b event.Body)

// Update is View for a decision that must be logged before the state changes again.
func (r *Recorder) Update(f func(*state.Run, Emit)) {
	r.View(func(run *state.Run) { f(run, r.emit) })
}

func (r *Recorder) emit(thread string, b event.Body) {
	e := event.Event{Time: time.Now(), Thread: thread, Body: b}
	r.log.Append(e)
	kept := e
	// Only a later attempt needs a thread's output, which may be megabytes, and that reads it from the log.
	if finished, ok := b.(*event.ThreadFinished); ok {
		short := *finished
		short.Output, kept.Body = "", &short
	}
	r.run.Apply(kept)
	r.show(e)
}

// Announce shows the watchers an event that is no part of the run.
func (r *Recorder) Announce(b event.Body) {
	r.View(func(*state.Run) { r.show(event.Event{Time: time.Now(), Body: b}) })
}

func (r *Recorder) show(e event.Event) {
	for _, watch := range r.watchers {
		watch(e)
	}
}

// Sink is the event.Sink of one thread.
type Sink struct {
	recorder *Recorder
	thread   string
}

// Thread returns the sink for a thread's events.
func (r *Recorder) Thread(id string) Sink { return Sink{r, id} }

// Emit implements event.Sink.
func (s Sink) Emit(b event.Body) {
	s.recorder.Update(func(_ *state.Run, emit Emit) { emit(s.thread, b) })
}

// Sync implements event.Sink.
func (s Sink) Sync() error { return s.recorder.log.Sync() }

// Record emits an event, and returns once it is on disk.
func (s Sink) Record(b event.Body) error {
	s.Emit(b)
	return s.Sync()
}

// Notice tells the user one thing.
func (s Sink) Notice(format string, args ...any) {
	s.Emit(&event.Notice{Text: fmt.Sprintf(format, args...)})
}
