package acp

import (
	"context"
	"crypto/rand"
	"errors"
	"sync"
	"time"

	sdk "github.com/coder/acp-go-sdk"

	"swarm/internal/budget"
	"swarm/protocol/event"
)

// ledger holds one thread's agent to the run's budget. An outside agent cannot
// be asked before each model call, so the thread reserves a sum at its start, and
// more whenever the tally says that the next call might not fit.
//
// If the budget has no more to give at once, the agent's turn is paused: it is
// cancelled, which makes the agent say what it really spent. That is booked, and the
// thread waits, holding nothing, until it may go on or the budget refuses it.
// A guess is never booked while the truth can still be had.
//
// It is also the Meter of the thread's reviews, which are paid from the same
// sum. In the run's own queue they could wait behind a thread that waits for this one.
type ledger struct {
	*session

	mu     sync.Mutex
	tally  *tally // of the current process
	holds  []budget.Hold
	held   float64
	booked float64
	pauses int
}

const (
	// atOnce is how long a running agent's thread waits for a reservation.
	atOnce = 50 * time.Millisecond
	// roughReserves is how many reserves a rough guess may hold before the agent is paused to correct it.
	roughReserves = 4
	// mostExtraCalls bounds how many more calls a thread reserves after a pause. Each
	// pause may waste one, so a thread that is paused again and again asks for more.
	mostExtraCalls = 3
)

func (s *session) openLedger() (*ledger, error) {
	l := &ledger{session: s, tally: &tally{}}
	l.newProcess()
	return l, l.reserve(s.ctx, l.agents.Settings.AgentReserve, false)
}

// newProcess starts a new tally, and returns what this run's outside agents have left of its budget.
func (l *ledger) newProcess() (left float64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	t := &tally{
		charge: l.agents.Models.Charge, model: l.job.Model,
		totals: map[sdk.SessionId]float64{}, due: l.tally.due, priced: l.tally.priced,
	}
	l.tally = t
	return max(l.agents.Settings.Budget-l.agents.spend(0), l.held) - t.due.CostUSD
}

// count tells the tally something.
func (l *ledger) count(tell func(*tally)) {
	l.mu.Lock()
	defer l.mu.Unlock()
	tell(l.tally)
}

func (l *ledger) step() float64 { return l.agents.Settings.AgentReserve / 4 }

// callsAhead is how many model calls must fit for the agent to go on.
func (l *ledger) callsAhead() float64 {
	if l.tally.late {
		return 2
	}
	return 1
}

func (l *ledger) reserve(ctx context.Context, usd float64, underway bool) error {
	// The budget raises a model's reservations to its dearest bill. These bills are sums, so each has a name of its own.
	hold, err := l.job.Meter.Reserve(ctx, budget.Estimate{Model: l.Name + " " + rand.Text()[:6], USD: usd, Underway: underway})
	if err == nil {
		l.holds, l.held = append(l.holds, hold), l.held+usd
	}
	return err
}

// reserveAtOnce reports whether usd could be reserved with no wait. If the budget is used up, it stops the agent.
func (l *ledger) reserveAtOnce(usd float64) bool {
	ctx, cancel := context.WithTimeout(l.ctx, atOnce)
	defer cancel()
	err := l.reserve(ctx, usd, true)
	if err != nil && !errors.Is(err, ctx.Err()) {
		l.stop(err)
	}
	return err == nil
}

// covers reports whether the agent's next model call is within the thread's reservations.
func (l *ledger) covers() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	guess, next, rough := l.tally.most()
	if rough && guess > roughReserves*l.agents.Settings.AgentReserve {
		return false
	}
	if l.tally.due.CostUSD >= l.held {
		l.book()
	}
	for want := l.tally.due.CostUSD + guess + next*l.callsAhead(); l.held == 0 || l.held < want; {
		// No more than it holds already, or a high guess could close the budget to everyone.
		if !l.reserveAtOnce(max(l.step(), min(want-l.held, l.held))) {
			return false
		}
	}
	return true
}

// checkCap stops an agent that has taken the run past its cap, even if it has finished.
func (l *ledger) checkCap() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if due := l.tally.due.CostUSD; due > 0 && due >= l.held {
		l.book()
		l.reserveAtOnce(1e-6)
	}
}

// await returns when a turn may begin, or the agent is stopped.
func (l *ledger) await(paused bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	_, next, _ := l.tally.most()
	if paused {
		l.pauses++
	} else if l.tally.due.CostUSD+max(next, l.step()) <= l.held {
		return
	}
	l.book()
	if err := l.reserve(l.ctx, max(l.step(), next*(l.callsAhead()+float64(min(max(l.pauses-1, 0), mostExtraCalls)))), false); err != nil {
		l.stop(err)
	}
}

// payForStart returns when a plain program may start, or is stopped. Each start is charged the whole reserve.
func (l *ledger) payForStart() {
	l.mu.Lock()
	defer l.mu.Unlock()
	reserve := l.agents.Settings.AgentReserve
	if l.tally.due.CostUSD > 0 {
		l.book()
		if err := l.reserve(l.ctx, reserve, false); err != nil {
			l.stop(err)
			return
		}
	}
	l.tally.due = event.Usage{CostUSD: reserve, Estimated: true}
}

// book settles what is due, and gives up every reservation.
func (l *ledger) book() {
	used := l.tally.due
	if used != (event.Usage{}) {
		used.Model = l.Name
	}
	if len(l.holds) == 0 { // it was spent between the last reservation and a stop
		l.holds = append(l.holds, budget.LogOnly(l.job.Events))
	}
	l.booked += used.CostUSD
	l.agents.spend(used.CostUSD)
	for _, hold := range l.holds {
		hold.Settle(used)
		used = event.Usage{}
	}
	l.tally.due, l.holds, l.held = event.Usage{}, nil, 0
}

// close books the rest. The agent must have ended.
func (l *ledger) close() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if due := &l.tally.due; l.prompted && !l.tally.priced {
		due.CostUSD, due.Estimated = max(due.CostUSD, l.agents.Settings.AgentReserve-l.booked), true
	}
	l.book()
}

// Reserve implements budget.Meter.
func (l *ledger) Reserve(context.Context, budget.Estimate) (budget.Hold, error) {
	return func(used event.Usage) { l.count(func(t *tally) { t.due.Add(used) }) }, context.Cause(l.ctx)
}

// Stop implements budget.Meter.
func (l *ledger) Stop(reason string) { l.job.Meter.Stop(reason) }
