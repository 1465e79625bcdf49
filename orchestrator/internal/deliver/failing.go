package deliver

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"swarm/orchestrator/internal/recorder"
	"swarm/orchestrator/state"
	"swarm/protocol/event"
	"swarm/worktree"
)

// This file keeps the threads that fail verify together on a branch, for the user to mend.

// Mended returns the user's commit on top of the threads that failed together, or "". Look must have succeeded.
// Once that has landed, it is on the result branch.
func (o *Origin) Mended() string {
	return recorder.Read(o.Recorder, func(run *state.Run) string {
		tip := o.tips[state.FailingBranch(o.Run)]
		if tip == "" && len(run.Landed) > 0 {
			tip = o.tips[ResultBranch(o.Run)]
		}
		if run.Failing == nil || run.Made(tip) {
			return ""
		}
		return tip
	})
}

// KeepFailing makes the failing branch hold the threads that fail together, or removes it if there are none.
// A branch that the user has committed to, or is on, stays as it is.
func (o *Origin) KeepFailing(ctx context.Context) error {
	var failing *event.MergeFinished
	var open bool
	o.Recorder.View(func(run *state.Run) { failing, open = run.Failing, len(run.FailingTogether()) > 0 })
	if failing == nil {
		return nil
	}
	branch := state.FailingBranch(o.Run)
	tip, err := o.Repo.Refs.Resolve(ctx, "refs/heads/"+branch)
	if err != nil {
		return err
	}
	if on, _, err := o.Repo.Refs.Head(ctx); err != nil || on == branch || tip != "" && !recorder.Read(o.Recorder, func(run *state.Run) bool { return run.Made(tip) }) {
		return err
	}
	if open {
		return o.Repo.Refs.SetBranch(ctx, branch, failing.Failing)
	}
	_, err = o.Repo.Refs.DeleteBranches(ctx, []string{branch}, "", true)
	return err
}

// WithMended adds to a result what the user has mended on the failing branch, if anything.
func (o *Origin) WithMended(ctx context.Context, result state.Merged) (_ state.Merged, err error) {
	mended := o.Mended()
	if mended == "" {
		return result, nil
	}
	var failing state.Merge
	var threads []*state.Thread
	var revised bool
	var latest string
	o.Recorder.View(func(run *state.Run) {
		revised, latest = run.Revised, run.Failing.Failing
		for _, t := range run.FailingTogether() {
			threads, failing.Work = append(threads, t), append(failing.Work, t.Work())
		}
	})
	if revised { // a mend from before that holds work which the user has since taken out
		if current, err := o.Repo.Refs.IsAncestor(ctx, latest, mended); !current || len(threads) == 0 || err != nil {
			return result, err
		}
	}
	result.Threads, result.Merges = slices.Concat(result.Threads, threads), append(slices.Clip(result.Merges), failing)
	result.Commit, err = o.Repo.Merger.Merge(ctx, cmp.Or(result.Commit, mended), mended, "Merge "+state.FailingBranch(o.Run))
	if conflict, ok := errors.AsType[*worktree.Conflict](err); ok {
		err = fmt.Errorf("%s has a %w with what the run merged later. On that branch, run: git merge %s", state.FailingBranch(o.Run), conflict, ResultBranch(o.Run))
	}
	return result, err
}
