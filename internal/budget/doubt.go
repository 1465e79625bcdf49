package budget

import (
	"errors"

	"swarm/protocol/event"
)

// The first calls to a server on this machine may be free, or a gateway may bill them. If they
// never end, they are in doubt: the log has no cost for them, but what was reserved for them
// counts against the cap as soon as any reply shows that the server charges.

// ErrUnknownPrice turns back a call to such a server that would pass the cap if the server
// charged. The caller finds out with a call of a few tokens, an Estimate.Probe, and asks again.
var ErrUnknownPrice = errors.New("the model's server has not shown whether it charges")

// needsProbe reports whether a call must wait for a probe when left dollars remain.
func (b bills) needsProbe(worst Estimate, left float64) bool {
	return worst.Unpriced && !worst.Probe && !b.used && !b.reported && worst.USD > 0 && b.doubt+worst.USD > left+slack
}

// ifPaid is what the call would add to the doubt.
func (h *hold) ifPaid() float64 { return min(h.worst.USD, h.admitted.USD) }

// Recalls reports whether Recall reads an event.
func Recalls(e event.Event) bool {
	switch e.Body.(type) {
	case *event.Reserved, *event.Usage:
		return true
	}
	return false
}

// Recall takes over which servers a run's earlier attempts saw charge, and the calls that they left in doubt.
func (b *Budget) Recall(earlier []event.Event) {
	reserved, past := map[int64]float64{}, map[string]bills{}
	for _, e := range earlier {
		switch body := e.Body.(type) {
		case *event.Reserved:
			reserved[body.Call] = body.IfPaidUSD
		case *event.Usage:
			bills := past[body.Model].with(Estimate{Guessed: true}, *body)
			if body.Estimated && body.Unpriced {
				bills.doubt += reserved[body.Call]
			}
			past[body.Model] = bills
		}
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	for model, then := range past {
		if then = b.resolveDoubt(then); !then.silent {
			now := b.bills[model]
			now.doubt += then.doubt
			now.reported, now.charges = now.reported || then.reported, now.charges || then.charges
			b.bills[model] = b.resolveDoubt(now)
		}
	}
}

// resolveDoubt counts a model's calls in doubt as spent, once it has been seen to charge.
func (b *Budget) resolveDoubt(of bills) bills {
	if of.charges {
		b.spent.usd, b.cutOff, of.doubt = b.spent.usd+of.doubt, b.cutOff+of.doubt, 0
	}
	return of
}
