package plan

import (
	"cmp"
	"context"
	"errors"
	"os"

	"swarm/orchestrator/state"
	"swarm/protocol/event"
)

// Run runs a whole program. input is what swarm.Context returns, and may be nil.
func (h *Host) Run(ctx context.Context, plan *event.Plan, input *os.File) state.Ending {
	h.Recorder.Emit(plan)
	r, err := h.Start(ctx, RuntimeOptions{Input: input, Print: func(out *event.Output) { h.Recorder.Emit(out) }, Accept: h.Accept})
	if err != nil {
		return state.Ending{Err: err}
	}
	done, err := r.Exec(ctx, plan.Name, plan.Source, false)
	r.Close()
	switch {
	case err != nil:
		return state.Ending{Err: cmp.Or(r.Stalled(), err)}
	case done.Failure != "":
		return state.Ending{Err: errors.New(cmp.Or(done.Error, done.Stderr))}
	}
	return state.Ending{Answer: done.FinalValue}
}
