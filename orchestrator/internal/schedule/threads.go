package schedule

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"swarm/internal/thread"
	"swarm/orchestrator/internal/recorder"
	"swarm/orchestrator/state"
	"swarm/protocol"
	"swarm/protocol/event"
)

const defaultTimeout = 30 * time.Minute

// Handle is a thread that has been asked for.
type Handle struct {
	ID string
	// Wait returns the thread's outcome, as a plan sees it.
	Wait func() *protocol.ThreadResult
}

// request is a thread as it was when it was queued.
type request struct {
	state.Thread
	saved state.Saved
	// isNew is set if no earlier attempt asked for it.
	isNew bool
	// failedBase is the base of the first of the failed threads that it goes on from, or "".
	failedBase string
	// settled is nil unless the thread is subject to a sample. See sampler.expect.
	settled func()
	ticket  *Ticket
}

// Thread queues a thread. It is cancelled when ctx ends.
func (s *Scheduler) Thread(ctx context.Context, task protocol.Task) *Handle {
	queued := &event.ThreadQueued{Task: s.withDefaults(task)}
	if queued.Task.UsesWorktree() || s.Repo != nil {
		if _, err := s.Branches.Head(); err != nil {
			return &Handle{Wait: func() *protocol.ThreadResult { return &protocol.ThreadResult{Answer: protocol.AnswerOf(err)} }}
		}
	}
	// The key is of the task as it was given, so that changing a default such as --model runs nothing again.
	return s.start(ctx, queued, task.Key())
}

// Again queues a thread as an earlier attempt's plan did, but on the result as it is now.
func (s *Scheduler) Again(ctx context.Context, before *event.ThreadQueued) *Handle {
	digest, _, _ := strings.Cut(before.Key, "-")
	return s.start(ctx, &event.ThreadQueued{Task: before.Task}, digest)
}

// Repair starts a thread that mends the rejection of another, and returns the function that waits for it.
// digest stands for its task in its key.
func (s *Scheduler) Repair(ctx context.Context, repair *event.ThreadQueued, digest string) func() state.Thread {
	repair.Task = s.withDefaults(repair.Task)
	h := s.start(ctx, repair, digest)
	return func() state.Thread {
		h.Wait()
		return s.thread(h.ID)
	}
}

func (s *Scheduler) thread(id string) state.Thread {
	return recorder.Read(s.Recorder, func(run *state.Run) state.Thread { return *run.Thread(id) })
}

func (s *Scheduler) withDefaults(t protocol.Task) protocol.Task {
	if t.Command == "" {
		t.Agent = cmp.Or(t.Agent, s.Settings.Agent)
		// An outside agent has a model of its own, and names models its own way.
		if t.Agent == thread.Builtin || t.Agent == thread.DirectLLM {
			t.Model = cmp.Or(t.Model, s.Settings.ThreadModel)
		}
	}
	t.TimeoutMS = cmp.Or(t.TimeoutMS, defaultTimeout.Milliseconds())
	return t
}

func (s *Scheduler) start(ctx context.Context, queued *event.ThreadQueued, digest string) *Handle {
	ctx, cancel := context.WithCancel(ctx)
	r := &request{}
	s.Recorder.Update(func(run *state.Run, emit recorder.Emit) {
		queued.Key = Key(digest, s.keys.take(digest))
		id, known := run.IDFor(queued.Key)
		if known {
			queued.Branch = run.Thread(id).Branch
		} else {
			queued.Branch = s.Branches.ThreadBranch(id, cmp.Or(state.TitleOf(queued.Task), id))
		}
		if from := run.From(queued.Task); from != nil {
			queued.Base = from.Commit
		} else if queued.Base == "" && s.Repo != nil {
			queued.Base = run.Head()
		}
		// The same task after a failure is the plan trying again, so that one has not failed for good.
		if failed := run.LastFailed(digest); failed != nil {
			queued.Retries = failed.ID
		}
		s.cancels.Store(id, cancel)
		emit(id, queued)
		t := run.Thread(id)
		*r = request{Thread: *t, saved: run.Saved(t), isNew: !known, ticket: s.threadSlots.Ticket()}
		for t = t.From; t != nil && !t.Done(); t = t.From {
			r.failedBase = t.Base
		}
	})
	s.Order.Take(state.Step{Kind: state.ThreadAsked, Key: r.Key})
	if r.ByAgent() && r.Repairs == nil {
		r.settled = s.sample.expect()
	}
	done := func() {}
	if r.Repairs == nil && !r.mayReplay() {
		done = s.Order.running(r.answered())
	}
	return &Handle{ID: r.ID, Wait: Go(s, func() *protocol.ThreadResult {
		defer done()
		defer s.Cancel(r.ID)
		return s.result(r.ID, s.finish(ctx, r))
	})}
}

func (r *request) answered() state.Step { return state.Step{Kind: state.ThreadAnswered, Key: r.Key} }

// Cancel ends one thread, at once if it is still queued. What it has done so far stays on its branch.
func (s *Scheduler) Cancel(id string) {
	if cancel, ok := s.cancels.LoadAndDelete(id); ok {
		cancel.(context.CancelFunc)()
	}
}

// finish brings a thread to an end, and logs that.
func (s *Scheduler) finish(ctx context.Context, r *request) *event.ThreadFinished {
	finished, err := s.outcome(ctx, r)
	if r.ticket.Release(); r.settled != nil {
		r.settled()
	}
	if finished = cmp.Or(finished, &event.ThreadFinished{}); finished.Replayed {
		s.Order.Await(ctx, r.answered())
	}
	defer s.Order.Take(r.answered())
	finished.Base, finished.Commit = r.Base, cmp.Or(finished.Commit, r.Base)
	if err != nil {
		finished.Status = event.ThreadCancelled
	}
	// What a thread has left is described and logged whatever else is ending.
	if err = errors.Join(err, s.guard(context.WithoutCancel(ctx), r, finished), s.describe(context.WithoutCancel(ctx), r, finished)); err != nil {
		finished.Status, finished.Error = event.ThreadCancelled, "cancelled"
		switch cause := context.Cause(ctx); {
		case cause == nil:
			s.Abort(err) // it is the run's error, and is reported once
		case !errors.Is(err, ctx.Err()) && err.Error() != cause.Error():
			finished.Error = err.Error()
		}
	}
	if err := s.Recorder.Thread(r.ID).Record(finished); err != nil {
		return &event.ThreadFinished{Status: event.ThreadFailed, FilesChanged: finished.FilesChanged, Error: err.Error()}
	}
	return finished
}

// outcome takes a thread's outcome from the log if it can, and runs the thread if it may.
func (s *Scheduler) outcome(ctx context.Context, r *request) (*event.ThreadFinished, error) {
	if s.sample.stopped.Load() { // the plan has asked for it as it was stopped
		return &event.ThreadFinished{Status: event.ThreadHeld}, nil
	}
	if err := r.Invalid(); err != nil {
		return &event.ThreadFinished{Status: event.ThreadFailed, Error: err.Error()}, nil
	}
	if err := r.ticket.Wait(ctx); err != nil {
		return nil, err
	}
	if finished, err := s.replay(ctx, r); finished != nil || err != nil {
		return finished, err
	}
	s.Order.Take(r.answered()) // nothing waits for a thread that has to run
	if s.Meta.DryRun {
		return &event.ThreadFinished{Status: event.ThreadPlanned}, nil
	}
	if err := s.admit(r.Number); err != nil {
		return &event.ThreadFinished{Status: event.ThreadBudget, Error: err.Error()}, nil
	}
	if chosen, err := s.inSample(ctx, r); !chosen || err != nil {
		return &event.ThreadFinished{Status: event.ThreadHeld}, err
	}
	if r.ByAgent() && recorder.Read(s.Recorder, func(run *state.Run) bool { return run.PaysNothing }) {
		return &event.ThreadFinished{Status: event.ThreadCancelled, Error: "its work no longer fits its base, and a reject pays for no agent; swarm resume does"}, nil
	}
	if r.ByAgent() {
		if err := s.Ready(ctx); err != nil {
			return nil, err
		}
	}
	if err := s.warnOfPayingAgain(ctx, r); err != nil {
		return nil, err
	}
	if r.saved.Redo != nil {
		return s.redo(ctx, r)
	}
	if goesOn, err := s.goesOnAtOldBase(ctx, r); err != nil {
		return nil, err
	} else if goesOn {
		return s.runAt(ctx, r, state.Redo{Base: r.saved.Base, Commit: r.saved.Base})
	}
	return s.run(ctx, r)
}

func (s *Scheduler) run(ctx context.Context, r *request) (*event.ThreadFinished, error) {
	job := thread.Job{ID: r.ID, Key: r.Key, Task: r.Task, Base: r.Base, Since: r.since(), Branch: r.Branch, Message: commitMessage(s.Meta.Run, &r.Thread)}
	job.Around, job.Feedback = s.surroundings(ctx, r), r.Feedback
	if err := s.resumeAgent(ctx, r, &job); err != nil {
		return nil, err
	}
	// A resume takes up paid steps only on the base that they had, which may be on no branch yet.
	if r.ByAgent() && s.Repo != nil {
		if err := s.Repo.Objects.Sync(); err != nil {
			return nil, err
		}
	}
	host, began := s.Host(r.ID), time.Now()
	started := event.ThreadStarted{Base: r.Base, Fresh: !r.isNew && job.Earlier == nil}
	if _, queued := s.Runner.(thread.Remote); !queued {
		host.Events.Emit(new(started))
	}
	host.Start = func(worker string) error {
		if err := s.Budget.Err(); err != nil {
			return err
		}
		started.Worker, began = worker, time.Now()
		host.Events.Emit(new(started))
		return nil
	}
	out, err := s.Runner.Run(ctx, job, host)
	return &event.ThreadFinished{
		Status: out.Status, Commit: out.Commit, Output: out.Output, Truncated: out.Truncated,
		Error: out.Error, BlockedOn: out.BlockedOn, DurationMS: time.Since(began).Milliseconds(),
	}, err
}

func (s *Scheduler) result(id string, finished *event.ThreadFinished) *protocol.ThreadResult {
	t := s.thread(id)
	f := cmp.Or(t.Answer, finished)
	status := f.Status
	switch status {
	case event.ThreadPlanned:
		status = event.ThreadDone
	case event.ThreadHeld:
		status = event.ThreadCancelled
	}
	return &protocol.ThreadResult{
		Answer: protocol.Answer{Error: f.Error}, Result: f.Summary, Success: status == event.ThreadDone,
		FilesChanged: f.FilesChanged, DurationMS: f.DurationMS,
		Thread: id, Status: string(status), Output: f.Output, Truncated: f.Truncated, Branch: t.Report().Branch, CostUSD: t.Usage.CostUSD,
	}
}

// Discard takes threads out of the run's result for good. An unknown ID makes the run partial.
func (s *Scheduler) Discard(ids []string) (err error) {
	s.Recorder.Update(func(run *state.Run, emit recorder.Emit) {
		for _, id := range ids {
			switch t := run.Asked(id); {
			case t == nil:
				mistake := fmt.Errorf("Discard: there is no thread %q", id)
				emit("", &event.Mistake{Text: mistake.Error()})
				err = errors.Join(err, mistake)
			case !t.Merged && !t.Discarded:
				emit(id, &event.ThreadDiscarded{})
			}
		}
	})
	return err
}
