package schedule

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"swarm/internal/policy"
	"swarm/internal/text"
	"swarm/internal/thread"
	"swarm/orchestrator/internal/recorder"
	"swarm/orchestrator/state"
	"swarm/protocol/event"
	"swarm/worktree"
)

func (r *request) mayReplay() bool {
	return r.saved.Blocked != nil || r.saved.Outcome != nil && !r.saved.RepairFailed
}

// replay returns the outcome of an earlier attempt, moved onto the thread's
// base, or nil if the thread has to run.
func (s *Scheduler) replay(ctx context.Context, r *request) (*event.ThreadFinished, error) {
	if s.stillBlocked(r) {
		again := *r.saved.Blocked
		again.Replayed = true
		return &again, nil
	}
	if r.saved.Outcome == nil || r.saved.RepairFailed {
		return nil, nil
	}
	again := *r.saved.Outcome
	again.Replayed = true
	if !r.Task.UsesWorktree() {
		again.Commit = r.Base
		return &again, nil
	}
	was := again.Commit
	if fits, err := s.fit(ctx, r, &again); !fits || err != nil {
		return nil, err
	}
	// A branch that is gone, or as it was left, follows. One that the user has worked on is theirs.
	var err error
	switch tip := s.Branches.Tip(r.Branch); {
	case again.Commit == r.Base || tip == again.Commit || r.saved.AsItIs && (tip != "" || !r.TurnedDown):
	case tip == "" || tip == was:
		err = s.Repo.Refs.SetBranch(ctx, r.Branch, again.Commit)
	case r.Repairs == nil:
		s.Recorder.Notice("%s has commits that %s did not make. They stay there, and are no part of the run: merge them yourself", r.Branch, r.ID)
	}
	return &again, err
}

// fit moves an outcome onto the thread's base, or else gives the thread the outcome's. It reports whether either holds.
func (s *Scheduler) fit(ctx context.Context, r *request, f *event.ThreadFinished) (fits bool, err error) {
	has, err := s.Repo.Objects.Has(ctx, f.Commit)
	switch {
	case err != nil:
		return false, err
	case r.saved.AsItIs && has:
		r.Base = f.Base
	case r.saved.AsItIs:
		f.Commit = r.Base
	case r.saved.Keep && has:
		return s.keep(ctx, r, f)
	default:
		f.Commit, err = s.Repo.Carry(ctx, f.Commit, f.Base, r.Base, r.ByAgent())
		f.Detached = false
	}
	return f.Commit != "", err
}

// keep moves work onto the thread's base as git would. Work that conflicts there is detached: it gets a copy of its own
// base with no history, so that a merge meets the same conflict, and brings in nothing that the user has taken out.
func (s *Scheduler) keep(ctx context.Context, r *request, f *event.ThreadFinished) (fits bool, err error) {
	moved, err := s.Repo.Merger.Transplant(ctx, f.Commit, f.Base, r.Base)
	if !errors.As(err, new(*worktree.Conflict)) {
		if f.Commit, f.Detached = moved, false; moved == r.Base {
			f.FilesChanged = nil
		}
		return err == nil, err
	}
	if r.From != nil { // it would lack the work that it now goes on from
		return false, nil
	}
	if !f.Detached {
		root, err := s.Repo.Objects.Commit(ctx, f.Base, nil, "What "+r.ID+" started from")
		if err != nil {
			return false, err
		}
		if f.Commit, err = s.Repo.Objects.Commit(ctx, f.Commit, []string{root}, commitMessage(s.Meta.Run, &r.Thread)); err != nil {
			return false, err
		}
		f.Base, f.Detached = root, true
	}
	r.Base = f.Base
	return true, nil
}

// redo has an agent answer its feedback on the files as it left them, and then moves its work to the thread's base.
func (s *Scheduler) redo(ctx context.Context, r *request) (*event.ThreadFinished, error) {
	if has, err := s.Repo.Objects.Has(ctx, r.saved.Redo.Commit); !has || err != nil {
		return nil, cmp.Or(err, fmt.Errorf("the work of %s is no longer in this repository, so it cannot be redone. Reject it", r.ID))
	}
	return s.runAt(ctx, r, *r.saved.Redo)
}

// goesOnAtOldBase reports whether an agent was cut short, and the user has since changed what it started from.
func (s *Scheduler) goesOnAtOldBase(ctx context.Context, r *request) (bool, error) {
	if !r.saved.Keep || r.saved.Outcome != nil || r.saved.Base == "" || r.saved.Base == r.Base || r.Repairs != nil || r.From != nil || !r.Writes() {
		return false, nil
	}
	return s.Repo.Objects.Has(ctx, r.saved.Base)
}

// runAt runs a thread on an earlier base, and then moves its work to its own.
func (s *Scheduler) runAt(ctx context.Context, r *request, at state.Redo) (*event.ThreadFinished, error) {
	base := r.Base
	r.Base = at.Base
	f, err := s.run(ctx, r)
	if err != nil {
		return f, err
	}
	f.Base, f.Commit, f.Detached = r.Base, cmp.Or(f.Commit, at.Commit), at.Detached
	if base == r.Base || f.Status != event.ThreadDone && f.Status != event.ThreadFailed && f.Status != event.ThreadTimeout {
		return f, nil // a resume goes on from here
	}
	ctx, r.Base = context.WithoutCancel(ctx), base
	fits, err := s.keep(ctx, r, f)
	if !fits {
		r.Base, f.Status, f.Error = f.Base, event.ThreadFailed, "its work conflicts with that of the thread which it goes on from"
	}
	return f, errors.Join(err, s.Repo.Refs.SetBranch(ctx, r.Branch, f.Commit))
}

// stillBlocked reports whether an outside agent would only be blocked again. It
// cannot go on from its last step, so finding that out would cost a whole thread.
func (s *Scheduler) stillBlocked(r *request) bool {
	was, then := r.saved.Blocked, r.saved.BlockedIn
	if was == nil || r.Task.Agent == thread.Builtin || s.Asker != nil {
		return false
	}
	// Whether an agent may run at all is found out for nothing.
	return was.Base == r.Base && was.BlockedOn.Grant != string(policy.Agent(r.Task.Agent)) &&
		slices.Equal(then.Flags, s.Meta.Flags) && slices.Equal(then.Grants, s.Meta.Grants) && then.Model == s.Meta.Model
}

// resumeAgent lets an agent that was cut short go on from its last step. If its
// base has changed it starts afresh, and its earlier work gets a branch of its own.
func (s *Scheduler) resumeAgent(ctx context.Context, r *request, job *thread.Job) error {
	switch {
	case !r.ByAgent():
		return nil
	case r.saved.Redo != nil:
		job.Redo, job.Partial = true, r.saved.Redo.Commit
		if r.Task.Agent == thread.Builtin { // the state lets go of a finished conversation
			job.Earlier = slices.DeleteFunc(slices.Clone(s.Earlier), func(e event.Event) bool { return e.Thread != r.ID })
		} else if r.saved.Redo.Started {
			job.Partial = cmp.Or(s.Branches.Tip(r.Branch), job.Partial)
		}
		return nil
	case !r.Task.UsesWorktree():
		job.Earlier = r.saved.Steps
		return nil
	case r.saved.Base == "":
		return nil
	}
	same, err := s.Repo.Objects.SameTree(ctx, r.saved.Base, r.Base)
	switch tip := s.Branches.Tip(r.Branch); {
	case err != nil:
		return err
	case same && r.saved.Outcome == nil:
		job.Earlier, job.Partial = r.saved.Steps, tip
	case tip != "" && tip != r.saved.Base:
		return s.Branches.Keep(ctx, r.Branch, tip)
	}
	return nil
}

// burst is how long a new thread waits for the rest of its fan-out to be asked
// for, before the threads that are still missing count as replaced.
const burst = 250 * time.Millisecond

// warnOfPayingAgain tells the user before an agent is paid to replace finished work.
func (s *Scheduler) warnOfPayingAgain(ctx context.Context, r *request) error {
	if r.Paid() {
		s.Recorder.Notice("%s (%s) finished earlier, but that work no longer fits its base, so it is paid for again", r.ID, r.Title())
	}
	if !r.isNew || !r.ByAgent() {
		return nil
	}
	displaced := func() []string {
		return recorder.Read(s.Recorder, func(run *state.Run) []string { return state.IDs(run.Displaced(&r.Thread)) })
	}
	if len(displaced()) == 0 {
		return nil
	}
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(burst):
	}
	if ids := displaced(); len(ids) > 0 {
		s.warnOfDisplaced.Do(func() {
			s.Recorder.Notice("%s (%s) is a new task, and will be paid for. It may replace %s, which finished earlier and has not been asked for again; "+
				"that work stays on its branch", r.ID, r.Title(), text.List(ids, state.Names))
		})
	}
	return nil
}
