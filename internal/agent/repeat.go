package agent

import (
	"crypto/sha256"
	"regexp"
	"sync"

	"swarm/internal/llm"
)

const (
	warnAfterRepeats = 3
	stopAfterRepeats = 6
	longestCycle     = 4 // steps
)

// durations are all that differs between two runs of the same failing test.
var durations = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\d+(\.\d+)? ?[mµ]?s\b`) })

// repeats notices an agent that goes round in a circle: the same calls with the
// same results. A call that gives a new result is progress, however often it is made.
type repeats struct {
	steps   [][sha256.Size]byte
	current string
}

func (r *repeats) observe(call llm.ToolCall, output string) {
	r.current += call.Name + "\x00" + call.Arguments + "\x00" + durations().ReplaceAllString(output, "") + "\x00"
}

// endStep closes the step that observe has seen, and returns count.
func (r *repeats) endStep() int {
	r.add(r.current)
	r.current = ""
	return r.count()
}

func (r *repeats) add(step string) { r.steps = append(r.steps, sha256.Sum256([]byte(step))) }

// count returns how many times in a row the latest cycle of steps has been taken.
func (r *repeats) count() (most int) {
	for cycle := 1; cycle <= longestCycle; cycle++ {
		start := len(r.steps) - cycle
		for start > 0 && r.steps[start-1] == r.steps[start-1+cycle] {
			start--
		}
		most = max(most, (len(r.steps)-start)/cycle)
	}
	return most
}
