package orchestrator

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"swarm/internal/text"
	"swarm/orchestrator/internal/deliver"
	"swarm/orchestrator/internal/recorder"
	"swarm/orchestrator/internal/schedule"
	"swarm/orchestrator/state"
	"swarm/protocol"
	"swarm/protocol/event"
)

// A Revision is what the user has decided about some threads, on seeing their work.
type Revision struct {
	Reject []string
	// Redo has the feedback for each thread whose agent is to go on.
	Redo map[string]string
}

// Revise returns an attempt that logs the decision and builds the result anew. It runs no plan, and
// lands nothing. Only a Redo costs money. The run must not have landed, or must have been undone.
func (e *Engine) Revise(ctx context.Context, id string, r Revision, o Overrides) (_ *Session, err error) {
	s, run, err := e.reopen(ctx, id, o)
	if err != nil {
		return nil, err
	}
	defer s.closeOnError(&err)
	if len(r.Reject)+len(r.Redo) == 0 {
		return nil, errors.New("name a thread to reject or to redo")
	}
	if err := run.CheckRevision(r.Reject, r.Redo); err != nil {
		return nil, err
	}
	if s.engine.Repo == nil {
		return nil, fmt.Errorf("run %s has no result to change: %w", s.ID(), s.engine.NoRepo)
	}
	if landed, err := deliver.HasLanded(ctx, s.engine.Repo, run); err != nil {
		return nil, err
	} else if landed {
		return nil, fmt.Errorf("run %[1]s has landed. First take it back with: swarm undo %[1]s", s.ID())
	}
	if len(run.Landed) > 0 {
		s.settings.Notices = append(s.settings.Notices, "your branch no longer has the commits that this run landed. If you have kept a part of their changes, it stays there: a landing takes nothing out")
	}
	decided := &event.Revised{Reject: slices.Compact(slices.Sorted(slices.Values(r.Reject))), Redo: r.Redo}
	decided.Affects = run.Script.Affected(slices.AppendSeq(slices.Clone(r.Reject), maps.Keys(r.Redo)))
	if rest := run.Script.Together(r.Reject); len(rest) > 0 {
		s.settings.Notices = append(s.settings.Notices, fmt.Sprintf("the plan merged that together with %s, which stay if they pass without it", text.List(rest, state.Names)))
	}
	s.meta.Revision, s.merges, s.driver = true, true, rebuild{decided, run.Script}.drive
	if err := s.joinCluster(ctx); err != nil {
		return nil, err
	}
	return s, s.startRunner(ctx)
}

// rebuild is the driver of a revision. It makes the calls that the plan made, in their order.
type rebuild struct {
	decided *event.Revised
	script  *state.Script
}

func (r rebuild) drive(ctx context.Context, s *Session) state.Ending {
	if _, err := s.origin.Head(); err != nil {
		return state.Ending{Err: err}
	}
	if err := s.recorder.Record(r.decided); err != nil {
		return state.Ending{Err: err}
	}
	if later := r.decided.Affects; len(later) > 0 {
		s.recorder.Notice("%s started from that work. An agent's edits are kept if they still merge and pass, and a command runs again", text.List(later, state.Names))
	}
	s.host.Order.Drop()
	threads, merges := map[string]*schedule.Handle{}, 0
	await := func(ids ...string) {
		for _, id := range ids {
			if h := threads[id]; h != nil {
				h.Wait()
			}
		}
	}
	for _, call := range r.script.Calls {
		if ctx.Err() != nil {
			return state.Ending{}
		}
		switch b := call.Body.(type) {
		case *event.ThreadQueued:
			await(b.Task.From, b.Retries)
			threads[call.Thread] = s.host.Again(ctx, b)
		case *event.ThreadDiscarded:
			await(call.Thread)
			if err := s.host.Discard([]string{call.Thread}); err != nil {
				return state.Ending{Err: err}
			}
		case *event.MergeFinished:
			await(b.Merged...)
			for _, rejection := range b.Rejected {
				await(rejection.ID)
			}
			s.host.Queue.Again(ctx, b)
			merges = max(merges, b.Request)
		}
	}
	await(slices.Collect(maps.Keys(threads))...)
	if late := recorder.Read(s.recorder, r.late); len(late) > 0 && ctx.Err() == nil {
		s.host.Queue.Again(ctx, &event.MergeFinished{Request: merges + 1, Merged: late})
	}
	return state.Ending{Answer: r.script.Answer, Shortfall: r.script.Shortfall}
}

// late returns the threads that have work only now, so that none of the plan's merges took them.
func (r rebuild) late(run *state.Run) (ids []string) {
	for _, t := range run.Unresolved() {
		if t.Done() && t.Rejection == nil && !r.script.HadWork[t.ID] {
			ids = append(ids, t.ID)
		}
	}
	return ids
}

// endSample merges and tests what a sample has made. Its plan was stopped, and that is no error.
func (s *Session) endSample(ctx context.Context, end *state.Ending) {
	if s.meta.Revision || ctx.Err() != nil || len(recorder.Read(s.recorder, (*state.Run).Held)) == 0 {
		return
	}
	if errors.Is(end.Err, context.Canceled) {
		end.Err = nil
	}
	s.host.Order.Drop()
	s.host.Queue.Merge(ctx, &protocol.MergeRequest{})()
}
