package orchestrator

import "sync"

// slots limits how much runs at once, and serves requests in the order of
// their tickets, not in that in which their goroutines happen to be scheduled.
type slots struct {
	mu      sync.Mutex
	free    int
	waiting []chan struct{}
}

func newSlots(n int) *slots { return &slots{free: n} }

// ticket joins the queue without blocking. The holder must receive from the
// channel and then call release, even if it no longer has anything to do.
func (s *slots) ticket() <-chan struct{} {
	turn := make(chan struct{})
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.free > 0 {
		s.free--
		close(turn)
	} else {
		s.waiting = append(s.waiting, turn)
	}
	return turn
}

func (s *slots) release() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.waiting) == 0 {
		s.free++
		return
	}
	close(s.waiting[0])
	s.waiting = s.waiting[1:]
}
