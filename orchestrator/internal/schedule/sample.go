package schedule

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"swarm/orchestrator/internal/recorder"
	"swarm/orchestrator/state"
	"swarm/protocol/event"
)

// A sampler lets a few agents run, and holds the rest. The plan gets no answer for those: it might
// give them up, or pay to ask again. Once it can only wait for them, it is stopped.
type sampler struct {
	mu   sync.Mutex
	on   bool
	left int // of the sample's size
	// calls counts those under way. Of them, coming are agents that may yet turn out to need no run, and held will not run.
	calls, coming, held int
	waiting             []candidate
	choosing            *time.Timer
	stopPlan            func()
	stopped             atomic.Bool
}

type candidate struct {
	number int
	begun  bool // in an earlier attempt
	chosen chan bool
}

// Sample lets only n of the agents that are asked for from now on run, spread over their batch, and keeps the attempt from landing.
func (s *Scheduler) Sample(n int) {
	s.Recorder.Emit(&event.Sample{Size: n})
	s.sample.mu.Lock()
	defer s.sample.mu.Unlock()
	s.sample.on, s.sample.left = true, n
}

// StopWith names the function that ends the plan once its sample has run. Call it before the plan starts.
func (s *Scheduler) StopWith(stop func()) { s.sample.stopPlan = stop }

// Unpaid says why the attempt may pay for no repair, or is "".
func (s *Scheduler) Unpaid() string {
	return recorder.Read(s.Recorder, func(run *state.Run) string {
		switch {
		case run.PaysNothing:
			return "a reject pays for no repair; swarm resume does"
		case run.Sampling || run.Meta.Revision && len(run.Held()) > 0:
			return "a sample pays for no repair; swarm resume does"
		}
		return ""
	})
}

func (p *sampler) count(what *int, n int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	*what += n
	p.advance()
}

// expect notes an agent's thread, if there is a sample. settled is for when it is known whether it has to run.
func (p *sampler) expect() (settled func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !p.on {
		return nil
	}
	p.coming++
	return sync.OnceFunc(func() { p.count(&p.coming, -1) })
}

// advance does what is due. The caller holds p.mu.
func (p *sampler) advance() {
	if p.held > 0 && p.held == p.calls {
		p.stopped.Store(true)
		p.stopPlan()
	}
	if p.choosing != nil {
		p.choosing.Stop()
	}
	if p.coming == 0 && len(p.waiting) > 0 {
		p.choosing = time.AfterFunc(burst, p.choose)
	}
}

// choose takes those that have begun, and then the middle one of each equal share of those that wait.
func (p *sampler) choose() {
	p.mu.Lock()
	defer p.mu.Unlock()
	slices.SortFunc(p.waiting, func(a, b candidate) int { return cmp.Compare(a.number, b.number) })
	p.waiting = slices.DeleteFunc(p.waiting, func(c candidate) bool {
		if !c.begun || p.left == 0 {
			return false
		}
		p.left--
		c.chosen <- true
		return true
	})
	all, n, taken := len(p.waiting), min(p.left, len(p.waiting)), 0
	for i, c := range p.waiting {
		chosen := taken < n && i == (2*taken+1)*all/(2*n)
		if c.chosen <- chosen; chosen {
			taken++
		}
	}
	p.waiting, p.left, p.held = nil, p.left-n, p.held+all-n
	p.advance()
}

// inSample reports whether a thread is to run. For one that is not, it returns only once the plan has been stopped.
func (s *Scheduler) inSample(ctx context.Context, r *request) (bool, error) {
	if r.settled == nil {
		return true, nil
	}
	r.ticket.Release() // the rest of the batch needs the slot, to find out whether it has to run
	s.awaitBatch(ctx)
	c := candidate{r.Number, r.saved.Base != "" && r.saved.Outcome == nil, make(chan bool, 1)}
	s.sample.mu.Lock()
	s.sample.waiting = append(s.sample.waiting, c)
	s.sample.mu.Unlock()
	r.settled()
	if <-c.chosen {
		r.ticket = s.threadSlots.Ticket()
		return true, r.ticket.Wait(ctx)
	}
	<-ctx.Done()
	return false, nil
}
