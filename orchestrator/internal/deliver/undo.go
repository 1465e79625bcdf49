package deliver

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"swarm/orchestrator/internal/recorder"
	"swarm/orchestrator/state"
	"swarm/protocol/event"
	"swarm/worktree/checkout"
)

// Undo takes back all that the run has landed, and returns how the last step
// of that went. The work stays on the result branch.
func (o *Origin) Undo(ctx context.Context) (*event.Undone, error) {
	nothing := fmt.Errorf("run %s has nothing landed, so there is nothing to undo", o.Run)
	if recorder.Read(o.Recorder, func(run *state.Run) bool { return run.Origin == nil }) {
		return nil, nothing
	}
	if err := o.Look(); err != nil {
		return nil, err
	}
	steps := undoSteps(o.landings(), o.start)
	if len(steps) == 0 {
		return nil, nothing
	}
	if branch := ResultBranch(o.Run); o.tips[branch] == "" {
		last := &steps[len(steps)-1]
		if has, err := o.Repo.Objects.Has(ctx, last.result); err != nil {
			return nil, err
		} else if !has {
			last.request.Keep = branch
		} else if err := o.Repo.Refs.SetBranch(ctx, branch, last.result); err != nil {
			return nil, err
		}
	}

	var undone *event.Undone
	for _, step := range slices.Backward(steps) {
		step.request.Message = "Revert swarm run " + o.Run
		how, err := checkout.Of(o.Repo).Undo(ctx, step.request)
		if refusal, ok := errors.AsType[*checkout.NotLanded](err); ok {
			return nil, fmt.Errorf("not undone: %w. %s, then run: swarm undo %s", refusal, refusal.Advice(), o.Run)
		}
		if errors.Is(err, checkout.ErrNothingToUndo) {
			continue
		}
		if err != nil {
			return nil, err
		}
		undone = &event.Undone{Commit: how.Commit, Reverted: how.Reverted, Remaining: step.remaining}
		if err := o.Recorder.Record(undone); err != nil {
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
	result    string // of the last
	remaining int    // the landings before them
}

func undoSteps(past state.Landings, start checkout.Start) []undoStep {
	landings := slices.Clip(past.Landed)
	if past.Landing != nil && past.Landing.Uncommitted {
		landings = append(landings, past.Landing) // perhaps it took place
	}
	var steps []undoStep
	for i, l := range landings {
		if last := len(steps) - 1; last >= 0 && start.Branch == l.Branch && (l.Uncommitted || steps[last].request.After == l.From) {
			steps[last].request.After, steps[last].result = l.To, l.Result
		} else {
			start.Branch = l.Branch
			steps = append(steps, undoStep{checkout.UndoRequest{Start: start, Before: l.From, After: l.To}, l.Result, i})
		}
	}
	return steps
}
