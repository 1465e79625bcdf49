package orchestrator

import (
	"context"
	"errors"
	"sync"

	"golang.org/x/sync/errgroup"

	"swarm/protocol"
	"swarm/protocol/event"
)

// Directed runs with no plan: direct makes a plan's calls itself, as the MCP server does for its client.
func (r *Run) Directed(ctx context.Context, direct func(context.Context, *Calls) error) *event.Result {
	return r.attempt(ctx, func(ctx context.Context) ending {
		calls := &Calls{run: r, ctx: ctx, ended: map[string]chan struct{}{}}
		err := direct(ctx, calls)
		calls.wait()
		return ending{err: err}
	})
}

// Calls are some threads, and then one merge.
type Calls struct {
	run *Run
	ctx context.Context

	mu      sync.Mutex // keeps the calls in order
	closed  bool
	threads errgroup.Group
	ended   map[string]chan struct{}
}

// Start queues a thread, and returns its ID at once.
func (c *Calls) Start(task protocol.Task) (id string, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.closed {
		return "", errors.New("the run has ended")
	}
	// The caller may have seen that thread's end in the log before the run has noted it.
	if from, ok := c.ended[task.From]; ok {
		<-from
	}
	do := c.run.acceptThread(task)
	if do == nil {
		return "", context.Cause(c.ctx)
	}
	// The thread can be cancelled as soon as its ID is known.
	ctx, cancel := context.WithCancel(c.ctx)
	c.run.mu.Lock()
	t := c.run.threads[len(c.run.threads)-1]
	t.cancel = cancel
	c.run.mu.Unlock()
	ended := make(chan struct{})
	c.ended[t.id] = ended
	c.threads.Go(func() error {
		defer close(ended)
		defer cancel()
		do(ctx)
		return nil
	})
	return t.id, nil
}

// Merge waits for the threads, discards those named, and merges the others that are done.
func (c *Calls) Merge(discard []string) {
	for _, id := range discard {
		c.run.CancelThread(id)
	}
	if c.wait(); c.ctx.Err() != nil {
		return
	}
	c.run.acceptDiscard(discard)
	if do := c.run.acceptMerge(&protocol.MergeRequest{}); do != nil {
		do(c.ctx)
	}
}

func (c *Calls) wait() {
	c.mu.Lock()
	c.closed = true
	c.mu.Unlock()
	_ = c.threads.Wait() // each returns nil
}
