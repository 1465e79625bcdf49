package llm

import (
	"context"
	"crypto/rand"

	"swarm/internal/budget"
)

const (
	probeInput  = 200 // tokens, with the longest of the usual chat templates
	probeOutput = 16  // the lowest output cap that every API takes
)

// learnPrice makes a call of a few tokens, whose bill shows the Meter whether the server charges.
// If another caller is making one, it waits for that. It fails if the server gave no reply.
func (c *call) learnPrice(ctx context.Context, quirks quirk) error {
	waited := len(c.probing) > 0
	select {
	case c.probing <- struct{}{}:
		defer func() { <-c.probing }()
	case <-ctx.Done():
		return ctx.Err()
	}
	if waited {
		return nil
	}
	// The text is new each time, since a gateway charges nothing for a reply from its cache.
	req := Request{Model: c.req.Model, Messages: []Message{User("Say " + rand.Text()[:6])}, Meter: c.req.Meter}
	probe := call{endpoint: c.endpoint, req: req, backoff: c.backoff, maxOutput: probeOutput, failures: map[Kind]int{}, probe: true}
	if _, err := probe.attempt(ctx, quirks); !probe.billed {
		return err
	}
	return nil
}

// asProbe returns the estimate for a probe, which must fit in the budget like any call.
func (e *endpoint) asProbe(worst budget.Estimate) budget.Estimate {
	worst.Probe, worst.USD = true, (probeInput*budget.DearInput+probeOutput*budget.DearOutput)/1e6
	if e.provider.free {
		worst.USD = 0
	}
	return worst
}
