package ui

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"syscall"

	"golang.org/x/term"

	"swarm/internal/redact"
	"swarm/internal/ui/text"
)

// console is stdout and stderr, and where each has got to in its line.
type console struct {
	stdout, stderr stream
	redact         func(string) string
	paint          text.Painter // for stderr
}

type stream struct {
	w        io.Writer
	terminal bool
	midLine  bool
	err      error
}

func newConsole(o Options) *console {
	return &console{
		stdout: stream{w: o.Stdout, terminal: isTerminal(o.Stdout)},
		stderr: stream{w: o.Stderr, terminal: isTerminal(o.Stderr)},
		redact: redact.New(os.Environ()).String,
		paint:  painter(o.Stderr, o.Getenv),
	}
}

func isTerminal(f *os.File) bool {
	if f == nil {
		return false
	}
	// Unlike Fd, this leaves the file's blocking mode alone.
	conn, err := f.SyscallConn()
	is := false
	return err == nil && conn.Control(func(fd uintptr) { is = term.IsTerminal(int(fd)) }) == nil && is
}

func painter(f *os.File, getenv func(string) string) text.Painter {
	return text.Painter(getenv("NO_COLOR") == "" && getenv("TERM") != "dumb" && isTerminal(f))
}

func (s *stream) write(text string) {
	if text != "" && s.err == nil {
		_, s.err = io.WriteString(s.w, text)
		s.midLine = !strings.HasSuffix(text, "\n")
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

func (c *console) Close() error {
	if err := c.stdout.err; err != nil && !errors.Is(err, syscall.EPIPE) {
		return fmt.Errorf("the run's output is cut short: %w. All of it is in the run's log", err)
	}
	return nil
}
