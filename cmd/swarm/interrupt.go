package main

import (
	"context"
	"os"
	"os/signal"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"

	"swarm/protocol/event"
)

// interrupts turns Ctrl-C into the end of a context, and a second one into the end of the process.
type interrupts struct {
	signals  chan os.Signal
	cancel   context.CancelFunc
	lastWord atomic.Pointer[func()]
	stopped  chan struct{}
	watcher  errgroup.Group
}

func watchInterrupts(parent context.Context) (context.Context, *interrupts) {
	ctx, cancel := context.WithCancel(parent)
	i := &interrupts{signals: make(chan os.Signal, 2), cancel: cancel, stopped: make(chan struct{})}
	signal.Notify(i.signals, os.Interrupt, syscall.SIGTERM)
	if !signal.Ignored(syscall.SIGHUP) { // as under nohup
		signal.Notify(i.signals, syscall.SIGHUP)
	}
	i.watcher.Go(func() error {
		for {
			select {
			case <-i.stopped:
				return nil
			case s := <-i.signals:
				if ctx.Err() != nil && s == os.Interrupt {
					i.exit()
				}
				cancel()
			}
		}
	})
	return ctx, i
}

// raise is Ctrl-C, for a terminal in raw mode.
func (i *interrupts) raise() {
	select {
	case i.signals <- os.Interrupt:
	default:
	}
}

// onSecond sets what happens just before a second Ctrl-C ends the process.
func (i *interrupts) onSecond(f func()) { i.lastWord.Store(&f) }

func (i *interrupts) exit() {
	code := event.Interrupted.ExitCode()
	time.AfterFunc(time.Second, func() { os.Exit(code) }) // in case the output is blocked
	if f := i.lastWord.Load(); f != nil {
		(*f)()
	}
	os.Exit(code)
}

func (i *interrupts) stop() {
	signal.Stop(i.signals)
	close(i.stopped)
	i.cancel()
	_ = i.watcher.Wait() // it returns nil
}
