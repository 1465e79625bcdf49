package cluster

import (
	"context"
	"errors"
	"slices"

	"swarm/internal/budget"
	"swarm/internal/policy"
	"swarm/protocol/event"
)

// request is a worker's Reserve or Ask, from its first call until an entry closes it.
type request struct {
	withdraw context.CancelFunc
	answered chan struct{}
	worst    event.Usage

	// Under the job's mu.
	answer  reply
	hold    budget.Hold
	granted bool // the worker may have been told of the hold, and so may have made its call
	closed  bool
}

// await returns the answer to a Reserve or an Ask, or "again" if ctx ends first.
func (j *job) await(ctx context.Context, l *lease, c call) reply {
	req := j.openRequest(l, c)
	if req == nil {
		return reply{Verdict: gone}
	}
	select {
	case <-req.answered:
	case <-ctx.Done():
		return reply{Verdict: again}
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	if req.closed {
		return reply{Verdict: again}
	}
	if req.hold != nil && !req.granted {
		req.granted = true
		j.logState() // so that a resume counts it, whatever becomes of this process
	}
	return req.answer
}

// openRequest returns the request that c repeats, or begins to decide a new one. It returns nil if the lease is over.
func (j *job) openRequest(l *lease, c call) *request {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.holder != l {
		return nil
	}
	if req := j.requests[c.ID]; req != nil {
		return req
	}
	ctx, withdraw := context.WithCancel(j.runner.life)
	req := &request{withdraw: withdraw, answered: make(chan struct{})}
	if e := c.Reserve; e != nil {
		e.USD, e.Tokens, e.Recorded = max(e.USD, 0), max(e.Tokens, 0), true
		req.worst = e.Usage()
	}
	j.requests[c.ID] = req
	j.runner.spawn(func() {
		defer close(req.answered)
		answer, hold := j.decide(ctx, c)
		j.mu.Lock()
		defer j.mu.Unlock()
		req.answer, req.hold = answer, hold
		if req.closed && hold != nil {
			hold.Settle(event.Usage{})
		}
	})
	return req
}

// decide puts a request to the budget or to the user.
func (j *job) decide(ctx context.Context, c call) (answer reply, hold budget.Hold) {
	var err error
	switch {
	case c.Reserve != nil:
		hold, err = j.host.Meter.Reserve(ctx, *c.Reserve)
	case j.runner.Grants.List().Has(c.Ask.Grant):
		answer.Answer = policy.ForRun
	case j.host.Asker == nil:
		err = errors.New("there is nobody to ask")
	default:
		answer.Answer, err = j.runner.Grants.Ask(ctx, j.host.Asker, *c.Ask)
	}
	if exceeded, ok := errors.AsType[*budget.ExceededError](err); ok {
		answer.Exceeded = exceeded.Reason
	} else if err != nil {
		answer.Error = err.Error()
	}
	answer.Verdict, answer.UnknownPrice = accepted, errors.Is(err, budget.ErrUnknownPrice)
	return answer, hold
}

// plausible returns what a worker says that a call used. If a figure is negative,
// or large enough to overflow, it returns the most that the call could have used.
func plausible(used, worst event.Usage) event.Usage {
	const tooMany = 1 << 40
	figures := []float64{used.CostUSD, used.UncertainUSD, float64(used.InputTokens), float64(used.OutputTokens), float64(used.CachedTokens), float64(used.CacheWriteTokens), float64(used.ReasoningTokens)}
	if slices.Min(figures) < 0 || slices.Max(figures) > tooMany {
		return worst
	}
	used.Call = 0 // only the run numbers its reservations
	return used
}

// closeRequest settles a request's hold, if it has one. The caller holds mu.
func (j *job) closeRequest(id int, used event.Usage) {
	req := j.requests[id]
	delete(j.requests, id)
	req.closed = true
	req.withdraw()
	if !req.granted {
		used = event.Usage{}
	}
	if req.hold != nil {
		req.hold.Settle(used)
	}
}

// chargeRequests closes all that the holder has open. Each call that the worker
// may have made counts at its worst. The caller holds mu.
func (j *job) chargeRequests() {
	for id, req := range j.requests {
		j.closeRequest(id, req.worst)
	}
}

// releaseHoldsIfSilent charges and frees what a silent holder has reserved, so that no other call waits for it.
func (j *job) releaseHoldsIfSilent() {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.state == leased && len(j.requests) > 0 && j.runner.roster.quiet(j.holder.beat) >= silenceLimit {
		j.chargeRequests()
		j.logState()
	}
}
