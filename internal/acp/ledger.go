package acp

import (
	"context"
	"sync"

	"swarm/internal/budget"
	"swarm/protocol/event"
)

// ledger holds one thread's agent to the run's budget. An outside agent cannot
// be asked before each model call, so the thread reserves a sum at its start.
// Once the reported cost has used that up, it is settled and a further step is
// reserved; if the budget has none, the agent is stopped.
//
// It is also the Meter of the thread's reviews, which are paid from the same
// sum. In the run's own queue they could wait behind a thread that waits for this one.
type ledger struct {
	*session

	renewing sync.Mutex // held while hold changes
	hold     budget.Hold
	held     float64
	renewals sync.WaitGroup

	mu       sync.Mutex
	unbilled event.Usage
	costs    map[string]float64 // the total that each session has reported
}

func (s *session) openLedger() (l *ledger, err error) {
	l = &ledger{session: s, held: s.agents.Settings.AgentReserve, costs: map[string]float64{}}
	l.hold, err = s.job.Meter.Reserve(s.ctx, budget.Estimate{Model: s.Name, USD: l.held})
	return l, err
}

// report takes a session's total cost so far. It does not block.
func (l *ledger) report(session string, usd float64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	before := l.costs[session]
	l.costs[session] = max(before, usd)
	if usd > before {
		l.unbilled.CostUSD += usd - before
		l.renewals.Go(l.renew)
	}
}

// renew returns once what has been spent is within a reservation, or the agent is stopped.
func (l *ledger) renew() {
	l.renewing.Lock()
	defer l.renewing.Unlock()
	for l.ctx.Err() == nil {
		l.mu.Lock()
		used := l.unbilled
		if used.CostUSD < l.held {
			l.mu.Unlock()
			return
		}
		l.unbilled = event.Usage{}
		l.mu.Unlock()

		l.settle(used)
		l.held = l.agents.Settings.AgentReserve / 4
		hold, err := l.job.Meter.Reserve(l.ctx, budget.Estimate{Model: l.Name + ", continued", USD: l.held, Underway: true})
		if err != nil {
			l.stop(err)
			return
		}
		l.hold = hold
	}
}

func (l *ledger) settle(used event.Usage) {
	if used != (event.Usage{}) {
		used.Model = l.Name
	}
	l.hold.Settle(used)
	l.hold = budget.LogOnly(l.job.Events) // for what is spent between the last reservation and a stop
}

// close settles the rest. The context must have ended, and the agent with it.
func (l *ledger) close() {
	l.renewals.Wait()
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.prompted && len(l.costs) == 0 {
		l.unbilled.CostUSD, l.unbilled.Estimated = max(l.unbilled.CostUSD, l.agents.Settings.AgentReserve), true
	}
	l.settle(l.unbilled)
}

// Reserve implements budget.Meter.
func (l *ledger) Reserve(context.Context, budget.Estimate) (budget.Hold, error) {
	l.renew()
	return l.add, context.Cause(l.ctx)
}

// Stop implements budget.Meter.
func (l *ledger) Stop(reason string) { l.job.Meter.Stop(reason) }

// add adds to what the thread has used.
func (l *ledger) add(used event.Usage) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.unbilled.Add(used)
}
