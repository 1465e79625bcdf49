package machine

import (
	"context"
	"maps"
	"reflect"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// Timers knows whether the clock may yet wake one of a plan's goroutines. A plan
// that is blocked with no such hope, and no call to the host open, is deadlocked.
type Timers struct {
	sleepers  atomic.Int64
	listeners atomic.Int64 // goroutines that are receiving from a channel of times

	mu      sync.Mutex
	armed   map[any]alarm
	pruneAt int
}

type alarm struct {
	due   time.Time       // zero for a ticker
	ctx   context.Context // set for a context's deadline
	sends bool            // it only sends on a channel, so it wakes no one unless someone listens
}

func (a alarm) over() bool {
	return a.ctx != nil && a.ctx.Err() != nil || !a.due.IsZero() && time.Now().After(a.due)
}

// Sleep is time.Sleep.
func (t *Timers) Sleep(d time.Duration) {
	t.sleepers.Add(1)
	defer t.sleepers.Add(-1)
	time.Sleep(d)
}

// ArmTimer notes that timer fires in d.
func (t *Timers) ArmTimer(timer *time.Timer, d time.Duration) {
	t.arm(timer, alarm{due: time.Now().Add(d), sends: timer.C != nil})
}

// ArmTicker notes that ticker is ticking.
func (t *Timers) ArmTicker(ticker *time.Ticker) { t.arm(ticker, alarm{sends: true}) }

// ArmContext notes that ctx has a deadline.
func (t *Timers) ArmContext(ctx context.Context) { t.arm(ctx, alarm{ctx: ctx}) }

// Disarm notes that a timer or a ticker was stopped.
func (t *Timers) Disarm(timer any) {
	t.mu.Lock()
	defer t.mu.Unlock()
	delete(t.armed, timer)
}

func (t *Timers) arm(key any, a alarm) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.armed == nil {
		t.armed = map[any]alarm{}
	}
	if len(t.armed) >= t.pruneAt {
		maps.DeleteFunc(t.armed, func(_ any, a alarm) bool { return a.over() })
		t.pruneAt = 2*len(t.armed) + 64
	}
	t.armed[key] = a
}

// Pending reports whether a goroutine sleeps or a timer may still wake one.
func (t *Timers) Pending() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, a := range t.armed {
		if !a.over() && (!a.sends || t.listeners.Load() > 0) {
			return true
		}
	}
	return t.sleepers.Load() > 0
}

func carriesTimes(channel reflect.Value) bool {
	return channel.IsValid() && channel.Type().Elem() == reflect.TypeFor[time.Time]()
}

// Receive is the receive operator. Like Select, it is here to count the listeners.
func (m *Machine) Receive(channel reflect.Value) (reflect.Value, bool) {
	if carriesTimes(channel) {
		m.Timers.listeners.Add(1)
		defer m.Timers.listeners.Add(-1)
	}
	return channel.Recv()
}

// Select is the select statement.
func (m *Machine) Select(cases []reflect.SelectCase) (chosen int, received reflect.Value, ok bool) {
	if slices.ContainsFunc(cases, func(c reflect.SelectCase) bool { return carriesTimes(c.Chan) }) {
		m.Timers.listeners.Add(1)
		defer m.Timers.listeners.Add(-1)
	}
	return reflect.Select(cases)
}
