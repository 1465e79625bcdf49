package budget

import "swarm/protocol/event"

// The first calls to a server on this machine may be free, or a gateway may bill them. If they
// never end, they are in doubt: the log has no cost for them, but what was reserved for them
// counts against the cap as soon as any reply shows that the server charges.

// Recall takes over the calls that a run's earlier attempts have left in doubt.
func (b *Budget) Recall(earlier []event.Event) {
	reserved, doubts := map[int64]float64{}, map[string]float64{}
	charges := map[string]bool{} // for each model that has answered
	for _, e := range earlier {
		switch body := e.Body.(type) {
		case *event.Reserved:
			reserved[body.Call] = body.IfPaidUSD
		case *event.Usage:
			if !body.Estimated {
				charges[body.Model] = charges[body.Model] || !body.Unpriced
			} else if body.Unpriced {
				doubts[body.Model] += reserved[body.Call]
			}
		}
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	for model, usd := range doubts {
		if paid, answered := charges[model]; paid || !answered {
			bills := b.bills[model]
			bills.doubt += usd
			b.bills[model] = bills
			b.resolveDoubt(model, paid)
		}
	}
}

// resolveDoubt counts a model's calls in doubt as spent, if it has been seen to charge.
func (b *Budget) resolveDoubt(model string, paid bool) {
	if bills := b.bills[model]; paid || bills.reported {
		b.spent.usd, b.unbilled, bills.doubt = b.spent.usd+bills.doubt, b.unbilled+bills.doubt, 0
		b.bills[model] = bills
	}
}
