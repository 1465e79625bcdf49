package thread

import (
	"context"

	"swarm/internal/budget"
	"swarm/protocol/event"
)

// Run implements Runner.
func (l *Local) Run(ctx context.Context, job Job, host Host) (Outcome, error) {
	return InTurn(ctx, job, host, l.run)
}

// InTurn runs a job with a place in line for the budget, so that the oldest threads finish when money is short.
func InTurn(ctx context.Context, job Job, host Host, run func(context.Context, Job, Host) (Outcome, error)) (Outcome, error) {
	var place *budget.Thread
	host.Meter, place = budget.ForThread(host.Meter, job.ID)
	out, err := run(ctx, job, host)
	// The wait was not the thread's fault, so a resume goes on with it.
	if heldBack := place.End(out.Status == event.ThreadDone); heldBack && out.Status == event.ThreadTimeout {
		out.Status, out.Error = event.ThreadBudget, out.Error+", having waited while older threads used the budget; raise --budget to go on"
	}
	return out, err
}
