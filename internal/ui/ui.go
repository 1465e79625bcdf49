// Package ui shows a run to whoever started it, as it happens and afterwards.
//
// Everything here reads the run's events and nothing else. New picks the view
// that suits where the output goes: JSON lines for a program, a live screen on
// a terminal, or else plain lines. Show, List and package report read a log
// that is already on disk.
//
// What a plan prints, and its final value, pass through byte for byte.
// Everything else is redacted, and its control characters are spelled out.
package ui

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"swarm/internal/event"
)

// Options say where a run is shown, and how.
type Options struct {
	Stdout, Stderr *os.File
	// Stdin is where keys come from, if it is a terminal. It may be nil.
	Stdin *os.File

	JSON            bool
	Quiet           bool
	IncludeThinking bool
	// Getenv reads TERM and NO_COLOR. If nil it is os.Getenv.
	Getenv func(string) string

	// Earlier are the events of earlier attempts. They are counted, and not printed.
	Earlier  []event.Event
	Controls Controls
}

// Controls are what the live view can ask of the run. Any may be nil.
type Controls struct {
	Interrupt    func()
	CancelThread func(id string)
	Diff         func(ctx context.Context, from, to string) (string, error)
}

// View shows one attempt at a run.
type View interface {
	// Handle shows the next event. Give it to runlog.Log.Watch.
	Handle(event.Event)
	// Close gives the terminal back, and reports output that could not be written.
	// A reader that has gone away is no error.
	Close() error
}

// New returns the view that suits o.
func New(o Options) View {
	// Without this a write to a closed stdout would kill the process. Unlike
	// ignoring the signal, it is not passed on to the commands that the run starts.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)

	if o.Getenv == nil {
		o.Getenv = os.Getenv
	}
	out := newConsole(o)
	if o.JSON {
		return &jsonView{console: out, thinking: o.IncludeThinking}
	}
	return newPlainView(o, out)
}
