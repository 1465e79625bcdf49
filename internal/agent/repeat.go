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
type repeats [][sha256.Size]byte // a hash of each step

// fingerprint is what must be the same for a call to count as a repeat.
func fingerprint(call llm.ToolCall, output string) string {
	return call.Name + "\x00" + call.Arguments + "\x00" + durations().ReplaceAllString(output, "") + "\x00"
}

// add takes the fingerprints of a step's calls, and returns count.
func (r *repeats) add(step string) int {
	*r = append(*r, sha256.Sum256([]byte(step)))
	return r.count()
}

// count returns how many times in a row the latest cycle of steps has been taken.
func (r repeats) count() (most int) {
	for cycle := 1; cycle <= longestCycle; cycle++ {
		start := len(r) - cycle
		for start > 0 && r[start-1] == r[start-1+cycle] {
			start--
		}
		most = max(most, (len(r)-start)/cycle)
	}
	return most
}
