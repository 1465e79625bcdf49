package budget

import (
	"fmt"

	"swarm/protocol/event"
)

// The dear price, in dollars a million tokens, stands in for one that is not known. It is above that of every listed flagship.
const (
	DearInput     = 15
	DearOutput    = 75
	DearCacheRead = DearInput / 10.0
)

func noPrice(model string) string {
	return fmt.Sprintf("%s has no known price, so swarm assumes $%d in and $%d out a million tokens: set input and output under [prices.%q] in your config file",
		model, DearInput, DearOutput, model)
}

// bills is what one model's settled calls have shown of its price.
type bills struct {
	// silent is set once a server on this machine has answered and named no cost, and reported once any has named one.
	silent, reported bool
	// charges is set once a reported cost has been above 0.
	charges bool
	// dearest is the largest bill that passed its estimate.
	dearest float64
	// doubt is what was reserved for the calls in doubt (doubt.go), and used is set once a call of this attempt has used anything.
	doubt float64
	used  bool
}

func dearCost(u event.Usage) float64 {
	return (float64(u.InputTokens-u.CachedTokens)*DearInput + float64(u.CachedTokens)*DearCacheRead + float64(u.OutputTokens)*DearOutput) / 1e6
}

func (b bills) with(worst Estimate, used event.Usage) bills {
	b.used = b.used || used != event.Usage{} && !used.Abandoned
	if used.CostUSD > worst.USD {
		b.dearest = max(b.dearest, used.CostUSD)
	}
	switch {
	case !worst.Guessed || used.Estimated || used.InputTokens+used.OutputTokens == 0:
	case used.Unpriced:
		b.silent = true
	default:
		b.reported, b.charges = true, b.charges || used.CostUSD > 0
	}
	return b
}

// correct returns what to reserve for a call when left dollars remain.
func (b bills) correct(worst Estimate, left float64) Estimate {
	switch {
	case b.reported && worst.Guessed: // however cheap it has been, a gateway may send any call to a dearer model
		worst.Unpriced = false
	case b.silent:
		worst.USD = 0
	case worst.Probe:
	case worst.Unpriced && b.doubt > 0 && !b.used: // much of the money may be gone, so one call goes alone to find out
		worst.USD = max(left, 0)
	case worst.Unpriced: // a call to a server whose replies show no usage is never refused
		worst.USD = min(worst.USD, max(left, 0))
	}
	worst.USD = max(worst.USD, b.dearest)
	return worst
}
