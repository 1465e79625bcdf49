package orchestrator

import (
	"math"

	"swarm/internal/budget"
	"swarm/orchestrator/state"
	"swarm/protocol/event"
)

// sampling says what a sample has run, and what the whole would use if the threads that it held are like those. It is nil if it held none.
func sampling(run *state.Run) *event.Sampling {
	s := &event.Sampling{Held: len(run.Held()), Whole: event.Total(run.Usage)}
	if s.Held == 0 {
		return nil
	}
	var used event.Usage
	for _, t := range run.Current {
		if t.ByAgent() && t.Repairs == nil && t.Status != event.ThreadHeld {
			s.Threads = append(s.Threads, t.ID)
			used.Add(t.Usage)
		}
	}
	times := float64(s.Held) / float64(max(len(s.Threads), 1))
	s.Whole.InputTokens += int64(times * float64(used.InputTokens))
	s.Whole.OutputTokens += int64(times * float64(used.OutputTokens))
	s.Whole.CostUSD, s.Whole.Estimated = s.Whole.CostUSD+times*used.CostUSD, true
	return s
}

// needs estimates what the agents and queries that a cap or a sample has stopped, or kept from starting, will still cost. It is nil if that is nothing.
func needs(run *state.Run, queries int) *event.Needs {
	var forecast budget.Forecast
	var spent []float64
	for _, t := range run.Current {
		switch {
		case !t.ByAgent():
		case t.Status == event.ThreadDone:
			forecast.Add(t.Usage.CostUSD)
		case (t.Status == event.ThreadBudget || t.Status == event.ThreadHeld) && !t.Discarded:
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
