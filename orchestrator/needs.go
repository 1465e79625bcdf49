package orchestrator

import (
	"cmp"
	"fmt"
	"math"

	"swarm/internal/budget"
	"swarm/internal/config"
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
		switch {
		case !t.ByAgent() || t.Repairs != nil || t.Status == event.ThreadHeld:
		case t.Done() || t.Status == event.ThreadFailed || t.Status == event.ThreadTimeout:
			s.Threads = append(s.Threads, t.ID)
			used.Add(t.Usage)
		default: // it was cut short, so its cost says little
			s.Held++
		}
	}
	times := float64(s.Held) / float64(max(len(s.Threads), 1))
	s.Whole.InputTokens += int64(times * float64(used.InputTokens))
	s.Whole.OutputTokens += int64(times * float64(used.OutputTokens))
	s.Whole.CostUSD, s.Whole.Estimated = s.Whole.CostUSD+times*used.CostUSD, true
	return s
}

// needs estimates what the agents and queries that a cap or a sample has stopped, or kept from starting, will still cost. It is nil if that is nothing.
// used is what has been spent of its budget, and met that budget's refusal, if there was one.
func needs(run *state.Run, used float64, queries int, met budget.ExceededError) *event.Needs {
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
	if n.USD = cmp.Or(n.USD, met.CallUSD); n.USD == 0 {
		return nil
	}
	if enough := used + n.USD + max(run.LargestReservation, met.CallUSD); enough > run.Meta.BudgetUSD {
		n.BudgetUSD = math.Ceil(enough)
	}
	return n
}

// raise returns the flag that gives more room to the cap which has stopped an attempt. met is the one on the whole run, or nil.
func raise(met *budget.ExceededError, run *state.Run, set config.Settings) string {
	switch {
	case met != nil:
		return met.Raise
	case run.OutOfTurns != "":
		return fmt.Sprint("--max-iterations ", 2*set.MaxIterations)
	}
	return fmt.Sprint("--max-steps ", 2*set.MaxSteps)
}
