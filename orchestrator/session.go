package orchestrator

import (
	"context"
	"errors"
	"os"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"swarm/protocol"
	"swarm/protocol/event"
	"swarm/runtime"
)

// Once the budget has stopped, the plan may go on to merge what is done. One
// that keeps retrying instead is ended after this long, or this many calls.
const (
	stallTime  = 10 * time.Second
	stallCalls = 20_000
)

var errStalled = errors.New("the plan did not end after the budget ran out")

// session is one runtime process and the calls that it has made.
type session struct {
	run     *Run
	process *runtime.Process
	output  func(event.Body)
	accept  func(protocol.Message) work

	ctx    context.Context
	cancel context.CancelCauseFunc
	calls  errgroup.Group

	working atomic.Int64 // calls that do real work, and are not yet answered
	late    int          // calls since the budget stopped
}

// work is the part of a call that takes time. It returns the answer.
type work func(context.Context) protocol.Response

// startSession starts a runtime. output takes what it prints, as *event.Output.
// accept takes its calls: it is Run.accept, or something in front of that.
func (r *Run) startSession(ctx context.Context, input *os.File, output func(event.Body), accept func(protocol.Message) work) (*session, error) {
	s := &session{run: r, output: output, accept: accept}
	s.ctx, s.cancel = context.WithCancelCause(ctx)
	var err error
	s.process, err = runtime.Start(s.ctx, runtime.Options{
		Context: input, Args: r.Meta.Args, Seed: uint64(r.Meta.Seed), CPULimit: r.Settings.PlanCPU.Duration,
		NoSandbox: r.Settings.NoSandbox, Handle: s.handle,
	})
	if err != nil {
		s.cancel(err)
		return nil, err
	}
	s.calls.Go(s.watchForStall)
	return s, nil
}

// close ends the runtime and the calls that it did not wait for. Their threads
// commit what they have.
func (s *session) close() error {
	err := s.process.Close()
	s.cancel(nil)
	return errors.Join(err, s.calls.Wait())
}

// handle takes the runtime's messages, one at a time and in order.
func (s *session) handle(m protocol.Message, reply func(protocol.Message)) {
	if out, ok := m.(*protocol.Output); ok {
		s.output(&event.Output{Stream: out.Stream, Text: out.Text})
		return
	}
	if s.run.stopped() != nil {
		if s.late++; s.late > stallCalls {
			s.cancel(errStalled)
		}
	}
	do := s.accept(m)
	if do == nil {
		return
	}
	s.working.Add(1)
	s.calls.Go(func() error {
		answer := do(s.ctx)
		s.working.Add(-1)
		// A plan that is being ended must not act on the failures that this causes.
		if s.ctx.Err() == nil {
			reply(answer)
		}
		return nil
	})
}

// accept does the part of a call that depends on order, and returns the rest.
func (r *Run) accept(m protocol.Message) work {
	switch m := m.(type) {
	case *protocol.LLMQuery:
		return r.acceptQuestion(r.plainQuestion(m))
	case *protocol.RLMQuery:
		return r.acceptQuestion(r.recursiveQuestion(m, 0))
	case *protocol.ThreadRequest:
		return r.acceptThread(m.Task)
	case *protocol.MergeRequest:
		return r.acceptMerge(m)
	case *protocol.DiscardRequest:
		return r.acceptDiscard(m.Threads)
	case *protocol.FilesRequest:
		return r.acceptFiles(m)
	case *protocol.ReadRequest:
		return r.acceptRead(m)
	case *protocol.GrepRequest:
		return r.acceptGrep(m)
	}
	return nil
}

func (s *session) watchForStall() error {
	const interval = 250 * time.Millisecond
	tick := time.NewTicker(interval)
	defer tick.Stop()
	for idle := time.Duration(0); idle < stallTime; {
		select {
		case <-s.ctx.Done():
			return nil
		case <-tick.C:
		}
		if s.run.stopped() != nil && s.working.Load() == 0 {
			idle += interval
		}
	}
	s.cancel(errStalled)
	return nil
}

func answered(r protocol.Response) work {
	return func(context.Context) protocol.Response { return r }
}

func failure(err error) protocol.Answer {
	if err == nil {
		return protocol.Answer{}
	}
	return protocol.Answer{Error: err.Error()}
}
