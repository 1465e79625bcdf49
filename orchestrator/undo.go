package orchestrator

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"swarm/protocol/event"
	"swarm/worktree/checkout"
)

// Undo takes back all that the run has landed, and returns how the last step
// of that went. The work stays on the result branch.
func (r *Run) Undo(ctx context.Context) (*event.Undone, error) {
	nothing := fmt.Errorf("run %s has nothing landed, so there is nothing to undo", r.Log.ID)
	if r.past.origin == nil {
		return nil, nothing
	}
	o, err := r.reopen(ctx)
	if err != nil {
		return nil, err
	}
	steps := undoSteps(r.past)
	if len(steps) == 0 {
		return nil, nothing
	}
	if branch := resultBranch(r.Log.ID); o.tips[branch] == "" {
		steps[len(steps)-1].request.Keep = branch
	}

	var undone *event.Undone
	for _, step := range slices.Backward(steps) {
		step.request.Start, step.request.Message = o.Start, "Revert swarm run "+r.Log.ID
		how, err := checkout.Of(r.Repo).Undo(ctx, step.request)
		if refusal, ok := errors.AsType[*checkout.NotLanded](err); ok {
			return nil, fmt.Errorf("not undone: %w. %s, then run: swarm undo %s", refusal, refusal.Advice(), r.Log.ID)
		}
		if errors.Is(err, checkout.ErrNothingToUndo) {
			continue
		}
		if err != nil {
			return nil, err
		}
		undone = &event.Undone{Commit: how.Commit, Reverted: how.Reverted, Remaining: step.remaining}
		if err := r.record(r.Log, undone); err != nil {
			return nil, err
		}
	}
	if undone == nil {
		return nil, checkout.ErrNothingToUndo
	}
	return undone, nil
}

// undoStep takes back landings that follow each other with nothing of the user's between them.
type undoStep struct {
	request   checkout.UndoRequest
	remaining int // the landings before them
}

func undoSteps(past *history) []undoStep {
	landings := past.landings
	if past.landing != nil && past.landing.Uncommitted {
		landings = append(landings, (*event.Landed)(past.landing)) // perhaps it took place
	}
	var steps []undoStep
	for i, l := range landings {
		if last := len(steps) - 1; last >= 0 && (l.Uncommitted || steps[last].request.After == l.From) {
			steps[last].request.After = l.To
		} else {
			steps = append(steps, undoStep{checkout.UndoRequest{Before: l.From, After: l.To}, i})
		}
	}
	return steps
}
