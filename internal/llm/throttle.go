package llm

import (
	"context"
	"math"
	"sync"
	"sync/atomic"
	"time"
)

// A throttle slows all the callers of one server together. A rate limit pauses
// everyone and halves how many calls may run at once; each success adds one back.
type throttle struct {
	served atomic.Int64 // counts the calls that have succeeded

	mu      sync.Mutex
	running int
	limit   int
	until   time.Time
	changed chan struct{} // closed when a call leaves
}

func newThrottle() *throttle {
	return &throttle{limit: math.MaxInt32, changed: make(chan struct{})}
}

// enter waits until a call may start. The call ends with leave.
func (t *throttle) enter(ctx context.Context) error {
	for {
		t.mu.Lock()
		pause, changed := time.Until(t.until), t.changed
		if pause <= 0 && t.running < t.limit {
			t.running++
			t.mu.Unlock()
			return nil
		}
		t.mu.Unlock()
		var resumed <-chan time.Time
		if pause > 0 {
			resumed, changed = time.After(pause), nil
		}
		select {
		case <-resumed:
		case <-changed:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (t *throttle) leave(succeeded bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.running--
	if succeeded {
		t.served.Add(1)
		t.limit++
	}
	close(t.changed)
	t.changed = make(chan struct{})
}

// pause holds every caller back for d.
func (t *throttle) pause(d time.Duration) {
	t.mu.Lock()
	defer t.mu.Unlock()
	now := time.Now()
	if now.After(t.until) { // one burst of refusals halves the limit once
		t.limit = max(1, min(t.limit, t.running)/2)
	}
	if until := now.Add(d); until.After(t.until) {
		t.until = until
	}
}
