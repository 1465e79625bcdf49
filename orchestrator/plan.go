package orchestrator

import (
	"cmp"
	"context"
	"errors"
	"os"
	"strings"

	"golang.org/x/sync/errgroup"

	"swarm/protocol/event"
)

// Plan runs a whole program and reports how that went. input is what
// swarm.Context returns, and may be nil. Ending ctx interrupts the run.
func (r *Run) Plan(ctx context.Context, plan *event.Plan, input *os.File) *event.Result {
	return r.attempt(ctx, func(ctx context.Context) ending {
		r.Log.Emit(plan)
		// Note where the user stands now, not when the plan first asks. A
		// failure matters only if it does ask, and is reported then.
		var early errgroup.Group
		if strings.Contains(plan.Source, "swarm") {
			early.Go(func() error { _, err := r.origin(); return err })
		}
		end := r.execute(ctx, plan, input)
		_ = early.Wait()
		return end
	})
}

func (r *Run) execute(ctx context.Context, plan *event.Plan, input *os.File) ending {
	s, err := r.startSession(ctx, input, r.Log.Emit, r.accept)
	if err != nil {
		return ending{err: err}
	}
	done, err := s.process.Exec(s.ctx, plan.Name, plan.Source)
	stalled := errors.Is(context.Cause(s.ctx), errStalled)
	closeErr := s.close()
	switch {
	case stalled:
		return ending{}
	case err != nil:
		return ending{err: err}
	case done.Failure != "":
		return ending{err: errors.New(cmp.Or(done.Error, done.Stderr))}
	}
	return ending{answer: done.FinalValue, err: closeErr}
}
