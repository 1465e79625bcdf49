package orchestrator

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"swarm/internal/llm"
	"swarm/internal/rlm"
	"swarm/protocol"
	"swarm/protocol/event"
)

// loopCalls stands between a loop's cells and the run. It refuses what the loop
// may not do, and notes what the model has to be told.
//
// It also keeps the answers that a failed turn has paid for. A model mends a
// cell by sending it again, and its threads and queries must not run again.
type loopCalls struct {
	*loop

	mu      sync.Mutex
	made    int    // calls of the running cell
	limit   int    // with stop, how many it may make
	stop    func() // ends it; nil if there is no limit
	pending []chan struct{}

	paid      []paidCall // by the runtime that is running
	turnStart int        // where this turn's begin
	spare     map[string][]paidCall
	result    string // the result so far when this turn began

	failed    []event.FailedQuery // since the model's last reply
	failedAll []string            // the keys of all that have failed
	notes     []string
}

// paidCall is a thread that ended or a query that was answered.
type paidCall struct {
	digest string
	answer *protocol.LLMResult
	thread *protocol.ThreadResult
	// result is the result so far when the call became spare.
	result string
}

// response returns a copy, since sending one gives it an ID.
func (p paidCall) response() protocol.Response {
	if p.thread != nil {
		return new(*p.thread)
	}
	return new(*p.answer)
}

func newLoopCalls(l *loop) *loopCalls { return &loopCalls{loop: l, spare: map[string][]paidCall{}} }

// beginCell starts a cell's count. If stop is set, it is called after limit calls.
func (c *loopCalls) beginCell(limit int, stop func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.made, c.limit, c.stop = 0, limit, stop; stop != nil && limit == 0 {
		stop()
	}
}

func (c *loopCalls) inCell() int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.made
}

// accept is Run.accept for a cell.
func (c *loopCalls) accept(m protocol.Message) work {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.stop != nil && c.made == c.limit {
		return nil
	}
	if c.made++; c.stop != nil && c.made == c.limit {
		defer c.stop()
	}
	do := c.route(m)
	if do == nil {
		return nil
	}
	done := make(chan struct{})
	c.pending = append(c.pending, done)
	return func(ctx context.Context) protocol.Response {
		defer close(done)
		return do(ctx)
	}
}

// route is called with c.mu held.
func (c *loopCalls) route(m protocol.Message) work {
	r := c.run
	if refusal := c.refuse(m); refusal != nil {
		c.addNote("A call was refused: " + protocol.ErrorOf(refusal).Error() + ".")
		return answered(refusal)
	}
	switch m := m.(type) {
	case *protocol.LLMQuery:
		return c.ask(r.plainQuestion(m))
	case *protocol.RLMQuery:
		return c.ask(r.recursiveQuestion(m, c.Depth))
	case *protocol.ThreadRequest:
		return c.once(taskDigest(m.Task), func() work { return r.acceptThread(m.Task) })
	}
	return r.accept(m)
}

// refuse returns the answer to a call that this loop may not make, or nil.
func (c *loopCalls) refuse(m protocol.Message) protocol.Response {
	if c.brief.Job != rlm.Do {
		no := protocol.Answer{Error: "this loop changes nothing, so it cannot start, merge or discard threads"}
		switch m.(type) {
		case *protocol.ThreadRequest:
			return &protocol.ThreadResult{Answer: no}
		case *protocol.MergeRequest:
			return &protocol.MergeResult{Answer: no}
		case *protocol.DiscardRequest:
			return &protocol.DiscardResult{Answer: no}
		}
	}
	if c.run.Repo == nil {
		no := protocol.Answer{Error: "there is no repository here; the material is in swarm.Context()"}
		switch m.(type) {
		case *protocol.FilesRequest:
			return &protocol.FilesResult{Answer: no}
		case *protocol.ReadRequest:
			return &protocol.ReadResult{Answer: no}
		case *protocol.GrepRequest:
			return &protocol.GrepResult{Answer: no}
		}
	}
	return nil
}

// ask accepts a query, and notes its failure.
func (c *loopCalls) ask(q question) work {
	// A child counts occurrences by itself, since a resume skips the children that finished.
	if c.Loop != "" {
		q.digest = digest(c.Loop, q.digest)
	}
	ask := q.ask
	q.ask = func(ctx context.Context, key string) (string, error) {
		answer, err := ask(ctx, key)
		if err != nil && ctx.Err() == nil {
			c.mu.Lock()
			defer c.mu.Unlock()
			c.failed = append(c.failed, event.FailedQuery{Key: key, Error: err.Error(), NonFatal: requestAtFault(err)})
			c.failedAll = append(c.failedAll, key)
		}
		return answer, err
	}
	return c.once(q.digest, func() work { return c.run.acceptQuestion(q) })
}

// requestAtFault tells a query that has to be put another way from one that a provider failed.
func requestAtFault(err error) bool {
	if failure, ok := errors.AsType[*llm.Error](err); ok {
		return failure.Kind == llm.KindTooLarge || failure.Kind == llm.KindBadAnswer
	}
	return errors.As(err, new(gaveUp))
}

// once answers a call from those that are spare, or else accepts it. c.mu is held.
func (c *loopCalls) once(digest string, accept func() work) work {
	for len(c.spare[digest]) > 0 {
		p := c.spare[digest][0]
		c.spare[digest] = c.spare[digest][1:]
		switch {
		case p.thread == nil:
			c.addNote("Queries that were the same as before the failure got the same answers. Ask again for new ones.")
		case c.stillServes(p):
			c.addNote(p.thread.Thread + " was not run again: it is the same task as before the failure.")
		default:
			continue
		}
		c.paid = append(c.paid, p)
		return answered(p.response())
	}
	do := accept()
	if do == nil {
		return nil
	}
	// Its place is taken now, so that equal calls are handed out again in the order of their requests.
	place := len(c.paid)
	c.paid = append(c.paid, paidCall{digest: digest})
	return func(ctx context.Context) protocol.Response {
		response := do(ctx)
		c.mu.Lock()
		defer c.mu.Unlock()
		switch r := response.(type) {
		case *protocol.ThreadResult:
			c.paid[place].thread = new(*r)
		case *protocol.LLMResult:
			if r.Error == "" {
				c.paid[place].answer = new(*r)
			}
		}
		return response
	}
}

// stillServes reports whether a spare thread is what asking for its task now should give.
func (c *loopCalls) stillServes(p paidCall) bool {
	r := c.run
	head, _ := r.head() // the thread had a base
	r.mu.Lock()
	defer r.mu.Unlock()
	t := r.byID[p.thread.Thread]
	// One that changed nothing looked at the files, which must be the same. One that is merged may be a
	// step, such as a formatter, that is rightly taken again once later turns have merged more.
	return t.done() && !t.discarded && t.rejected == "" && (t.base == head || t.hasWork() && (!t.merged || p.result == c.result))
}

// wait returns once the calls so far have ended.
func (c *loopCalls) wait() {
	c.mu.Lock()
	pending := c.pending
	c.pending = nil
	c.mu.Unlock()
	for _, done := range pending {
		<-done
	}
}

// endTurn waits for the turn's calls. After a failure it makes their answers
// spare (after a death, those of every turn), and describes the threads among them.
func (c *loopCalls) endTurn(failure string) (threads []string) {
	c.wait()
	r := c.run
	c.mu.Lock()
	defer c.mu.Unlock()
	r.mu.Lock()
	defer r.mu.Unlock()
	from := c.turnStart
	if c.turnStart, c.result = len(c.paid), r.result; failure == "" {
		return nil
	}
	if failure == event.CellDied {
		from = 0
	}
	for i, p := range c.paid[from:] {
		if p.thread == nil && p.answer == nil {
			continue
		}
		if p.result = r.result; p.thread != nil {
			threads = append(threads, r.byID[p.thread.Thread].standing())
		}
		c.spare[p.digest], c.paid[from+i] = append(c.spare[p.digest], p), paidCall{}
	}
	return threads
}

func (c *loopCalls) note(text string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.addNote(text)
}

func (c *loopCalls) addNote(text string) {
	if !slices.Contains(c.notes, text) {
		c.notes = append(c.notes, text)
	}
}

// tell adds to a report what a cell may have passed over in silence, and returns the queries that failed.
func (c *loopCalls) tell(report *rlm.Report) []event.FailedQuery {
	r := c.run
	c.mu.Lock()
	defer c.mu.Unlock()
	r.mu.Lock()
	defer r.mu.Unlock()
	unanswered := slices.DeleteFunc(slices.Clone(c.failed), func(f event.FailedQuery) bool { return r.failedQueries[f.Key] == "" })
	if len(unanswered) > 0 {
		report.Notes = append(report.Notes, fmt.Sprintf("%s failed. The first: %s", count(len(unanswered), "model call"), clip(unanswered[0].Error, 600)))
	}
	if c.brief.Job == rlm.Do {
		report.Notes = append(report.Notes, r.mistakes...)
	}
	failed := c.failed
	report.Notes, c.notes, c.failed = append(report.Notes, c.notes...), nil, nil
	return failed
}

// told notes that the model has replied to a report. A request that it got
// wrong is then like a refused cell, and no longer makes the run partial.
func (c *loopCalls) told(failed []event.FailedQuery) {
	r := c.run
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, f := range failed {
		if f.NonFatal {
			delete(r.failedQueries, f.Key)
		}
	}
	if c.brief.Job == rlm.Do {
		r.mistakes = nil
	}
}
