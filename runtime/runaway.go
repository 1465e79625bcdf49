package runtime

import (
	goruntime "runtime"
	"runtime/metrics"
	"time"

	"swarm/runtime/confine"
)

// Interpreted code is slow, so a plan that runs away can take minutes to reach
// a limit. This file catches it by its trend.
const (
	trendWindow   = 10 * time.Second
	trendWindows  = 2         // in a row
	steadyGrowth  = 64 << 20  // in one window, beyond the size of the plan's input
	steadyKeeping = 256 << 10 // what collections keep, for each second of computing
	manyBlocks    = 1000      // in one window
	// A flood is over so many goroutines that want to run. A plan may start one for each piece of its input.
	manyRunnable, mostRunnable = 64, 1000
	inputPiece                 = 16 << 10
	unboundedInput             = 1 << 60
)

// load is one look at the process.
type load struct {
	at              time.Time
	memory, live    int64 // in bytes: all that is in use, and what the last collection kept
	runnable, ended int64 // goroutines
	blocks          blocks
	cpu, lockedOut  time.Duration // the second is what all goroutines have waited for mutexes
}

// blocks are the allocations of over 32 KB so far.
type blocks struct{ count, bytes int64 }

func currentBlocks() blocks {
	samples := []metrics.Sample{{Name: "/gc/heap/allocs:bytes"}, {Name: "/gc/heap/allocs-by-size:bytes"}}
	metrics.Read(samples)
	bytes, sizes := int64(samples[0].Value.Uint64()), samples[1].Value.Float64Histogram()
	large := len(sizes.Counts) - 1
	for i, count := range sizes.Counts[:large] {
		bytes -= int64(count) * int64(sizes.Buckets[i+1]-1)
	}
	return blocks{int64(sizes.Counts[large]), bytes}
}

// sizeSince returns the mean size of the blocks since an earlier look, or 0 if there were few.
func (b blocks) sizeSince(before blocks) int64 {
	if b.count-before.count < manyBlocks {
		return 0
	}
	return (b.bytes - before.bytes) / (b.count - before.count)
}

func currentLoad() load {
	m := readMetrics("/gc/heap/live:bytes", "/sched/goroutines/runnable:goroutines", "/sched/goroutines-created:goroutines")
	waited := []metrics.Sample{{Name: "/sync/mutex/wait/total:seconds"}}
	metrics.Read(waited)
	return load{lockedOut: time.Duration(waited[0].Value.Float64() * float64(time.Second)), at: time.Now(), memory: memoryInUse(), live: m[0], runnable: m[1], ended: m[2] - int64(goruntime.NumGoroutine()), blocks: currentBlocks(), cpu: confine.CPUTime()}
}

// trend follows a plan from its last call to the host. The zero value starts anew.
type trend struct {
	start   load // of the window; its memory is the peak until then
	peak    int64
	least   int64 // that a collection has kept in the second half of the window, since any one may keep too much
	growing int   // windows in a row
	block   int64 // the mean size in the last window
}

// observe returns the plan's Death if it has run away. limit is its cap on memory, and input the size of all that it was given.
func (t *trend) observe(now load, limit, input int64) *Death {
	t.peak = max(t.peak, now.memory)
	if now.memory = t.peak; t.start.at.IsZero() {
		t.start = now
	}
	age := now.at.Sub(t.start.at)
	if t.least = min(t.least, now.live); age < trendWindow/2 {
		t.least = now.live
	}
	if age < trendWindow {
		return nil
	}
	before := t.start
	now.live = t.least
	t.start = now
	// A string that is copied whole to add to it grows too slowly to show in the memory. The copies show it.
	earlier := t.block
	if t.block = now.blocks.sizeSince(before.blocks); earlier > 0 && t.block > max(earlier*3/2, input) {
		return &Death{Cause: Memory, Detail: "the plan copied an ever longer value for 20 seconds; look for a loop that never ends, or build the text with a strings.Builder"}
	}
	// Near the cap, the collector takes so much time that the heap only creeps.
	creeps := now.live > limit-maxMemory/4 && now.live > before.live+1<<20
	keeps := now.live-before.live > int64(steadyKeeping*max(now.cpu-before.cpu, time.Second/2).Seconds())+input
	if t.growing++; !creeps && !keeps && now.memory-before.memory <= steadyGrowth+input {
		t.growing = 0
	}
	if t.growing < trendWindows {
		return nil
	}
	return &Death{Cause: Memory, Detail: "the plan's memory grew for 20 seconds while it only computed; look for a loop that never ends, or work on the input in pieces"}
}

// floods reports whether very many goroutines want to run, and hardly any has ended since an earlier look.
func (l load) floods(since load, input int64) bool {
	wanting := l.runnable
	if passed := l.at.Sub(since.at); passed > 0 && l.cpu-since.cpu > passed/4 { // those that spin on one mutex wait for it most of the time
		wanting += int64((l.lockedOut - since.lockedOut) / passed)
	}
	return wanting > min(manyRunnable+input/inputPiece, mostRunnable) && 100*(l.ended-since.ended) < wanting
}

func flooded() *Death {
	return &Death{Cause: CPU, Detail: "over 64 of the plan's goroutines computed for 20 seconds, and hardly any ended; limit them with errgroup's SetLimit"}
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
