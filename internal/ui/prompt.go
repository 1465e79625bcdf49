package ui

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"strings"
	"sync"

	"swarm/internal/ui/live"
	"swarm/internal/ui/text"
)

// prompt puts an ask in plain lines, where there is a terminal and no live view.
type prompt struct {
	in      *bufio.Reader
	console *console
	mu      *sync.Mutex   // the console's
	turn    chan struct{} // held by the one ask that is shown
	reading chan typed    // a read that an ask has begun, and nobody has taken
}

type typed struct {
	line string
	err  error
}

func newPrompt(in io.Reader, c *console, mu *sync.Mutex) *prompt {
	return &prompt{in: bufio.NewReader(in), console: c, mu: mu, turn: make(chan struct{}, 1)}
}

func (p *prompt) ask(ctx context.Context, q live.Question) (live.Answer, error) {
	select {
	case p.turn <- struct{}{}:
		defer func() { <-p.turn }()
	case <-ctx.Done():
		return live.Deny, ctx.Err()
	}
	p.mu.Lock()
	p.console.say("%s", p.console.paint.Paint(text.Yellow, q.Title()))
	for _, line := range q.Lines() {
		p.console.say("%s", p.console.paint.Paint(line.Style, line.Text))
	}
	p.console.held.on = true
	p.mu.Unlock()
	defer func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.console.held.release()
	}()

	select {
	case <-p.reading: // meant for an ask that was withdrawn
		p.reading = nil
	default:
	}
	for {
		fmt.Fprint(p.console.stderr.w, "Allow it? [y] once, [a] for this run, [n] deny: ")
		line, err := p.read(ctx)
		if err != nil {
			fmt.Fprintln(p.console.stderr.w)
			return live.Deny, err
		}
		switch strings.ToLower(strings.TrimSpace(line)) {
		case "y", "yes", "o", "once":
			return live.Once, nil
		case "a", "r", "run":
			return live.ForRun, nil
		case "n", "no", "d", "deny":
			return live.Deny, nil
		}
	}
}

// read returns the next line. A terminal's read cannot be called off, so one that ctx cuts short is kept for the next call.
func (p *prompt) read(ctx context.Context) (string, error) {
	if p.reading == nil {
		reading := make(chan typed, 1)
		p.reading = reading
		go func() {
			line, err := p.in.ReadString('\n')
			reading <- typed{line, err}
		}()
	}
	select {
	case got := <-p.reading:
		p.reading = nil
		return got.line, got.err
	case <-ctx.Done():
		return "", ctx.Err()
	}
}
