package runtime

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"strings"
)

// Cause is the kind of thing that ended a plan's process.
type Cause string

// The causes of a Death.
const (
	Recursion     Cause = "recursion"
	Memory        Cause = "memory"
	Deadlock      Cause = "deadlock"
	CPU           Cause = "CPU"
	Output        Cause = "output"
	ConcurrentMap Cause = "concurrent map writes"
	Stopped       Cause = "stopped" // by the host
	Crash         Cause = "crash"
)

// Death is the error of a plan whose process is gone.
type Death struct {
	Cause  Cause
	Detail string

	err error // for Stopped, the context's
}

func (d *Death) Error() string { return fmt.Sprintf("%s: %s", d.Cause, d.Detail) }

// Unwrap returns the error of the context whose end stopped the process.
func (d *Death) Unwrap() error { return d.err }

// lastWords starts the line on stderr in which the process says why it is exiting.
const lastWords = "swarm runtime: "

func outOfMemory() *Death {
	return &Death{Cause: Memory, Detail: "the plan needed over 2 GB; keep less at once, and work on the input in pieces"}
}

// watchStderr reads what a plan's process writes to stderr until that shows why
// it is dying. Go would go on to print every stack, which can take long; the
// caller kills it instead. The result is nil if nothing was written.
func watchStderr(stderr io.Reader, pulses chan<- struct{}) *Death {
	defer close(pulses)
	var first string
	for lines := bufio.NewScanner(stderr); lines.Scan(); {
		select {
		case pulses <- struct{}{}:
		default: // one is waiting already
		}
		if death := diagnose(lines.Text()); death != nil {
			return death
		}
		first = cmp.Or(first, strings.Trim(lines.Text(), "="))
	}
	if first == "" {
		return nil
	}
	return &Death{Cause: Crash, Detail: first}
}

func diagnose(line string) *Death {
	if words, ok := strings.CutPrefix(line, lastWords); ok {
		cause, detail, _ := strings.Cut(words, ": ")
		return &Death{Cause: Cause(cause), Detail: detail}
	}
	has := func(text string) bool { return strings.Contains(line, text) }
	switch {
	case has("goroutine stack exceeds"):
		return &Death{Cause: Recursion, Detail: "the plan's calls went too deep; give the recursion a base case, or write a loop"}
	case has("out of memory"), has("cannot allocate memory"), has("pthread_create failed"), has("failed to create new OS thread"):
		return outOfMemory()
	case has("fatal error: concurrent map"):
		return &Death{Cause: ConcurrentMap, Detail: "one of the plan's goroutines changed a map while another used it; guard the map with a sync.Mutex"}
	case has("unexpected fault address"):
		return &Death{Cause: Crash, Detail: "the plan read memory that is gone; either goroutines share a variable without a lock, or the context's file shrank"}
	case strings.HasPrefix(line, "fatal error: "), strings.HasPrefix(line, "panic: "), strings.HasPrefix(line, "SIG"):
		return &Death{Cause: Crash, Detail: line}
	}
	return nil
}
