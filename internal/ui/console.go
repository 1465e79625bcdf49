package ui

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"sync"
	"syscall"

	"swarm/internal/redact"
	"swarm/internal/text"
	"swarm/internal/ui/format"
)

// console is stdout and stderr, and where each has got to in its line.
type console struct {
	mu             sync.Mutex // also guards the run's state and the screen's fields
	stdout, stderr stream
	redact         func(string) string
	paint          format.Painter // for stderr
	held           *held
}

type stream struct {
	w        io.Writer
	terminal bool
	midLine  bool
	err      error
	held     *held
}

// held keeps back what is written to the terminal while something else has it.
type held struct {
	on     bool
	writes []func()
	bytes  int
}

func (h *held) release() {
	writes := h.writes
	*h = held{}
	for _, write := range writes {
		write()
	}
}

func newConsole(o Options) *console {
	h := new(held)
	return &console{
		held:   h,
		stdout: stream{w: o.Stdout, terminal: isTerminal(o.Stdout), held: h},
		stderr: stream{w: o.Stderr, terminal: isTerminal(o.Stderr), held: h},
		redact: redact.New(os.Environ()).String,
		paint:  painter(o.Stderr),
	}
}

func (c *console) locked(f func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	f()
}

func (s *stream) write(text string) {
	if text == "" {
		return
	}
	s.midLine = !strings.HasSuffix(text, "\n")
	if s.terminal && s.held.on {
		s.held.writes, s.held.bytes = append(s.held.writes, func() { s.put(text) }), s.held.bytes+len(text)
	} else {
		s.put(text)
	}
}

func (s *stream) put(text string) {
	if s.err == nil {
		_, s.err = io.WriteString(s.w, text)
	}
}

// line writes text on lines of its own.
func (s *stream) line(text string) {
	if s.midLine {
		text = "\n" + text
	}
	if s.write(text); s.midLine || text == "" {
		s.write("\n")
	}
}

// say writes a line of swarm's own, which is already safe to show.
func (c *console) say(format string, args ...any) {
	if c.stdout.terminal && c.stderr.terminal && c.stdout.midLine {
		c.stdout.midLine, c.stderr.midLine = false, true
	}
	c.stderr.line(fmt.Sprintf(format, args...))
}

// warn writes a notice or an error, which is already redacted.
func (c *console) warn(message string) {
	if message != "" {
		c.say("swarm: %s", text.Block(message))
	}
}

func (c *console) failure() error {
	if err := c.stdout.err; err != nil && !errors.Is(err, syscall.EPIPE) {
		return fmt.Errorf("the run's output is cut short: %w. All of it is in the run's log", err)
	}
	return nil
}
