package display

import (
	"fmt"
	"math"

	"swarm/internal/budget"
	"swarm/internal/text"
	"swarm/internal/ui/format"
	"swarm/protocol/event"
)

// needs estimates what the agents that a cap has stopped, or kept from starting, will still cost.
func (r *Run) needs() (usd float64, threads int) {
	if r.Status() != event.OverBudget {
		return 0, 0
	}
	var forecast budget.Forecast
	var spent []float64
	for _, t := range r.Standing() {
		switch {
		case !t.ByAgent():
		case t.Status == event.ThreadDone:
			forecast.Add(t.Usage.CostUSD)
		case t.Status == event.ThreadBudget && !t.Discarded:
			spent = append(spent, t.Usage.CostUSD)
		}
	}
	return forecast.Total(spent), len(spent)
}

// needsLine says about how much more the run needs, or is "".
func (r *Run) needsLine() string {
	usd, threads := r.needs()
	if usd == 0 {
		return ""
	}
	return fmt.Sprintf("about %s more, for %s", format.Dollars(usd), text.Count(threads, "unfinished thread"))
}

// budgetFlag is the --budget that leaves room for what the run needs and for one reservation, or "" if it has that already.
func (r *Run) budgetFlag() string {
	usd, _ := r.needs()
	if enough := r.Usage.CostUSD + usd + r.largestReservation; usd > 0 && enough > r.Meta.BudgetUSD {
		return fmt.Sprintf(" --budget %g", math.Ceil(enough))
	}
	return ""
}
