package runtime

import (
	"cmp"
	"fmt"
	"os"
	goruntime "runtime"
	"runtime/debug"
	"runtime/metrics"
	"sync/atomic"
	"time"

	"swarm/internal/heap"
	"swarm/protocol"
	"swarm/runtime/confine"
	"swarm/runtime/machine"
)

const (
	maxMemory       = 2 << 30 // besides the context
	maxStack        = 512 << 20
	maxGoroutines   = 100_000
	defaultCPULimit = 5 * time.Minute
	checkCPULimit   = 8 * time.Second

	watchPeriod = 50 * time.Millisecond
	// deadlockPeriods is how many looks in a row must find the plan stuck.
	deadlockPeriods = 20
)

// limits is what the watchdog holds a plan to.
type limits struct {
	memory   atomic.Int64
	context  atomic.Int64 // the size of the context
	received atomic.Int64 // the bytes that the host has sent
	cpu      atomic.Int64 // what the code in hand has used, as a time.Duration
}

func newLimits() (*limits, error) {
	debug.SetMaxStack(maxStack)
	heap.CollectLess()
	l := &limits{}
	return l, l.setMemory(maxMemory)
}

// setMemory sets three thresholds. Near the limit the collector works harder;
// at it, the watchdog ends the plan; a little past it, the kernel refuses.
func (l *limits) setMemory(bytes int64) error {
	l.memory.Store(bytes)
	debug.SetMemoryLimit(bytes - maxMemory/8)
	return confine.CapMemory(bytes + maxMemory/4)
}

// allowFor makes room for a context that is held in the heap.
func (l *limits) allowFor(contextBytes int) {
	_ = l.setMemory(maxMemory + int64(contextBytes)) // it worked once; at worst the old cap stays
}

// Write counts what the host sends.
func (l *limits) Write(p []byte) (int, error) {
	l.received.Add(int64(len(p)))
	return len(p), nil
}

func (l *limits) restartClock() { l.cpu.Store(0) }

// charge counts the CPU time of one period, and returns the total.
func (l *limits) charge(used time.Duration) time.Duration {
	if used < watchPeriod/50 { // the watchdog's own, while the plan waits
		used = 0
	}
	return time.Duration(l.cpu.Add(int64(used)))
}

func readMetrics(names ...string) []int64 {
	samples := make([]metrics.Sample, len(names))
	for i, name := range names {
		samples[i].Name = name
	}
	metrics.Read(samples)
	values := make([]int64, len(names))
	for i, sample := range samples {
		values[i] = int64(sample.Value.Uint64())
	}
	return values
}

func memoryInUse() int64 {
	bytes := readMetrics("/memory/classes/total:bytes", "/memory/classes/heap/released:bytes", "/memory/classes/heap/free:bytes")
	return bytes[0] - bytes[1] - bytes[2]
}

func (l *limits) checkMemory() {
	if goruntime.NumGoroutine() > maxGoroutines {
		die(&Death{Cause: Memory, Detail: "the plan has over 100,000 goroutines; limit them with errgroup's SetLimit"})
	}
	if memoryInUse() > l.memory.Load() {
		die(outOfMemory())
	}
}

// watch ends a plan that passes a limit or can never go on.
func (s *server) watch() {
	var watched *machine.Run
	var follow trend
	stuckFor, cpu := 0, confine.CPUTime()
	var pulsed load
	for range time.Tick(watchPeriod) {
		now, input := currentLoad(), max(s.limits.context.Load(), s.limits.received.Load())
		limit := cmp.Or(time.Duration(s.hello.Load().CPULimitMS)*time.Millisecond, defaultCPULimit)
		if limit > defaultCPULimit { // whoever raises the limit expects long work
			input = unboundedInput
		}
		if now.at.Sub(pulsed.at) >= pulsePeriod && (pulsed.at.IsZero() || !now.floods(pulsed, input)) {
			pulsed = now
			fmt.Fprintln(os.Stderr)
		}
		if run := s.running.Load(); run != watched {
			watched, stuckFor, follow = run, 0, trend{}
		}
		s.limits.checkMemory()
		if watched == nil || s.calls.Len() > 0 || input == unboundedInput {
			follow = trend{}
		} else if death := follow.observe(now, s.limits.memory.Load(), input); death != nil {
			die(death)
		}
		before := cpu
		if cpu = confine.CPUTime(); s.limits.charge(cpu-before) > limit {
			die(&Death{Cause: CPU, Detail: fmt.Sprintf("the plan computed for over %v, its CPU limit; look for a loop that never ends", limit)})
		}
		s.reportIdle()
		if stuckFor++; watched == nil || s.onHost.Load() > 0 || !s.isBlocked() {
			stuckFor = 0
		} else if stuckFor >= deadlockPeriods {
			s.endDeadlock(watched, stuckFor >= 2*deadlockPeriods)
		}
	}
}

// endDeadlock fails a cell, so that the session keeps its variables. A program,
// or a cell that is still stuck after that, dies.
func (s *server) endDeadlock(run *machine.Run, still bool) {
	death := &Death{Cause: Deadlock, Detail: "all the plan's goroutines are waiting for each other; " +
		"look for a channel that is never closed or read, a missing Done, or a missing Unlock"}
	if s.isProgram.Load() || still {
		die(death)
	}
	run.Fail(death)
}

// reportIdle tells a host that holds answers back that the plan is waiting for them.
func (s *server) reportIdle() {
	if !s.has(protocol.FeatureIdle) || !s.quiet.Swap(true) {
		return
	}
	// The count comes first: an answer that arrives meanwhile then makes it too high, which a host ignores.
	if open := s.calls.Len(); open > 0 && s.isBlocked() {
		s.send(&protocol.Idle{Open: open})
	}
}

// isBlocked reports whether none of the plan can run, and the clock is not going
// to change that. Go's own detector cannot tell, because this process is always
// reading from its host.
func (s *server) isBlocked() bool {
	if s.session.Machine.Timers.Pending() {
		return false
	}
	goroutines := readMetrics("/sched/goroutines/running:goroutines", "/sched/goroutines/runnable:goroutines")
	return goroutines[0]+goroutines[1] <= 1 // the watchdog itself
}
