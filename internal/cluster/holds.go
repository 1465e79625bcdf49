package cluster

import (
	"context"
	"errors"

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
	answer reply
	hold   budget.Hold
	told   bool // the worker may know that it has the hold
	closed bool
}

// await returns the answer to a Reserve or an Ask, or "again" if ctx ends first.
func (j *job) await(ctx context.Context, l *lease, c call) reply {
	req := j.open(l, c)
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
	if req.hold != nil && !req.told {
		req.told = true
		j.logState() // so that a resume counts it, whatever becomes of this process
	}
	return req.answer
}

// open finds the request, or starts on it. It returns nil if the lease is over.
func (j *job) open(l *lease, c call) *request {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.holder != l {
		return nil
	}
	if req := l.requests[c.ID]; req != nil {
		return req
	}
	ctx, withdraw := context.WithCancel(j.runner.life)
	req := &request{withdraw: withdraw, answered: make(chan struct{})}
	if e := c.Reserve; e != nil {
		req.worst = event.Usage{Model: e.Model, CostUSD: max(e.USD, 0), InputTokens: max(e.Tokens, 0), Unpriced: e.Unpriced, Estimated: true}
	}
	l.requests[c.ID] = req
	j.runner.spawn(func() {
		defer close(req.answered)
		answer, hold := j.consult(ctx, c, req.worst)
		j.mu.Lock()
		defer j.mu.Unlock()
		if req.answer, req.hold = answer, hold; req.closed && hold != nil {
			hold.Settle(event.Usage{})
		}
	})
	return req
}

// consult puts a request to the budget or to the user.
func (j *job) consult(ctx context.Context, c call, worst event.Usage) (answer reply, hold budget.Hold) {
	var err error
	switch {
	case c.Reserve != nil:
		hold, err = j.host.Meter.Reserve(ctx, estimateOf(worst))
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
	answer.Verdict = accepted
	return answer, hold
}

func estimateOf(worst event.Usage) budget.Estimate {
	return budget.Estimate{Model: worst.Model, USD: worst.CostUSD, Tokens: worst.InputTokens, Unpriced: worst.Unpriced}
}

// plausible returns what a worker says that a call used or, if that would
// give money back, the most that it could have.
func plausible(used, worst event.Usage) event.Usage {
	const tooMany = 1 << 40
	counts := [...]int64{used.InputTokens, used.OutputTokens, used.CachedTokens, used.ReasoningTokens}
	for _, n := range counts {
		if n < 0 || n > tooMany {
			return worst
		}
	}
	if used.CostUSD < 0 || used.CostUSD > tooMany {
		return worst
	}
	return used
}

// settle closes a request. The caller holds mu, and takes it off its lease.
func (j *job) settle(req *request, used event.Usage) {
	req.closed = true
	req.withdraw()
	if !req.told {
		used = event.Usage{}
	}
	if req.hold != nil {
		req.hold.Settle(used)
	}
}

// closeRequests closes all that a lease has open. With charge, each call that
// the worker may have made counts at its worst. The caller holds mu.
func (j *job) closeRequests(l *lease, charge bool) {
	for id, req := range l.requests {
		var used event.Usage
		if charge {
			used = req.worst
		}
		j.settle(req, used)
		delete(l.requests, id)
	}
}

// forfeit frees what a silent worker holds, so that no other call waits for it.
func (j *job) forfeit(l *lease) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.holder == l && len(l.requests) > 0 && j.quiet() >= silence {
		j.closeRequests(l, true)
		j.logState()
	}
}
