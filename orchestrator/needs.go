package orchestrator

import (
	"math"

	"swarm/internal/budget"
	"swarm/orchestrator/state"
	"swarm/protocol/event"
)

// needs estimates what the agents and queries that a cap has stopped, or kept from starting, will still cost. It is nil if that is nothing.
func needs(run *state.Run, queries int) *event.Needs {
	var forecast budget.Forecast
	var spent []float64
	for _, t := range run.Current {
		switch {
		case !t.ByAgent():
		case t.Status == event.ThreadDone:
			forecast.Add(t.Usage.CostUSD)
		case t.Status == event.ThreadBudget && !t.Discarded:
			spent = append(spent, t.Usage.CostUSD)
		}
	}
	n := &event.Needs{USD: forecast.Total(spent) + float64(queries)*run.MeanOwnCall(), Threads: len(spent), Queries: queries}
	if n.USD == 0 {
		return nil
	}
	if enough := run.Usage.CostUSD + n.USD + run.LargestReservation; enough > run.Meta.BudgetUSD {
		n.BudgetUSD = math.Ceil(enough)
	}
	return n
}
