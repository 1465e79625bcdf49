package ui

import (
	"context"
	"os/signal"
	"slices"
	"syscall"
	"time"

	"swarm/internal/policy"
	"swarm/internal/ui/canvas"
	"swarm/internal/ui/format"
	"swarm/internal/ui/live"
)

const (
	// screenDelay keeps a run that is over at once from flashing the screen.
	screenDelay = 200 * time.Millisecond
	// mostHeld is how much a plan may print behind the live view before it gets the terminal back.
	mostHeld = 16 << 20
)

// screen opens the live view once the run has work, and hands over to plain lines when it closes.
type screen struct {
	*plainView
	config   live.Config
	asks     []*live.Ask
	proposal *live.Proposal

	stop context.CancelFunc // nil until it opens or closes
	done chan struct{}
}

func newScreen(o Options, plain *plainView) *screen {
	s := &screen{plainView: plain, done: make(chan struct{})}
	s.config = live.Config{
		In: o.Stdin, Out: o.Stderr, Canvas: canvas.Canvas{Paint: plain.paint}, Redact: plain.redact,
		Lock: &plain.mu, Run: plain.run, Asks: &s.asks, Proposal: &s.proposal, Controls: o.Controls,
	}
	return s
}

// follow is called after each event, with the lock held.
func (s *screen) follow() {
	if over := s.run.Result != nil || s.held.bytes > mostHeld; over && s.stop != nil {
		s.stop()
	} else if !over && s.run.Busy() {
		s.open()
	}
}

func (s *screen) open() {
	if s.stop != nil {
		return
	}
	// A signal from outside may be about to end the process, which must not find the terminal raw.
	ctx, cancel := context.WithCancel(context.Background())
	ctx, unhook := signal.NotifyContext(ctx, syscall.SIGINT, syscall.SIGTERM)
	s.stop = cancel
	go func() {
		again := s.show(ctx)
		unhook()
		close(s.done)
		if again {
			s.config.Interrupt()
		}
	}()
}

// show reports whether the live view ended with a second Ctrl-C.
func (s *screen) show(ctx context.Context) (again bool) {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(screenDelay):
	}
	s.locked(func() { s.held.on = true })
	again, err := live.Run(ctx, s.config)
	hidden := !again && err == nil && ctx.Err() == nil
	s.locked(func() {
		s.held.release()
		s.showProgress()
		if hidden {
			s.say("Run %s goes on. Ctrl-C stops it.", s.run.ID())
		}
		if err != nil {
			s.warn(s.redact("the live view failed, and the run goes on without it: " + err.Error()))
		}
	})
	return again
}

func (s *screen) close() {
	s.locked(func() {
		if s.stop == nil {
			s.stop = func() {}
			close(s.done)
		}
		s.stop()
	})
	<-s.done
}

// ask reports false if the live view has closed, or ctx has ended, with no answer.
func (s *screen) ask(ctx context.Context, q policy.Ask) (answer policy.Answer, ok bool) {
	ask := live.NewAsk(q)
	s.locked(func() {
		s.asks = append(s.asks, ask)
		s.open()
	})
	defer s.locked(func() { s.asks = slices.DeleteFunc(s.asks, func(a *live.Ask) bool { return a == ask }) })
	select {
	case answer = <-ask.Answered():
		return answer, true
	case <-s.done:
	case <-ctx.Done():
	}
	return policy.Deny, false
}

// propose is ask for a proposal.
func (s *screen) propose(ctx context.Context, title string, lines []format.Styled) (verdict live.Verdict, ok bool) {
	proposal := &live.Proposal{Title: title, Lines: lines, Answered: make(chan live.Verdict, 1)}
	s.locked(func() {
		s.proposal = proposal
		s.open()
	})
	defer s.locked(func() { s.proposal = nil })
	select {
	case verdict = <-proposal.Answered:
		return verdict, true
	case <-s.done:
	case <-ctx.Done():
	}
	return verdict, false
}
