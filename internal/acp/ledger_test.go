package acp

import (
	"context"
	"fmt"
	"testing"

	"swarm/internal/agent"
	"swarm/internal/budget"
	"swarm/internal/config"
	"swarm/protocol/event"
)

// costLog keeps the cost of each event.Usage.
type costLog []float64

func (l *costLog) Emit(b event.Body) {
	if used, ok := b.(*event.Usage); ok {
		*l = append(*l, used.CostUSD)
	}
}

func (l *costLog) Sync() error { return nil }

func TestSpendAfterTheBudgetsStopIsLogged(t *testing.T) {
	var costs costLog
	s := &session{
		Program: &Program{agents: New(Options{Settings: config.Settings{AgentReserve: 1}})},
		job:     agent.Job{Events: &costs, Meter: budget.Logged(budget.New(budget.Caps{USD: 1}, event.Usage{}), &costs)},
	}
	s.ctx, s.stop = context.WithCancelCause(t.Context())
	l, err := s.openLedger()
	if err != nil {
		t.Fatal(err)
	}
	l.report("session", 1)
	<-s.ctx.Done()
	l.report("session", 1.5)
	l.close()
	if got := fmt.Sprint(costs); got != "[1 0.5]" {
		t.Errorf("logged %s", got)
	}
}
