package orchestrator

import (
	"context"
	"slices"

	"swarm/internal/policy"
	"swarm/internal/thread"
	"swarm/protocol/event"
)

// replay returns the outcome of an earlier attempt, moved onto the thread's
// base, or nil if the thread has to run.
func (r *Run) replay(ctx context.Context, t *threadState) (*event.ThreadFinished, error) {
	if r.stillBlocked(t) {
		again := *t.past.blocked
		again.Replayed = true
		return &again, nil
	}
	if t.past == nil || t.past.done == nil || t.past.useless {
		return nil, nil
	}
	again := *t.past.done
	again.Replayed = true
	if !t.usesWorktree() {
		again.Commit = t.base
		return &again, nil
	}
	if holds, err := r.stillHolds(ctx, t, &again); !holds || err != nil {
		return nil, err
	}
	commit, err := r.Repo.Merger.Transplant(ctx, again.Commit, again.Base, t.base)
	if err != nil {
		return nil, err
	}
	// A branch that is gone, or as it was left, follows. One that the user has worked on is theirs.
	switch tip := r.tip(t); {
	case commit == t.base || tip == commit:
	case tip == "" || tip == again.Commit:
		err = r.Repo.Refs.SetBranch(ctx, t.branch, commit)
	case t.repairs == nil:
		r.notice("%s has commits that %s did not make. They stay there, and are no part of the run: merge them yourself", t.branch, t.id)
	}
	again.Commit = commit
	return &again, err
}

// stillBlocked reports whether an outside agent would only be blocked again. It
// cannot go on from its last step, so finding that out would cost a whole thread.
func (r *Run) stillBlocked(t *threadState) bool {
	if t.past == nil || t.past.blocked == nil || t.task.Agent == thread.Builtin || r.Asker != nil {
		return false
	}
	was, then := t.past.blocked, t.past.blockedIn
	// Whether an agent may run at all is found out for nothing.
	return was.Base == t.base && was.BlockedOn.Grant != string(policy.Agent(t.task.Agent)) &&
		slices.Equal(then.Flags, r.Meta.Flags) && slices.Equal(then.Grants, r.Meta.Grants) && then.Model == r.Meta.Model
}

// stillHolds reports whether an earlier outcome is good for the thread's base.
// A command may depend on any file. An agent's edit is paid for, and is kept
// as long as the files that it changed are the same.
func (r *Run) stillHolds(ctx context.Context, t *threadState, old *event.ThreadFinished) (bool, error) {
	if has, err := r.Repo.Objects.Has(ctx, old.Commit); !has || err != nil {
		return false, err
	}
	if same, err := r.sameTree(ctx, old.Base, t.base); same || err != nil {
		return same, err
	}
	if !t.byAgent() || len(old.FilesChanged) == 0 {
		return false, nil
	}
	// A file that is the same in both may still clash with a new folder of its name.
	if _, err := r.Repo.Merger.Transplant(ctx, old.Commit, old.Base, t.base); isConflict(err) {
		return false, nil
	}
	return r.Repo.Diffs.SameIn(ctx, old.Base, t.base, old.FilesChanged)
}

// carryOn lets an agent that was cut short go on from its last step. If its
// base has changed it starts afresh, and its earlier work gets a branch of its own.
func (r *Run) carryOn(ctx context.Context, t *threadState, job *thread.Job) error {
	if t.past == nil || !t.byAgent() {
		return nil
	}
	if !t.usesWorktree() {
		job.Earlier = t.past.steps
		return nil
	}
	if t.past.base == "" {
		return nil
	}
	same, err := r.Repo.Objects.Has(ctx, t.past.base)
	if same {
		same, err = r.sameTree(ctx, t.past.base, t.base)
	}
	switch tip := r.tip(t); {
	case err != nil:
		return err
	case same && t.past.done == nil:
		job.Earlier, job.Partial = t.past.steps, tip
	case tip != "" && tip != t.past.base:
		return r.keep(ctx, t.branch, tip)
	}
	return nil
}

// tip is the commit that an earlier attempt left on the thread's branch, or "".
func (r *Run) tip(t *threadState) string {
	o, _ := r.origin() // the thread has a base, so this has succeeded
	return o.tips[t.branch]
}
