package budget

import (
	"fmt"
	"path"
	"strings"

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
	// share is the largest part of the dear price that a reported cost has been.
	share float64
	// largest is the largest estimate among the calls that reported a cost, and free counts those whose cost was 0.
	largest float64
	free    int
	// dearest is the largest bill that passed its estimate.
	dearest float64
	// doubt is what was reserved for the calls in doubt (doubt.go), and used is set once a call of this attempt has used anything.
	doubt float64
	used  bool
}

func dearCost(u event.Usage) float64 {
	return (float64(u.InputTokens-u.CachedTokens)*DearInput + float64(u.CachedTokens)*DearCacheRead + float64(u.OutputTokens)*DearOutput) / 1e6
}

// safeShare is the part of the dear price to reserve: twice the share, since one cost does not tell the price of input from that of output.
func (b bills) safeShare() float64 { return min(2*b.share, 1) }

func (b bills) with(worst Estimate, used event.Usage) bills {
	b.used = b.used || used != event.Usage{} && !used.Abandoned
	if used.CostUSD > worst.USD {
		b.dearest = max(b.dearest, used.CostUSD)
	}
	dear := dearCost(used)
	switch {
	case !worst.Guessed || used.Estimated || dear <= 0:
	case used.Unpriced:
		b.silent = true
	default:
		b.reported, b.share, b.largest = true, max(b.share, used.CostUSD/dear), max(b.largest, worst.USD)
		if used.CostUSD == 0 {
			b.free++
		}
	}
	return b
}

// covered is how much of an estimate the bills so far speak for. A much larger call may have another price, a
// reply or two that cost nothing may have come from a gateway's cache, and a router picks a model for each call.
func (b bills) covered(worst Estimate) float64 {
	if name := path.Base(worst.Model); b.share == 0 && b.free < 3 || strings.HasPrefix(name, "auto") || strings.Contains(name, "router") {
		return 0
	}
	return min(worst.USD, 1.25*b.largest)
}

// correct returns the most that a call should cost by the bills so far, when left dollars remain. It counts as that if it is cut off.
func (b bills) correct(worst Estimate, left float64) Estimate {
	switch {
	case b.reported && worst.Guessed:
		worst.USD, worst.Unpriced = worst.USD-b.covered(worst)*(1-b.safeShare()), false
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
