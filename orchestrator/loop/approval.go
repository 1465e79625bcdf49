package loop

// This file asks the user before a model's first agents are paid for.

import (
	"context"
	"errors"
	"fmt"
	"time"

	"swarm/orchestrator/internal/recorder"
	"swarm/orchestrator/internal/schedule"
	"swarm/orchestrator/plan"
	"swarm/orchestrator/state"
	"swarm/protocol"
	"swarm/protocol/event"
)

// An Approver shows the user the threads that a model is about to start, and what it has said of them.
// They all start, or only a sample of that size, or with feedback none.
type Approver func(ctx context.Context, intent string, tasks []protocol.Task) (sample int, feedback string, err error)

var errDeclined = errors.New("the user has turned this turn's threads down, and none was started")

// gather is how long a cell's goroutines get to ask for the rest of a fan-out.
const gather = 250 * time.Millisecond

// approval is where a loop stands with its user. The lock of its calls guards it.
type approval struct {
	// approved lasts until the user's next request.
	approved bool

	turn   int
	intent string
	// declines is set if the user has turned down the turn's agents, and declined once its cells have come to them.
	declines, declined bool
	held               *heldCalls // nil unless the user is being asked
	midBatch           bool       // the rest of a Threads call is on its way
}

// heldCalls are the calls that would change something, from the first for an agent until the user has answered.
type heldCalls struct {
	requests []protocol.Request
	waits    []plan.Wait // set once answered is closed
	answered chan struct{}
}

// approve starts a call that changes something, or holds it for the user. The caller holds c.mu.
func (c *calls) approve(ctx context.Context, request protocol.Request) plan.Wait {
	thread, _ := request.(*protocol.ThreadRequest)
	c.midBatch = thread != nil && thread.More
	if thread != nil && thread.Command == "" && c.held == nil {
		switch {
		case c.declines:
			c.declined = true
		case c.approved || c.Approve == nil || c.began(thread):
			c.approved = true
		default:
			c.held = &heldCalls{answered: make(chan struct{})}
		}
	}
	held := c.held
	if held == nil {
		return c.startUnlessDeclined(ctx, request)
	}
	place := len(held.requests)
	held.requests = append(held.requests, request)
	return func() protocol.Response {
		if place == 0 {
			c.askUser(ctx, held)
		}
		<-held.answered
		return held.waits[place]()
	}
}

// began reports whether an earlier attempt had got past this request.
func (c *calls) began(thread *protocol.ThreadRequest) bool {
	return c.saved.Reported(c.turn) || c.turn <= len(c.saved.Replies) &&
		recorder.Read(c.Recorder, func(run *state.Run) bool { return run.ThreadByKey(schedule.Key(thread.Key(), 1)) != nil })
}

func (c *calls) startUnlessDeclined(ctx context.Context, request protocol.Request) plan.Wait {
	if c.declined {
		c.addNote("The user turned down this turn's threads. None was started, and nothing was merged after that.")
		return plan.Answered(protocol.Fail(request, errDeclined))
	}
	return c.start(ctx, request)
}

// askUser gets the user's answer, and starts or refuses the held calls in their order.
func (c *calls) askUser(ctx context.Context, held *heldCalls) {
	c.mu.Lock()
	turn, intent := c.turn, c.intent
	c.mu.Unlock()
	sample, feedback, err := c.Approve(ctx, intent, c.wholeFanOut(ctx, held))
	if err == nil && feedback != "" {
		err = Tell(c.Recorder, "", event.Message{Text: feedback, Declines: turn})
	}
	if err != nil && ctx.Err() == nil {
		c.Abort(fmt.Errorf("asking whether to start the agents: %w. None was started. To go on with no question, resume with --yes", err))
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.held, c.declined = nil, err != nil || feedback != ""
	if c.approved = !c.declined; c.approved && sample > 0 {
		c.Sample(sample)
	}
	defer close(held.answered)
	defer c.BeginBatch()()
	for _, request := range held.requests {
		held.waits = append(held.waits, c.startUnlessDeclined(ctx, request))
	}
}

// wholeFanOut returns the held tasks once no more are coming.
func (c *calls) wholeFanOut(ctx context.Context, held *heldCalls) (tasks []protocol.Task) {
	for seen, settled := 0, false; !settled; {
		select {
		case <-ctx.Done():
			return tasks
		case <-time.After(gather):
		}
		c.mu.Lock()
		for _, request := range held.requests[seen:] {
			if thread, ok := request.(*protocol.ThreadRequest); ok {
				tasks = append(tasks, thread.Task)
			}
		}
		seen, settled = len(held.requests), seen == len(held.requests) && !c.midBatch
		c.mu.Unlock()
	}
	return tasks
}

// Tell logs a message of the user's for a thread's agent or, with no thread, for the run's own loop.
func Tell(log *recorder.Recorder, thread string, m event.Message) error {
	log.Update(func(run *state.Run, emit recorder.Emit) {
		m.Number = run.Messages.Count + 1
		emit(thread, &m)
	})
	return log.Sync()
}
