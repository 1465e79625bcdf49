package loop

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"swarm/internal/llm"
	"swarm/internal/text"
	"swarm/orchestrator/internal/recorder"
	"swarm/orchestrator/internal/schedule"
	"swarm/orchestrator/plan"
	"swarm/orchestrator/state"
	"swarm/protocol"
	"swarm/protocol/event"
)

// calls stands between a loop's cells and the host. It refuses what the loop
// may not do, and notes what the model has to be told.
//
// It also caches the results of a failed turn. A model mends a cell by sending
// it again, and the threads and queries in it must not run again.
type calls struct {
	*loop

	mu    sync.Mutex
	made  int    // by the running cell
	limit int    // with stop, how many it may make
	stop  func() // ends it; nil if there is no limit

	results   []*result // of the runtime that is running, in the order of their requests
	turnStart int       // where this turn's begin
	turnHead  string    // the run's result when this turn began
	cache     map[string][]*result

	failed []event.FailedQuery // since the model's last reply
	notes  []string
	causes []cause // of this turn

	approval
}

// result is what a thread or a query gave. Both are nil while it runs, and for a query that failed.
type result struct {
	digest string
	answer *protocol.LLMResult
	thread *protocol.ThreadResult
	head   string // the run's result when it was cached
}

// A cause is why a thread failed or a merge fell short, which a cell may not print.
type cause struct{ what, detail string }

func (c *calls) beginTurn(reply *event.LoopReply, intent string) {
	declines := slices.ContainsFunc(c.messages(0), func(m *event.Message) bool { return m.Declines == reply.Turn })
	c.mu.Lock()
	defer c.mu.Unlock()
	c.causes, c.approval = nil, approval{approved: c.approved && !reply.FollowUp && !declines, turn: reply.Turn, intent: intent, declines: declines}
}

// noteCauses passes on the answer to a thread or a merge.
func (c *calls) noteCauses(wait plan.Wait) plan.Wait {
	return func() protocol.Response {
		response := wait()
		c.mu.Lock()
		defer c.mu.Unlock()
		switch r := response.(type) {
		case *protocol.ThreadResult:
			if r.Status == string(event.ThreadFailed) {
				c.causes = append(c.causes, cause{r.Thread + " failed", r.Error})
			}
		case *protocol.MergeResult:
			for _, rejection := range r.Rejected {
				c.causes = append(c.causes, cause{fmt.Sprintf("A merge left out %s (%s)", rejection.ID, rejection.Reason), rejection.Detail})
			}
			if !r.Success && len(r.Rejected) == 0 {
				c.causes = append(c.causes, cause{"A merge fell short", r.Result})
			}
		}
		return response
	}
}

// beginCell starts a cell's count. If stop is set, it is called after limit calls.
func (c *calls) beginCell(limit int, stop func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.made, c.limit, c.stop = 0, limit, stop
	if stop != nil && limit == 0 {
		stop()
	}
}

// endCell returns how many calls the cell has made.
func (c *calls) endCell() int {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.midBatch = false // it may have died in the middle of one
	return c.made
}

// accept is Host.Accept for a cell.
func (c *calls) accept(ctx context.Context, request protocol.Request) plan.Wait {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.stop != nil && c.made == c.limit {
		return nil
	}
	c.made++
	if c.stop != nil && c.made == c.limit {
		defer c.stop()
	}
	if err := c.refusal(protocol.KindOf(request).Effect); err != nil {
		c.addNote("A call was refused: " + err.Error() + ".")
		return plan.Answered(protocol.Fail(request, err))
	}
	if protocol.KindOf(request).Effect == protocol.Changes {
		return c.approve(ctx, request)
	}
	return c.start(ctx, request)
}

// start starts a call that the loop may make. The caller holds c.mu.
func (c *calls) start(ctx context.Context, request protocol.Request) plan.Wait {
	switch m := request.(type) {
	case *protocol.LLMQuery:
		return c.ask(ctx, c.Plain(m))
	case *protocol.RLMQuery:
		return c.ask(ctx, c.recurse(m, c.Depth))
	case *protocol.ThreadRequest:
		return c.cached(m.Key(), func() plan.Wait { return c.noteCauses(c.Accept(ctx, m)) })
	case *protocol.MergeRequest:
		return c.noteCauses(c.Accept(ctx, m))
	}
	return c.AcceptFromModel(ctx, request)
}

// refusal says why this loop may not make a call with this effect, or is nil.
func (c *calls) refusal(effect protocol.Effect) error {
	switch {
	case effect == protocol.Changes && c.brief.Job != Do:
		return errors.New("this loop changes nothing, so it cannot start, merge or discard threads")
	case effect == protocol.Runs && (c.brief.Job == Ask || c.brief.Job == WritePlan && c.Settings.NoSandbox):
		return errors.New("this loop changes nothing, and runs no command")
	case effect == protocol.Reads && c.Repo == nil:
		return errors.New("there is no repository here; the material is in swarm.Context()")
	}
	return nil
}

// ask starts a query, and notes its failure.
func (c *calls) ask(ctx context.Context, q schedule.Query) plan.Wait {
	// A child counts occurrences by itself, since a resume skips the children that finished.
	if c.Loop != "" {
		q.Loop, q.Digest = c.Loop, protocol.Digest(c.Loop, q.Digest)
	}
	ask := q.Ask
	q.Ask = func(ctx context.Context, key string) (string, error) {
		answer, err := ask(ctx, key)
		if err != nil && ctx.Err() == nil {
			c.mu.Lock()
			defer c.mu.Unlock()
			c.failed = append(c.failed, event.FailedQuery{Key: key, Error: err.Error(), NonFatal: requestAtFault(err)})
		}
		return answer, err
	}
	return c.cached(q.Digest, func() plan.Wait { return plan.WaitFor(c.Query(ctx, q)) })
}

// requestAtFault tells a query that has to be put another way from one that a provider failed.
func requestAtFault(err error) bool {
	if failure, ok := errors.AsType[*llm.Error](err); ok {
		return failure.Kind == llm.KindTooLarge || failure.Kind == llm.KindBadAnswer
	}
	return errors.As(err, new(gaveUp))
}

// cached answers a call from the cache, or else starts it. The caller holds c.mu.
// Answers are copied in and out, since sending one gives it an ID.
func (c *calls) cached(digest string, start func() plan.Wait) plan.Wait {
	for len(c.cache[digest]) > 0 {
		r := c.cache[digest][0]
		c.cache[digest] = c.cache[digest][1:]
		if r.answer != nil {
			c.addNote("Queries that were the same as before got the same answers. Ask again for new ones.")
			c.results = append(c.results, r)
			return plan.Answered(new(*r.answer))
		}
		if c.stillServes(r) {
			c.addNote(r.thread.Thread + " was not run again: it is the same task as before.")
			c.results = append(c.results, r)
			return plan.Answered(new(*r.thread))
		}
	}
	r, wait := &result{digest: digest}, start()
	c.results = append(c.results, r)
	return func() protocol.Response {
		response := wait()
		c.mu.Lock()
		defer c.mu.Unlock()
		if thread, ok := response.(*protocol.ThreadResult); ok && thread.Thread != "" {
			r.thread = new(*thread)
		} else if answer, ok := response.(*protocol.LLMResult); ok && answer.Error == "" {
			r.answer = new(*answer)
		}
		return response
	}
}

// stillServes reports whether a cached thread is what asking for its task now should give.
func (c *calls) stillServes(r *result) bool {
	return recorder.Read(c.Recorder, func(run *state.Run) bool {
		t := run.Thread(r.thread.Thread)
		// One that changed nothing looked at the files, which must be the same. One that is merged may be a
		// step, such as a formatter, that is rightly taken again once later turns have merged more.
		return t.TurnedDown || t.Done() && !t.Discarded && t.Rejection == nil && (t.Base == run.Head() || t.HasWork() && (!t.Merged || r.head == c.turnHead))
	})
}

// endTurn closes a turn whose calls have ended. After a failure it caches their
// results (after a death, those of every turn), and describes the threads among them.
func (c *calls) endTurn(failure string) (threads []string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	from := c.turnStart
	if failure == event.CellDied {
		from = 0
	}
	c.Recorder.View(func(run *state.Run) {
		c.turnHead = run.Built.Commit
		if failure == "" {
			return
		}
		for _, r := range c.results[from:] {
			if r.thread != nil {
				threads = append(threads, describe(run.Thread(r.thread.Thread)))
			}
			if r.thread != nil || r.answer != nil {
				r.head, c.cache[r.digest] = c.turnHead, append(c.cache[r.digest], r)
			}
		}
		c.results = c.results[:from]
	})
	c.turnStart = len(c.results)
	return threads
}

func (c *calls) note(text string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.addNote(text)
}

func (c *calls) addNote(text string) {
	if !slices.Contains(c.notes, text) {
		c.notes = append(c.notes, text)
	}
}

// addTo adds to a report what a cell may have passed over in silence, and returns the queries that failed.
func (c *calls) addTo(report *Report) []event.FailedQuery {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.Recorder.View(func(run *state.Run) {
		unanswered := slices.DeleteFunc(slices.Clone(c.failed), func(f event.FailedQuery) bool { return !run.QueryFailed(f.Key) })
		if len(unanswered) > 0 {
			report.Notes = append(report.Notes, fmt.Sprintf("%s failed. The first: %s", text.Count(len(unanswered), "model call"), text.Clip(unanswered[0].Error, 600)))
		}
		if c.brief.Job == Do {
			report.Notes = append(report.Notes, run.Mistakes...)
		}
	})
	output := report.Output.String()
	for _, cause := range c.causes {
		if detail := strings.TrimSpace(cause.detail); !strings.Contains(output, detail) {
			report.Failed = append(report.Failed, cause.what+":\n"+wireSize(3000).clip(detail))
		}
	}
	failed := c.failed
	report.Notes, c.notes, c.failed = append(report.Notes, c.notes...), nil, nil
	return failed
}
