package schedule

import (
	"context"
	"slices"
	"time"

	"swarm/internal/policy"
	"swarm/internal/text"
	"swarm/internal/thread"
	"swarm/orchestrator/internal/recorder"
	"swarm/orchestrator/state"
	"swarm/protocol/event"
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
	commit, err := s.Repo.Carry(ctx, again.Commit, again.Base, r.Base, r.ByAgent())
	if commit == "" || err != nil {
		return nil, err
	}
	// A branch that is gone, or as it was left, follows. One that the user has worked on is theirs.
	switch tip := s.Branches.Tip(r.Branch); {
	case commit == r.Base || tip == commit:
	case tip == "" || tip == again.Commit:
		err = s.Repo.Refs.SetBranch(ctx, r.Branch, commit)
	case r.Repairs == nil:
		s.Recorder.Notice("%s has commits that %s did not make. They stay there, and are no part of the run: merge them yourself", r.Branch, r.ID)
	}
	again.Commit = commit
	return &again, err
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
