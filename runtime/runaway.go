package runtime

import (
	goruntime "runtime"
	"time"
)

// Interpreted code is slow, so a plan that runs away can take minutes to reach
// a limit. This file catches it by its trend.
const (
	trendWindow  = 10 * time.Second
	trendWindows = 2        // in a row
	steadyGrowth = 64 << 20 // in one window, beyond the size of the context
	manyRunnable = 1000
)

// load is one look at the process.
type load struct {
	at              time.Time
	memory, live    int64 // in bytes: all that is in use, and what the last collection kept
	runnable, ended int64 // goroutines
}

func currentLoad() load {
	m := readMetrics("/gc/heap/live:bytes", "/sched/goroutines/runnable:goroutines", "/sched/goroutines-created:goroutines")
	return load{at: time.Now(), memory: memoryInUse(), live: m[0], runnable: m[1], ended: m[2] - int64(goruntime.NumGoroutine())}
}

// trend follows a plan from its last call to the host. The zero value starts anew.
type trend struct {
	start   load // of the window; its memory is the peak until then
	peak    int64
	growing int // windows in a row
}

// observe returns the plan's Death if it has run away. limit is its cap on memory, and context the size of its context.
func (t *trend) observe(now load, limit, context int64) *Death {
	t.peak = max(t.peak, now.memory)
	if now.memory = t.peak; t.start.at.IsZero() {
		t.start = now
	}
	if now.at.Sub(t.start.at) < trendWindow {
		return nil
	}
	before := t.start
	t.start = now
	// Near the cap, the collector takes so much time that the heap only creeps.
	creeps := now.live > limit-maxMemory/4 && now.live > before.live+1<<20
	if t.growing++; !creeps && now.memory-before.memory <= steadyGrowth+context {
		t.growing = 0
	}
	if t.growing < trendWindows {
		return nil
	}
	return &Death{Cause: Memory, Detail: "the plan's memory grew for 20 seconds while it only computed; look for a loop that never ends, or work on the input in pieces"}
}

// floods reports whether very many goroutines want to run, and hardly any has ended since an earlier look.
func (l load) floods(since load) bool {
	return l.runnable > manyRunnable && l.ended-since.ended < l.runnable/100
}

func flooded() *Death {
	return &Death{Cause: CPU, Detail: "over 1,000 of the plan's goroutines computed for 20 seconds, and hardly any ended; limit them with errgroup's SetLimit"}
}

// A flood can keep the watchdog itself from running. So while there is none it writes
// an empty line to stderr every second, and the process's parent listens for that.
const (
	pulsePeriod  = time.Second
	missedPulses = 20
)

// awaitSilence reports whether the pulses have stopped, or false once the channel is closed.
// It counts its own ticks, so time in which swarm was suspended is no silence.
func awaitSilence(pulses <-chan struct{}) bool {
	_, open := <-pulses
	ticker := time.NewTicker(pulsePeriod)
	defer ticker.Stop()
	for missed := 0; open && missed < missedPulses; {
		select {
		case _, open = <-pulses:
			missed = 0
		case <-ticker.C:
			missed++
		}
	}
	return open
}
