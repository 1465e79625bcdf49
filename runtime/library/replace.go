package library

import (
	"context"
	"fmt"
	"math/rand"
	randv2 "math/rand/v2"
	"reflect"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
)

// replacements returns the symbols of a package that plans get in place of the real ones.
func (l *Library) replacements(importPath string) symbols {
	m := l.machine
	switch importPath {
	case "fmt":
		return symbols{
			"Print":   func(a ...any) (int, error) { return fmt.Fprint(m.Stdout, a...) },
			"Printf":  func(format string, a ...any) (int, error) { return fmt.Fprintf(m.Stdout, format, a...) },
			"Println": func(a ...any) (int, error) { return fmt.Fprintln(m.Stdout, a...) },
		}
	case "math/rand":
		return l.seededRandom()
	case "time":
		return l.watchedTime()
	case "context":
		return l.watchedContext()
	}
	return nil
}

// replaceMethods guards the goroutines that methods start, and watches the timers that they change.
func (l *Library) replaceMethods() {
	m := l.machine
	replace := func(name string, method any) { m.SetMethod(name, reflect.ValueOf(method)) }
	replace("Go", func(g *errgroup.Group, f func() error) { g.Go(l.guardTask(f)) })
	replace("TryGo", func(g *errgroup.Group, f func() error) bool { return g.TryGo(l.guardTask(f)) })
	replace("Go", func(wg *sync.WaitGroup, f func()) { wg.Go(m.Guarded(f)) })

	replace("Reset", func(t *time.Timer, d time.Duration) bool { m.Timers.ArmTimer(t, d); return t.Reset(d) })
	replace("Stop", func(t *time.Timer) bool { m.Timers.Disarm(t); return t.Stop() })
	replace("Reset", func(t *time.Ticker, d time.Duration) { t.Reset(d); m.Timers.ArmTicker(t) })
	replace("Stop", func(t *time.Ticker) { m.Timers.Disarm(t); t.Stop() })
}

// guardTask is Machine.Guarded for a task of an errgroup.
func (l *Library) guardTask(f func() error) func() error {
	run := l.machine.Caller()
	return func() (err error) {
		if panicked := run.Guard(func() { err = f() }); panicked != nil {
			return panicked
		}
		return err
	}
}

func (l *Library) watchedTime() symbols {
	timers := &l.machine.Timers
	armed := func(t *time.Timer, d time.Duration) *time.Timer {
		timers.ArmTimer(t, d)
		return t
	}
	newTicker := func(d time.Duration) *time.Ticker {
		t := time.NewTicker(d)
		timers.ArmTicker(t)
		return t
	}
	return symbols{
		"Sleep":     timers.Sleep,
		"NewTimer":  func(d time.Duration) *time.Timer { return armed(time.NewTimer(d), d) },
		"After":     func(d time.Duration) <-chan time.Time { return armed(time.NewTimer(d), d).C },
		"AfterFunc": func(d time.Duration, f func()) *time.Timer { return armed(time.AfterFunc(d, l.machine.Guarded(f)), d) },
		"NewTicker": newTicker,
		"Tick": func(d time.Duration) <-chan time.Time {
			if d <= 0 {
				return nil
			}
			return newTicker(d).C
		},
	}
}

func (l *Library) watchedContext() symbols {
	type (
		ctx    = context.Context
		cancel = context.CancelFunc
	)
	armed := func(c ctx, stop cancel) (ctx, cancel) {
		l.machine.Timers.ArmContext(c)
		return c, stop
	}
	return symbols{
		"AfterFunc":    func(c ctx, f func()) func() bool { return context.AfterFunc(c, l.machine.Guarded(f)) },
		"WithDeadline": func(c ctx, t time.Time) (ctx, cancel) { return armed(context.WithDeadline(c, t)) },
		"WithTimeout":  func(c ctx, d time.Duration) (ctx, cancel) { return armed(context.WithTimeout(c, d)) },
		"WithDeadlineCause": func(c ctx, t time.Time, cause error) (ctx, cancel) {
			return armed(context.WithDeadlineCause(c, t, cause))
		},
		"WithTimeoutCause": func(c ctx, d time.Duration, cause error) (ctx, cancel) {
			return armed(context.WithTimeoutCause(c, d, cause))
		},
	}
}

// Seed restarts the sequence behind math/rand's top-level functions.
func (l *Library) Seed(seed uint64) { l.random.Seed(int64(seed)) }

// seededRandom draws from the run's seed. As in Go, rand.Seed does nothing.
func (l *Library) seededRandom() symbols {
	r := l.random
	return symbols{
		"ExpFloat64": r.ExpFloat64, "Float32": r.Float32, "Float64": r.Float64, "NormFloat64": r.NormFloat64,
		"Int": r.Int, "Int31": r.Int31, "Int31n": r.Int31n, "Int63": r.Int63, "Int63n": r.Int63n, "Intn": r.Intn,
		"Uint32": r.Uint32, "Uint64": r.Uint64, "Perm": r.Perm, "Shuffle": r.Shuffle,
		// Rand.Read keeps state that the source's lock does not cover.
		"Read": func(p []byte) (int, error) { return rand.New(r).Read(p) },
	}
}

// lockedSource is a rand.Source that many goroutines may share.
type lockedSource struct {
	mu  sync.Mutex
	pcg randv2.PCG
}

func (s *lockedSource) Seed(seed int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.pcg.Seed(uint64(seed), 0)
}

func (s *lockedSource) Int63() int64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	return int64(s.pcg.Uint64() >> 1)
}
