package llm

import (
	"errors"
	"time"

	"swarm/internal/text"
	"swarm/protocol/event"
)

const (
	// fastestOutput, in tokens a second, bounds the reasoning that a reply may have left unseen.
	fastestOutput = 300
	// slowFailure is when a server's error may come from a proxy that has lost, or stopped waiting for, a server which is still at work.
	slowFailure = 10 * time.Second
)

// charge prices an attempt that ended with err after so long. billable is as post gives it.
// If the bill never came, the usage says what more the attempt may have cost.
func (c *call) charge(got answer, billable bool, err error, took time.Duration) event.Usage {
	failure, failed := errors.AsType[*Error](err)
	hungUp := err != nil && (!failed || failure.Kind == KindSilent)
	lost := err == nil && !got.finished
	if failed {
		proxied := failure.Kind == KindUnavailable && failure.Status != 0 && took >= slowFailure
		billable, lost = billable || proxied, proxied || failure.lost || failure.Kind == KindUnfinished
	}
	unbegun := failed && !hungUp && !lost && got.blank() && got.message.Thinking == ""
	used := c.bill(c.req, got)
	used.Probe = c.probe
	switch {
	case !billable:
		return event.Usage{}
	case unbegun && (failure.Kind == KindRateLimit || failure.Kind == KindQuota || failure.Kind == KindOverloaded):
		return event.Usage{} // a refusal, though it came inside a 200
	case unbegun && used.Unpriced:
		return event.Usage{} // it must not pass for a reply that named no cost
	case got.usage.Cost != nil || got.finished && got.usage != wireUsage{}:
	case lost || hungUp && (!c.stopsOnHangUp || c.sent.quirks.has(noStreaming)):
		used.Abandoned = true
		if failed {
			used.CutOffBy = text.Line(c.redact(failure.Message), 200)
		} else if err == nil {
			used.CutOffBy = brokeOff
		}
	case !used.Unpriced: // the server has stopped
		most := used
		most.OutputTokens = max(used.OutputTokens, min(int64(took.Seconds()*fastestOutput), c.sent.maxOutput))
		used.UncertainUSD = max(c.cost(most, c.req.Caching)-used.CostUSD, 0)
	}
	return used
}
