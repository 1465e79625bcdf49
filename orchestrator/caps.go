package orchestrator

import (
	"fmt"

	"swarm/internal/budget"
)

// admit says why no more threads may start.
func (r *Run) admit(t *threadState) error {
	if t.number > r.Settings.MaxThreads {
		r.metThreadCap.Store(true)
		return r.stopped()
	}
	return r.budget.Err()
}

// stopped says why the plan can start nothing more. The cap on threads leaves
// the budget open, since the threads within the cap still need it.
func (r *Run) stopped() error {
	if r.metThreadCap.Load() {
		return &budget.ExceededError{Reason: fmt.Sprintf("the run has met its cap of %d threads; raise --max-threads to go on", r.Settings.MaxThreads)}
	}
	return r.budget.Err()
}
