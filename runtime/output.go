package runtime

import (
	"strings"
	"time"

	"swarm/protocol"
)

const (
	// maxOutput bounds what one program or cell prints.
	maxOutput = 64 << 20

	// Each print is streamed at once, so that a crash loses none. Past a burst of
	// so many in one period, they are gathered until the period ends.
	burst       = 64
	burstPeriod = 10 * time.Millisecond
)

// output is what the code in hand has printed. server.mu guards it.
type output struct {
	size           int
	stdout, stderr strings.Builder // not yet sent
	recent         int             // prints in this period
}

// A stream is a plan's stdout or stderr. Neither is a file: a plan cannot write to the protocol's.
type stream struct {
	server *server
	name   string
}

func (w stream) Write(p []byte) (int, error) {
	if w.accept(p) {
		return len(p), nil
	}
	death := &Death{Cause: Output, Detail: "the plan printed over 64 MB; print a summary instead"}
	if w.server.isProgram.Load() {
		die(death)
	}
	w.server.session.Machine.Exit(death) // a cell only fails, so the session keeps its variables
	return 0, death
}

// accept prints p, unless that would pass the limit.
func (w stream) accept(p []byte) bool {
	s := w.server
	s.mu.Lock()
	defer s.mu.Unlock()
	s.session.Machine.Caller()
	if s.output.size += len(p); s.output.size > maxOutput {
		s.flush()
		return false
	}
	s.print(w.name, string(p))
	return true
}

func (s *server) print(streamName, text string) {
	o := &s.output
	own, other := &o.stdout, &o.stderr
	if streamName == "stderr" {
		own, other = other, own
	}
	if other.Len() > 0 {
		s.flush()
	}
	own.WriteString(text)
	if o.recent++; o.recent == 1 {
		time.AfterFunc(burstPeriod, s.endPeriod)
	}
	if o.recent <= burst {
		s.flush()
	}
}

func (s *server) endPeriod() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.output.recent = 0
	s.flush()
}

// flush sends what has been printed, if the host takes output as it comes.
func (s *server) flush() {
	if !s.has(protocol.FeatureStream) {
		return
	}
	for name, unsent := range map[string]*strings.Builder{"stdout": &s.output.stdout, "stderr": &s.output.stderr} {
		if unsent.Len() > 0 { // true of at most one
			s.send(&protocol.Output{Stream: name, Text: unsent.String()})
			unsent.Reset()
		}
	}
}

// takeOutput ends one execution's output, and returns the part that was not streamed.
func (s *server) takeOutput() (stdout, stderr string) {
	s.flush()
	stdout, stderr = s.output.stdout.String(), s.output.stderr.String()
	s.output = output{recent: s.output.recent}
	return stdout, stderr
}
