package schedule

import (
	"cmp"
	"context"
	"errors"

	"swarm/internal/budget"
	"swarm/orchestrator/state"
	"swarm/protocol"
	"swarm/protocol/event"
)

// Query is a question of any kind, for the run's sub-model.
type Query struct {
	Digest       string
	Instruction  string
	ContextBytes int
	// Loop names the child loop that asks. Its queries are outside the Order, since a resume skips a child that finished.
	Loop string
	// Slots, if set, stand in for those of --llm-jobs.
	Slots *Slots
	Ask   func(ctx context.Context, key string) (string, error)
}

// Query starts a query, and returns the function that waits for its answer.
func (s *Scheduler) Query(ctx context.Context, q Query) func() *protocol.LLMResult {
	var n int
	var saved *event.QueryFinished
	s.Recorder.View(func(run *state.Run) {
		n = s.keys.take(q.Digest)
		saved = run.Recall(Key(q.Digest, n))
	})
	key := Key(q.Digest, n)
	answered := state.Step{Kind: state.QueryAnswered, Key: key}
	answer := func(f *event.QueryFinished) *protocol.LLMResult {
		if f.Error != "" && ctx.Err() == nil {
			s.Recorder.View(func(*state.Run) { s.keys.free(q.Digest, n) })
		}
		return &protocol.LLMResult{Answer: protocol.Answer{Error: f.Error}, Result: f.Answer}
	}
	if saved != nil {
		return Go(s, func() *protocol.LLMResult {
			if q.Loop == "" { // the first release logged a child's queries like any other
				s.Order.Await(ctx, answered)
			}
			defer s.Order.Take(answered)
			s.Recorder.Emit(&event.QueryReplayed{Key: key, Error: saved.Error, Loop: q.Loop})
			return answer(saved)
		})
	}

	done := func() {}
	if q.Loop == "" {
		done = s.Order.running(answered)
	}
	ticket := cmp.Or(q.Slots, s.querySlots).Ticket()
	return Go(s, func() *protocol.LLMResult {
		defer done()
		return answer(s.ask(ctx, key, q, ticket))
	})
}

// ask puts a query to its model. One that never starts is not logged: the run is over a cap, or ending.
func (s *Scheduler) ask(ctx context.Context, key string, q Query, ticket *Ticket) *event.QueryFinished {
	finished, started := &event.QueryFinished{Key: key, Loop: q.Loop}, false
	err := s.withModel(ctx, s.Settings.SubModel, ticket, func() (err error) {
		started = true
		s.Recorder.Emit(&event.QueryStarted{Key: key, Model: s.Settings.SubModel, Instruction: q.Instruction, ContextBytes: q.ContextBytes})
		finished.Answer, err = q.Ask(ctx, key)
		return err
	})
	if err != nil {
		finished.Error, finished.Cancelled = err.Error(), ctx.Err() != nil
	}
	if errors.As(err, new(*budget.ExceededError)) {
		s.cappedQueries.Add(1)
	}
	if !started {
		return finished
	}
	if err := s.Recorder.Record(finished); err != nil {
		return &event.QueryFinished{Error: err.Error()}
	}
	return finished
}

// CappedQueries counts the queries that a cap has left without an answer.
func (s *Scheduler) CappedQueries() int { return int(s.cappedQueries.Load()) }

// WithModel makes one call to a model, in one of the slots of --llm-jobs.
func (s *Scheduler) WithModel(ctx context.Context, model string, call func() error) error {
	return s.withModel(ctx, model, s.querySlots.Ticket(), call)
}

func (s *Scheduler) withModel(ctx context.Context, model string, ticket *Ticket, call func() error) error {
	defer ticket.Release()
	if err := ticket.Wait(ctx); err != nil {
		return err
	}
	if err := s.CheckModel(model); err != nil {
		s.Abort(err)
		return err
	}
	if err := cmp.Or(s.Ready(ctx), s.Stopped()); err != nil {
		return err
	}
	return call()
}
