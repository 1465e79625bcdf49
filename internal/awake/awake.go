// Package awake measures time without the spells for which the process was suspended, as by Ctrl-Z.
// A reply or a command that finished meanwhile is then still read, and not thrown away as late.
package awake

import (
	"context"
	"time"
)

// Steps is how many short waits make up a long one.
const Steps = 20

// Wait sleeps until ctx ends or for d, and reports whether that time passed with no suspension in it.
func Wait(ctx context.Context, d time.Duration) bool {
	due := time.Now().Add(d)
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return time.Since(due) < time.Second
	}
}

// WithTimeout is context.WithTimeout in such time.
func WithTimeout(parent context.Context, limit time.Duration) (context.Context, context.CancelFunc) {
	running, cancel := context.WithCancel(parent)
	ctx := &timeout{Context: parent, done: make(chan struct{})}
	go func() {
		for waited := 0; waited < Steps && running.Err() == nil; {
			if Wait(running, limit/Steps) {
				waited++
			}
		}
		if ctx.err = running.Err(); ctx.err == nil {
			ctx.err = context.DeadlineExceeded
		}
		close(ctx.done)
	}()
	return ctx, func() {
		cancel()
		<-ctx.done
	}
}

// timeout is a type of its own so that its error, and that of its children, is context.DeadlineExceeded.
type timeout struct {
	context.Context
	done chan struct{}
	err  error // set when done is closed
}

func (t *timeout) Done() <-chan struct{} { return t.done }

func (t *timeout) Err() error {
	if t.Context.Err() != nil {
		<-t.done // which follows at once
	}
	select {
	case <-t.done:
		return t.err
	default:
		return nil
	}
}
