package llm

import (
	"errors"
	"net/http"
	"time"

	"swarm/protocol/event"
)

// fastestOutput, in tokens a second, bounds the reasoning that a stream may have left unseen.
const fastestOutput = 300

// statusOriginTimeout is Cloudflare's 504.
const statusOriginTimeout = 524

// gaveUpWaiting reports whether a status comes from a proxy that stopped waiting for a server which may still be at work.
func gaveUpWaiting(status int) bool {
	return status == http.StatusGatewayTimeout || status == statusOriginTimeout
}

// charge prices an attempt that ended with err after so long. If its bill never came, the usage says what more it may have cost.
func (c *call) charge(got answer, err error, took time.Duration) event.Usage {
	used := c.bill(c.req, got)
	used.Probe = c.probe
	if got.usage.Cost != nil || got.finished && (err == nil || got.usage != wireUsage{}) {
		return used
	}
	failure, failed := errors.AsType[*Error](err)
	hungUp := err != nil && (!failed || failure.Kind == KindSilent)
	serverStopped := failed && !hungUp && !failure.lost && failure.Kind != KindUnfinished
	switch {
	case serverStopped && got.blank() && got.message.Thinking == "":
		if used.Unpriced { // it must not pass for a reply that named no cost
			return event.Usage{}
		}
	case c.stopsOnHangUp && (serverStopped || hungUp && !c.sent.quirks.has(noStreaming)):
		most := used
		most.OutputTokens = max(used.OutputTokens, min(int64(took.Seconds()*fastestOutput), c.sent.maxOutput))
		used.UncertainUSD = max(c.cost(most, c.req.Caching)-used.CostUSD, 0)
	default:
		used.Abandoned = true
	}
	return used
}
