package orchestrator

import (
	"context"
	"maps"
	"slices"
	"strconv"
	"sync"
	"time"

	"swarm/protocol/event"
)

// A plan that has changed may never take a step that others wait for. After
// this long without progress the step is passed over, and after this many such
// steps the order is given up.
const (
	sequencePatience = time.Second
	sequenceSkips    = 3
)

// sequence makes a resume repeat the order of the earlier attempts.
//
// Answers from the log cost no time. Given out at once, they would let one
// goroutine of the plan overtake another's merge, and so start a thread from
// another base than before, and pay for it again. The order only saves work:
// a call is still matched by its key, and is right in any order.
type sequence struct {
	places map[step]int

	mu      sync.Mutex
	taken   []bool
	next    int // the first step that is not taken
	waiting map[int]chan struct{}
	timer   *time.Timer
	skips   int
}

// step is one thing that happened, in the same words in every attempt.
type step string

func askedStep(key string) step    { return step("asked " + key) }
func answeredStep(key string) step { return step("answered " + key) }
func mergingStep(n int) step       { return step("merging " + strconv.Itoa(n)) }
func mergedStep(n int) step        { return step("merged " + strconv.Itoa(n)) }

// newSequence orders the steps by when each first happened.
func newSequence(events []event.Event) *sequence {
	s := &sequence{places: map[step]int{}, waiting: map[int]chan struct{}{}}
	add := func(name step) {
		if _, known := s.places[name]; !known {
			s.places[name], s.taken = len(s.taken), append(s.taken, false)
		}
	}
	keys := map[string]string{} // of the plan's threads, by ID
	for _, e := range events {
		switch b := e.Body.(type) {
		case *event.LoopStarted:
			// A loop replays by turns, and a child that finished makes no calls again.
			return &sequence{}
		case *event.ThreadQueued:
			if b.Repairs == "" {
				keys[e.Thread] = b.Key
				add(askedStep(b.Key))
			}
		case *event.ThreadFinished:
			if key := keys[e.Thread]; key != "" {
				add(answeredStep(key))
			}
		case *event.QueryFinished:
			add(answeredStep(b.Key))
		case *event.MergeStarted:
			add(mergingStep(b.Request))
		case *event.MergeFinished:
			add(mergedStep(b.Request))
		}
	}
	return s
}

// await returns when the steps that came before this one have been taken.
func (s *sequence) await(ctx context.Context, name step) {
	place, known := s.places[name]
	s.mu.Lock()
	if !known || place <= s.next || s.taken[place] {
		s.mu.Unlock()
		return
	}
	turn := make(chan struct{})
	s.waiting[place] = turn
	s.advance()
	s.mu.Unlock()
	select {
	case <-turn:
	case <-ctx.Done():
	}
}

// take notes that a step has happened, or that nothing should wait for it.
func (s *sequence) take(name step) {
	if place, known := s.places[name]; known {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.taken[place] = true
		s.advance()
	}
}

// advance wakes the step whose turn it is. The caller holds s.mu.
func (s *sequence) advance() {
	for ; s.next < len(s.taken); s.next++ {
		if turn := s.waiting[s.next]; turn != nil {
			close(turn)
			delete(s.waiting, s.next)
		}
		if !s.taken[s.next] {
			break
		}
	}
	if s.timer != nil {
		s.timer.Stop()
	}
	if len(s.waiting) > 0 {
		s.timer = time.AfterFunc(sequencePatience, s.skip)
	}
}

func (s *sequence) skip() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.waiting) == 0 {
		return
	}
	upTo := slices.Min(slices.Collect(maps.Keys(s.waiting)))
	if s.skips++; s.skips >= sequenceSkips {
		upTo = len(s.taken)
	}
	for i := s.next; i < upTo; i++ {
		s.taken[i] = true
	}
	s.advance()
}
