package schedule

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"swarm/orchestrator/state"
	"swarm/protocol"
)

// patience is how long a plan that computes, sleeps or polls is given to make
// the call that is due. It halves each time that it runs out, since a plan may
// have a goroutine that never rests.
const (
	patience      = time.Minute
	leastPatience = 50 * time.Millisecond
)

// Order makes a resume repeat the order of the earlier attempts.
//
// Answers from the log cost no time. Given out at once, they would let one
// goroutine of the plan overtake another's merge, and so start a thread from
// another base than before, and pay for it again. The order only saves work:
// a call is still matched by its key, and is right in any order.
//
// A plan that has changed, or gets another answer, may never take a step that
// others wait for. While a call that could lead to that step is at work, it is
// waited for, however slow. Otherwise the step is passed over: at once if the
// plan can only wait, and else when patience runs out.
type Order struct {
	steps  []state.Step
	places map[state.Step]int

	mu      sync.Mutex
	taken   []bool
	next    int // the first step that is not taken
	waiting map[int]chan struct{}
	// open counts the calls under way, and aside those of them that are not in waiting, and cannot lead to a step.
	open, aside int
	patience    time.Duration
	timer       *time.Timer // runs while anything waits
}

// NewOrder returns the order of these steps.
func NewOrder(steps []state.Step) *Order {
	o := &Order{steps: steps, places: map[state.Step]int{}, taken: make([]bool, len(steps)), waiting: map[int]chan struct{}{}, patience: patience}
	o.timer = time.AfterFunc(patience, o.runOut)
	o.timer.Stop()
	for place, step := range steps {
		o.places[step] = place
	}
	return o
}

// Await returns when the steps that came before this one have been taken, or ctx ends.
func (o *Order) Await(ctx context.Context, step state.Step) {
	place, known := o.places[step]
	o.mu.Lock()
	if !known || place <= o.next || o.taken[place] {
		o.mu.Unlock()
		return
	}
	due := make(chan struct{})
	if o.waiting[place] = due; len(o.waiting) == 1 {
		o.timer.Reset(o.patience)
	}
	o.mu.Unlock()
	select {
	case <-due:
	case <-ctx.Done():
	}
}

// Take notes that a step has happened, or that nothing should wait for it.
func (o *Order) Take(step state.Step) {
	if place, known := o.places[step]; known {
		o.mu.Lock()
		defer o.mu.Unlock()
		o.taken[place] = true
		delete(o.waiting, place)
		o.advance()
	}
}

// Drop ends all waiting for steps, since no plan is left to take them.
func (o *Order) Drop() {
	for _, step := range o.steps {
		o.Take(step)
	}
}

// SetAside notes a call that cannot lead to a step, until done is called.
func (o *Order) SetAside() (done func()) { return o.count(&o.aside) }

func (o *Order) count(calls *int) (done func()) {
	add := func(n int) {
		o.mu.Lock()
		defer o.mu.Unlock()
		*calls += n
	}
	add(1)
	return func() { add(-1) }
}

// running notes a call that has to run, so that nothing waits for its answer.
// If no attempt has had that answer, no step can depend on it either.
func (o *Order) running(answer state.Step) (done func()) {
	if _, known := o.places[answer]; !known {
		return o.SetAside()
	}
	o.Take(answer)
	return func() {}
}

// Idle takes the word of the plan's runtime that only an answer can wake it.
func (o *Order) Idle(idle protocol.Idle) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if len(o.waiting) > 0 && idle.Open == len(o.waiting)+o.aside {
		o.passOver()
	}
}

func (o *Order) runOut() {
	o.mu.Lock()
	defer o.mu.Unlock()
	if len(o.waiting) > 0 && o.open <= len(o.waiting)+o.aside {
		o.patience = max(o.patience/2, leastPatience)
		o.passOver()
	}
	o.advance()
}

// passOver gives up the steps before the first that is waited for. The caller holds o.mu.
func (o *Order) passOver() {
	// Queries go all at once: a plan may have dropped thousands, and each wait takes a moment.
	first := slices.Min(slices.Collect(maps.Keys(o.waiting)))
	for place := o.next; place < len(o.steps); place++ {
		if place < first || o.steps[place].Kind == state.QueryAnswered && o.waiting[place] == nil {
			o.taken[place] = true
		}
	}
	o.advance()
}

// advance wakes the step that is due, and starts the wait for the next. The caller holds o.mu.
func (o *Order) advance() {
	for o.next < len(o.taken) && o.taken[o.next] {
		o.next++
	}
	if due := o.waiting[o.next]; due != nil {
		close(due)
		delete(o.waiting, o.next)
	}
	if o.timer.Stop(); len(o.waiting) > 0 {
		o.timer.Reset(o.patience)
	}
}
