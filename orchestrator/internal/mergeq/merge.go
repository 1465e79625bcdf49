// Package mergeq is the merge queue: the only thing that moves a run's result.
//
// Requests are served one at a time. Package gate decides which of a request's threads
// merge, and a batch does its work: it merges (batch.go), tests (verify.go) and repairs (repair.go).
//
// A resume makes every merge anew, which is cheap. The verify runs and repairs
// inside it are what costs, and the log answers those.
package mergeq

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"

	"swarm/internal/failure"
	"swarm/internal/text"
	"swarm/orchestrator/internal/recorder"
	"swarm/orchestrator/internal/schedule"
	"swarm/orchestrator/state"
	"swarm/protocol"
	"swarm/protocol/event"
)

// Result is the run's result so far, and its branch.
type Result interface {
	// Head returns the result. If there can be none, it ends the run.
	Head() (string, error)
	MoveResult(ctx context.Context, commit string) error
	// Mended returns the user's commit on top of the threads that failed together, or "".
	Mended() string
}

// Options are what a Queue works with.
type Options struct {
	*schedule.Scheduler
	Result   Result
	Verifier *Verifier
	// Repairs is set if agents may be paid to mend rejected threads.
	Repairs bool
}

// Queue merges the threads of one attempt.
type Queue struct {
	Options
	slot *schedule.Slots

	mu       sync.Mutex
	requests int
	// named holds the threads of which a summary has said that they changed nothing. The slot guards it.
	named map[string]bool
}

// New returns an empty queue.
func New(o Options) *Queue {
	return &Queue{Options: o, slot: schedule.NewSlots(1), named: map[string]bool{}}
}

// Again makes a merge that an earlier attempt made, under its number, and waits for it. No other may be under way.
func (q *Queue) Again(ctx context.Context, before *event.MergeFinished) {
	request := &protocol.MergeRequest{Only: true, Threads: slices.Clone(before.Merged), Together: before.Together, Message: before.Message}
	for _, r := range before.Rejected {
		request.Threads = append(request.Threads, r.ID)
	}
	q.requests = before.Request - 1
	q.Merge(ctx, request)()
}

// Merge joins the queue, and returns the function that waits for the outcome.
func (q *Queue) Merge(ctx context.Context, request *protocol.MergeRequest) func() *protocol.MergeResult {
	s := q.Scheduler
	q.mu.Lock()
	q.requests++
	number, ticket, served := q.requests, q.slot.Ticket(), s.Order.SetAside()
	q.mu.Unlock()
	return schedule.Go(s, func() *protocol.MergeResult {
		defer ticket.Release()
		defer s.Order.Take(step(state.MergeAnswered, number))
		err := ticket.Wait(ctx)
		served()
		if err != nil {
			return &protocol.MergeResult{Answer: protocol.AnswerOf(err)}
		}
		result, err := q.merge(ctx, number, request)
		if err == nil {
			return result
		}
		if ctx.Err() == nil {
			s.Abort(fmt.Errorf("merging: %w. Every thread's work is on its branch", err))
		}
		return &protocol.MergeResult{Answer: protocol.AnswerOf(err)}
	})
}

func step(kind state.StepKind, request int) state.Step {
	return state.Step{Kind: kind, Key: strconv.Itoa(request)}
}

// merge runs one batch through the queue, and moves the result.
func (q *Queue) merge(ctx context.Context, number int, request *protocol.MergeRequest) (*protocol.MergeResult, error) {
	s := q.Scheduler
	head, err := q.Result.Head()
	if err != nil {
		return nil, err
	}
	s.Order.Await(ctx, step(state.MergeBegun, number))
	var threads []state.Thread
	var unchanged, notes, detached []string
	inputs, files := []string{head}, map[string][]string{}
	s.Recorder.Update(func(run *state.Run, emit recorder.Emit) {
		var wanted []*state.Thread
		wanted, notes = choose(run, request, emit)
		if request.Together && len(notes) > 0 {
			wanted, notes = nil, append(notes, "left out the others: they were to merge together")
		}
		started := &event.MergeStarted{Request: number}
		for _, t := range wanted {
			if t.HasWork() {
				threads, started.Threads, inputs = append(threads, *t), append(started.Threads, t.ID), append(inputs, t.ID, t.Commit)
				if work := t.Work(); work.Detached && !slices.Contains(detached, work.Base) {
					detached = append(detached, work.Base)
				}
				for from := t; from != nil && !from.Merged; from = from.From {
					files[t.ID] = slices.Compact(slices.Sorted(slices.Values(slices.Concat(files[t.ID], from.FilesChanged))))
				}
			} else if !q.named[t.ID] {
				unchanged, q.named[t.ID] = append(unchanged, t.ID), true
			}
		}
		if len(threads) > 0 {
			emit("", started)
		}
	})
	s.Order.Take(step(state.MergeBegun, number))

	onto := head
	if len(detached) > 0 { // git has to find their bases in the result's history
		if onto, err = s.Repo.Objects.Commit(ctx, head, append([]string{head}, detached...), "Take in the bases of detached threads"); err != nil {
			return nil, err
		}
	}
	f, headFails, err := q.gate(ctx, onto, q.newBatch(ctx, threads, files), request)
	if err != nil {
		return nil, err
	}
	if len(f.Merged) == 0 {
		f.Commit = head
	}
	if headFails {
		s.Recorder.Notice("verify fails before any of these threads is merged, so none is blamed. Only a result that passes will land")
		notes = append(notes, "verify fails on the result, as it did before these threads")
	}
	f.Request, f.Key, f.Message, f.Together = number, protocol.Digest(inputs...), request.Message, request.Together
	f.Summary = summary(f, unchanged, notes)
	if len(threads) > 0 {
		s.Order.Await(ctx, step(state.MergeAnswered, number))
		if err := q.advance(ctx, f); err != nil {
			return nil, err
		}
	}
	return &protocol.MergeResult{Result: f.Summary, Success: len(f.Rejected)+len(notes) == 0, Merged: f.Merged, Rejected: f.Rejected, Commit: f.Commit}, nil
}

// gate puts a batch through the gate. It reports whether the result fails verify, as head did.
func (q *Queue) gate(ctx context.Context, head string, b *batch, request *protocol.MergeRequest) (*event.MergeFinished, bool, error) {
	if len(b.parts) == 0 {
		return &event.MergeFinished{Commit: head}, false, nil
	}
	if err := q.Verifier.awaitStart(ctx); err != nil {
		return nil, false, err
	}
	if err := b.addUsersMend(); err != nil {
		return nil, false, err
	}
	out, untried, err := b.run(head, request)
	if err != nil {
		return nil, false, err
	}
	f, err := b.finish(out, untried)
	return f, out.HeadFails, err
}

// choose returns the unmerged threads that a request means, in merge order, and why it cannot have others that it means.
func choose(run *state.Run, request *protocol.MergeRequest, emit recorder.Emit) (threads []*state.Thread, problems []string) {
	for _, t := range run.Current {
		if request.Together && !request.Only && t.Open() && !t.Done() && t.Writes() {
			problems = append(problems, fmt.Sprintf("left out %s: it is not done", t.ID))
		}
		if request.Only || !t.Done() || t.Merged || t.Discarded {
			continue
		}
		if by := t.ReplacedBy(); t.Open() {
			threads = append(threads, t)
		} else if by != nil && by.Ended() && !by.Done() && by.Open() {
			problems = append(problems, fmt.Sprintf("left out %s: %s took its place, and did not succeed (discard %[2]s to merge %[1]s)", t.ID, by.ID))
		}
	}
	for _, id := range request.Threads {
		t := run.Asked(id)
		for t != nil && t.TurnedDown && t.From != nil && (t.From.TurnedDown || t.From.Done() && t.From.Open()) {
			t = t.From // it has its place back
		}
		switch {
		case t == nil || t.Repairs != nil:
			mistake := &event.Mistake{Text: fmt.Sprintf("MergeOnly: there is no thread %q", id)}
			emit("", mistake)
			problems = append(problems, mistake.Text)
		case t.TurnedDown: // that is no fault for the plan to mend
		case t.Discarded:
			problems = append(problems, fmt.Sprintf("left out %s: it was discarded", id))
		case !t.Done():
			problems = append(problems, fmt.Sprintf("left out %s: it is not done", id))
		case !t.Merged:
			threads = append(threads, t)
		}
	}

	// What has landed goes first: a thread that succeeds only now must fit around it.
	landed := map[string]int{}
	if last := run.LastLanded(); last != nil {
		for _, id := range last.Threads {
			landed[id] = -1
		}
	}
	slices.SortFunc(threads, func(a, b *state.Thread) int {
		return cmp.Or(cmp.Compare(landed[a.ID], landed[b.ID]), cmp.Compare(a.Place, b.Place), cmp.Compare(a.Number, b.Number))
	})
	return slices.Compact(threads), problems
}

// advance makes a batch's commit the result so far.
func (q *Queue) advance(ctx context.Context, f *event.MergeFinished) error {
	rec := q.Recorder
	if err := q.reuse(ctx, f); err != nil {
		return err
	}
	// A replayed merge must not move the result branch backwards: the attempt may yet stop short.
	replayed := recorder.Read(rec, func(run *state.Run) bool { return run.Made(f.Commit) })
	// The log comes first, so that a commit on the branch that it does not know can only be the user's.
	if err := rec.Record(f); err != nil || replayed || len(f.Merged) == 0 {
		return err
	}
	return q.Result.MoveResult(ctx, f.Commit)
}

// reuse gives a merge the commit of an earlier one that made the same tree, so
// that later threads keep their bases. If paid work may rest on that one's
// words, it keeps them too: a conflict's markers and a test's output differ each time.
func (q *Queue) reuse(ctx context.Context, f *event.MergeFinished) error {
	var saved *event.MergeFinished
	var sameWords bool
	q.Recorder.View(func(run *state.Run) { saved, sameWords = run.SavedMerge(f) })
	if saved == nil {
		return nil
	}
	if same, err := q.Repo.Objects.SameTree(ctx, saved.Commit, f.Commit); !same || err != nil {
		return err
	}
	f.Commit = saved.Commit
	if sameWords {
		f.Rejected, f.Summary = saved.Rejected, saved.Summary
	}
	return nil
}

func summary(f *event.MergeFinished, unchanged, notes []string) string {
	lines := []string{"merged nothing"}
	if len(f.Merged) > 0 {
		lines[0] = fmt.Sprintf("merged %s: %s", text.Count(len(f.Merged), "thread"), text.List(f.Merged, state.Names))
	}
	if len(unchanged) > 0 {
		lines = append(lines, "changed nothing: "+text.List(unchanged, state.Names))
	}
	var together []string
	for _, r := range f.Rejected {
		switch {
		case r.Together:
			together = append(together, r.ID)
		case r.Reason == reasonVerify:
			lines = append(lines, fmt.Sprintf("rejected %s: verify fails with it", r.ID))
		case len(r.With) > 0:
			lines = append(lines, fmt.Sprintf("rejected %s: conflict in %s with %s", r.ID, text.List(r.Files, state.Names), text.List(r.With, state.Names)))
		default:
			lines = append(lines, fmt.Sprintf("rejected %s: conflict in %s", r.ID, text.List(r.Files, state.Names)))
		}
	}
	if i := slices.IndexFunc(f.Rejected, func(r protocol.Rejection) bool { return r.Together }); i >= 0 {
		lines = append(lines, fmt.Sprintf("rejected together, with none to blame alone: %s\n%s", text.List(together, state.Names), failure.Excerpt(f.Rejected[i].Detail, 8)))
	}
	return strings.Join(append(lines, notes...), "\n")
}
