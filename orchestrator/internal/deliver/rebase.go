package deliver

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"swarm/orchestrator/state"
	"swarm/protocol/event"
	"swarm/worktree"
)

// rebase makes where the user stands now the run's origin.
func (o *Origin) rebase(ctx context.Context) error {
	now, err := o.lookAtCheckout(ctx, o.start.Dirty)
	if err != nil {
		return fmt.Errorf("reading the repository: %w", err)
	}
	if now.Base == o.start.Base && now.Branch == o.start.Branch && !o.landings().BaseUndone {
		o.Recorder.Notice("the run already starts from your HEAD")
		return nil
	}
	origin := &event.Origin{Branch: now.Branch, Head: now.Head, Base: now.Base, Dirty: now.Dirty, Rebased: true}
	for _, landed := range o.landings().Landed {
		if held, err := holds(ctx, o.Repo, now.Base, landed); err != nil {
			return err
		} else if held {
			origin.Holds = slices.Compact(slices.Sorted(slices.Values(slices.Concat(origin.Holds, landed.Threads))))
		}
	}
	o.start = now
	o.Recorder.Emit(origin)
	o.Recorder.Notice("the run now starts from %.12s. Finished agents' work is kept, and commands run again", now.Base)
	return nil
}

// CheckRebase says why a run cannot go on from where the user stands, or is nil.
func CheckRebase(ctx context.Context, repo *worktree.Repo, id string, run *state.Run) error {
	if repo == nil || run.Origin == nil {
		return nil
	}
	if run.Origin.Dirty && len(run.Landed) > 0 {
		return fmt.Errorf("run %[1]s has landed as uncommitted edits, which a rebase cannot tell from yours. First run: swarm undo %[1]s", id)
	}
	on, _, err := repo.Refs.Head(ctx)
	if strings.HasPrefix(on, BranchPrefix(id)) {
		return fmt.Errorf("you are on %s, which is the run's own. Switch to the branch that it should go on from", on)
	}
	return err
}

// HasLanded reports whether the user has any of a run's work.
func HasLanded(ctx context.Context, repo *worktree.Repo, run *state.Run) (bool, error) {
	landings := slices.Clip(run.Landed)
	if run.Landing != nil {
		landings = append(landings, run.Landing)
	}
	held, err := heldCommits(ctx, repo, run, landings)
	return len(held) > 1 || slices.ContainsFunc(landings, func(l *event.Landed) bool { return l.Uncommitted }), err
}
