package orchestrator

import (
	"context"
	"errors"
	"slices"

	"swarm/orchestrator/internal/recorder"
	"swarm/orchestrator/internal/schedule"
	"swarm/orchestrator/state"
	"swarm/protocol"
	"swarm/protocol/event"
)

// ErrBatchEnded is the error of a call to a Batch whose run has ended, or is merging.
var ErrBatchEnded = errors.New("the run has ended")

// Batch drives a run that has no plan: a client asks for some threads, and then
// for one merge. Each call is logged, and a resume makes them again and merges.
type Batch struct {
	calls chan batchCall
	ended chan struct{}
	// discarded are the threads that an earlier attempt's client gave up.
	discarded []string
}

type batchCall struct {
	*event.BatchCall
	// id takes the thread's ID, or is closed if the call failed.
	id chan string
}

// NewBatch returns a batch for a Request.
func NewBatch() *Batch { return &Batch{calls: make(chan batchCall), ended: make(chan struct{})} }

func replayBatch(logged []*event.BatchCall) *Batch {
	b := &Batch{calls: make(chan batchCall, len(logged)+1), ended: make(chan struct{})}
	for _, call := range append(slices.Clip(logged), &event.BatchCall{}) {
		b.calls <- batchCall{BatchCall: call}
		b.discarded = append(b.discarded, call.Discard...)
	}
	return b
}

// Thread queues a thread, and returns its ID at once.
func (b *Batch) Thread(task protocol.Task) (string, error) {
	return b.call(&event.BatchCall{Task: &task})
}

// Merge has the named threads discarded, and the others merged once they have ended. It does not wait for that.
func (b *Batch) Merge(discard []string) error {
	_, err := b.call(&event.BatchCall{Discard: discard})
	return err
}

func (b *Batch) call(logged *event.BatchCall) (string, error) {
	call := batchCall{logged, make(chan string, 1)}
	select {
	case b.calls <- call:
		if id, ok := <-call.id; ok {
			return id, nil
		}
	case <-b.ended:
	}
	return "", ErrBatchEnded
}

func (b *Batch) drive(ctx context.Context, s *Session) state.Ending {
	defer close(b.ended)
	threads := map[string]*schedule.Handle{}
	for {
		var call batchCall
		select {
		case call = <-b.calls:
		case <-ctx.Done():
			return state.Ending{}
		}
		if call.id == nil { // it comes from the log
			call.id = make(chan string, 1)
		} else if err := s.recorder.Record(call.BatchCall); err != nil {
			close(call.id)
			return state.Ending{Err: err}
		}
		if call.Task == nil {
			call.id <- ""
			return mergeBatch(ctx, s, threads, call.Discard)
		}
		if from := threads[call.Task.From]; from != nil {
			from.Wait()
		}
		h := s.host.Thread(b.contextOf(ctx, s, len(threads)), *call.Task)
		if h.ID == "" {
			close(call.id)
			return state.Ending{}
		}
		threads[h.ID] = h
		call.id <- h.ID
	}
}

// contextOf returns the context of the nth thread, from 0. It has ended if the thread was given up unfinished, so that it cannot start again.
func (b *Batch) contextOf(ctx context.Context, s *Session, n int) context.Context {
	if !recorder.Read(s.recorder, func(run *state.Run) bool {
		return n < len(run.Threads) && slices.Contains(b.discarded, run.Threads[n].ID) && run.Saved(run.Threads[n]).Outcome == nil
	}) {
		return ctx
	}
	ended, end := context.WithCancel(ctx)
	end()
	return ended
}

func mergeBatch(ctx context.Context, s *Session, threads map[string]*schedule.Handle, discard []string) state.Ending {
	for _, id := range discard {
		// One that had finished before a resume is only being replayed.
		if recorder.Read(s.recorder, func(run *state.Run) bool { return run.Asked(id) != nil && run.Saved(run.Asked(id)).Outcome == nil }) {
			s.Cancel(id)
		}
	}
	for _, h := range threads {
		h.Wait()
	}
	err := s.host.Discard(discard)
	s.host.Queue.Merge(ctx, &protocol.MergeRequest{})()
	return state.Ending{Err: err}
}
