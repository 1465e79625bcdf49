package orchestrator

import (
	"sync"

	"swarm/protocol/event"
)

// ledger adds up usage and evidence over every attempt, by reading the log.
type ledger struct {
	mu    sync.Mutex
	tally event.Tally
	costs map[string]float64 // by thread
}

func newLedger(earlier []event.Event) *ledger {
	l := &ledger{costs: map[string]float64{}}
	for _, e := range earlier {
		l.add(e)
	}
	return l
}

func (l *ledger) add(e event.Event) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.tally.Add(e)
	if usage, ok := e.Body.(*event.Usage); ok {
		l.costs[e.Thread] += usage.CostUSD
	}
}

func (l *ledger) totals() event.Tally {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.tally
}

func (l *ledger) cost(thread string) float64 {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.costs[thread]
}
