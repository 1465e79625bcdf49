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
	"os"
	"os/signal"
	"sync"
	"syscall"

	"swarm/internal/ui/display"
	"swarm/internal/ui/live"
	"swarm/protocol/event"
)

// Options say where a run is shown, and how.
type Options struct {
	Stdout, Stderr *os.File
	// Stdin is where keys come from, if it is a terminal. It may be nil.
	Stdin *os.File

	JSON            bool
	Quiet           bool
	IncludeThinking bool

	// Earlier are the events of earlier attempts. They are counted, and not printed.
	Earlier  []event.Event
	Controls Controls
}

// Controls are what the live view can ask of the run. No other view needs them.
type Controls = live.Controls

// View shows one attempt at a run.
type View struct {
	console  *console
	print    func(event.Event)
	screen   *screen   // nil without a live view
	terminal *Terminal // nil if there is no one to ask
	asking   sync.Mutex
}

// New returns the view that suits o.
func New(o Options) *View {
	// Without this a write to a closed stdout would kill the process. Unlike
	// ignoring the signal, it is not passed on to the commands that the run starts.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)

	v := &View{console: newConsole(o)}
	terminal := Terminal{o.Stdin, o.Stderr}
	if terminal.Attended() {
		v.terminal = &terminal
	}
	switch {
	case o.JSON:
		v.print = (&jsonView{console: v.console, thinking: o.IncludeThinking}).Handle
	// What reads a pipe may write to this terminal, where the live view would wipe it out.
	case terminal.Draws() && !o.Quiet && !isPipe(o.Stdout):
		plain := newPlainView(o, v.console, display.Options{Limit: 4000})
		v.print, v.screen = plain.Handle, newScreen(o, plain)
	default:
		plain := newPlainView(o, v.console, display.Options{Limit: 1000, Brief: true})
		if v.print = plain.Handle; !o.Quiet {
			plain.showProgress()
		}
	}
	return v
}

// Handle shows the next event. Give it to runlog.Log.Watch.
func (v *View) Handle(e event.Event) {
	v.console.mu.Lock()
	defer v.console.mu.Unlock()
	v.print(e)
	if v.screen != nil {
		v.screen.follow()
	}
}

// Close gives the terminal back, and reports output that could not be written.
// A reader that has gone away is no error. It may be called more than once, from any goroutine.
func (v *View) Close() error {
	if v.screen != nil {
		v.screen.close()
	}
	v.console.mu.Lock()
	defer v.console.mu.Unlock()
	v.console.held.release()
	return v.console.failure()
}
