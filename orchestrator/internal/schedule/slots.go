package schedule

import (
	"context"
	"sync"
)

// Slots limits how much runs at once. It serves requests in the order of their
// tickets, not in that in which their goroutines happen to be scheduled.
type Slots struct {
	mu      sync.Mutex
	free    int
	waiting []*Ticket
}

// NewSlots returns n slots.
func NewSlots(n int) *Slots { return &Slots{free: n} }

// A Ticket is a place in the queue for a slot. Call Release, whether or not it was served.
type Ticket struct {
	slots    *Slots
	served   chan struct{}
	released bool
}

// Ticket joins the queue without blocking.
func (s *Slots) Ticket() *Ticket {
	t := &Ticket{slots: s, served: make(chan struct{})}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.waiting = append(s.waiting, t)
	s.serve()
	return t
}

// Wait returns when the ticket has a slot, or with ctx's error as soon as that ends.
func (t *Ticket) Wait(ctx context.Context) error {
	select {
	case <-t.served:
	case <-ctx.Done():
	}
	return ctx.Err()
}

// Release gives up the slot, or the place in the queue.
func (t *Ticket) Release() {
	s := t.slots
	s.mu.Lock()
	defer s.mu.Unlock()
	select {
	case <-t.served:
		if !t.released {
			s.free++
			s.serve()
		}
	default:
	}
	t.released = true
}

func (s *Slots) serve() {
	for ; s.free > 0 && len(s.waiting) > 0; s.waiting = s.waiting[1:] {
		if t := s.waiting[0]; !t.released {
			s.free--
			close(t.served)
		}
	}
}
