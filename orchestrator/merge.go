package orchestrator

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"swarm/protocol"
	"swarm/protocol/event"
)

func (r *Run) acceptMerge(m *protocol.MergeRequest) work {
	if _, err := r.head(); err != nil {
		return nil // the run is ending
	}
	r.mu.Lock()
	r.merges++
	request := r.merges
	r.mu.Unlock()
	turn := r.mergeSlot.ticket()
	return func(ctx context.Context) protocol.Response {
		<-turn
		defer r.mergeSlot.release()
		defer r.order.take(mergedStep(request))
		r.order.await(ctx, mergingStep(request))
		result, err := r.merge(ctx, request, m)
		if err != nil {
			if ctx.Err() == nil {
				r.abort(fmt.Errorf("merging: %w. Every thread's work is on its branch", err))
			}
			return &protocol.MergeResult{Answer: failure(err)}
		}
		return result
	}
}

// wanted returns the threads that a request means, in merge order, and why it
// cannot have others that it names.
func (r *Run) wanted(m *protocol.MergeRequest) (threads []*threadState, problems []string) {
	var unknown []string
	r.mu.Lock()
	for _, t := range r.threads {
		if !m.Only && t.done() && t.open() {
			threads = append(threads, t)
		}
		if by := t.replacement(); !m.Only && t.done() && !t.merged && !t.discarded && by != nil && by.outcome != nil && !by.done() && by.open() {
			problems = append(problems, fmt.Sprintf("left out %s: %s took its place, and did not succeed (discard %[2]s to merge %[1]s)", t.id, by.id))
		}
	}
	for _, id := range m.Threads {
		switch t := r.byID[id]; {
		case t == nil || t.repairs != nil:
			unknown = append(unknown, id)
		case t.discarded:
			problems = append(problems, fmt.Sprintf("left out %s: it was discarded", id))
		case !t.done():
			problems = append(problems, fmt.Sprintf("left out %s: it is not done", id))
		default:
			threads = append(threads, t)
		}
	}
	r.mu.Unlock()
	for _, id := range unknown {
		problems = append(problems, r.mistake("MergeOnly: there is no thread %q", id))
	}

	// What has landed goes first: a thread that succeeds only now must fit around it.
	landed := map[string]int{}
	if last := r.past.lastLanding(); last != nil {
		for _, id := range last.Threads {
			landed[id] = -1
		}
	}
	slices.SortFunc(threads, func(a, b *threadState) int {
		return cmp.Or(cmp.Compare(landed[a.id], landed[b.id]), cmp.Compare(a.place, b.place), cmp.Compare(a.number, b.number))
	})
	return slices.Compact(threads), problems
}

// merge runs one batch through the queue, and moves the result.
func (r *Run) merge(ctx context.Context, request int, m *protocol.MergeRequest) (*protocol.MergeResult, error) {
	wanted, problems := r.wanted(m)
	r.order.take(mergingStep(request))
	head, err := r.head()
	if err != nil {
		return nil, err
	}
	b := &batch{Run: r, head: head}
	threads, unchanged := r.withWork(wanted)
	inputs := []string{head}
	for _, t := range threads {
		inputs = append(inputs, t.id, t.outcome.commit)
	}
	if len(threads) > 0 {
		r.Log.Emit(&event.MergeStarted{Request: request, Threads: ids(threads)})
		if err := b.integrate(ctx, threads); err != nil {
			return nil, err
		}
		if err := b.repairAll(ctx); err != nil {
			return nil, err
		}
	}

	notes := problems
	if b.failing {
		notes = append(notes, "verify fails on the result, as it did before these threads")
	}
	finished := &event.MergeFinished{Request: request, Key: digest(inputs...), Merged: ids(b.merged), Rejected: b.rejections(), Commit: b.head}
	finished.Summary = mergeSummary(finished.Merged, unchanged, finished.Rejected, notes)
	if len(threads) > 0 {
		r.order.await(ctx, mergedStep(request))
		if err := r.advance(ctx, b, finished); err != nil {
			return nil, err
		}
	}
	return &protocol.MergeResult{
		Result: finished.Summary, Success: len(b.rejected)+len(notes) == 0,
		Merged: finished.Merged, Rejected: finished.Rejected, Commit: finished.Commit,
	}, nil
}

// withWork leaves out what is merged already, and what changed nothing. It
// names each of the latter once.
func (r *Run) withWork(wanted []*threadState) (threads []*threadState, unchanged []string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, t := range wanted {
		switch {
		case t.merged || t.discarded:
		case t.hasWork():
			threads = append(threads, t)
		case !t.named:
			unchanged, t.named = append(unchanged, t.id), true
		}
	}
	return threads, unchanged
}

// advance makes a batch's head the result so far.
func (r *Run) advance(ctx context.Context, b *batch, finished *event.MergeFinished) error {
	// The very commit of an earlier attempt keeps the bases of later threads, and what has landed, in the history.
	if old := r.past.merges[finished.Key]; old != "" {
		same, err := r.Repo.Objects.Has(ctx, old)
		if same {
			same, err = r.sameTree(ctx, old, finished.Commit)
		}
		if err != nil {
			return err
		}
		if same {
			finished.Commit = old
		}
	}
	// The log comes first, so that a commit on the branch that it does not know can only be the user's.
	if err := r.record(r.Log, finished); err != nil {
		return err
	}
	// Going over old ground does not take the branch back: the attempt may yet stop short.
	if len(b.merged) > 0 && !r.past.results[finished.Commit] {
		if err := r.moveResultBranch(ctx, finished.Commit); err != nil {
			return err
		}
	}

	r.mu.Lock()
	defer r.mu.Unlock()
	if len(b.merged) > 0 {
		r.result = finished.Commit
	}
	for _, t := range b.merged {
		for ; t != nil; t = t.from {
			t.merged, t.rejected = true, ""
		}
	}
	for _, t := range b.repairsUsed {
		t.merged = true
	}
	for _, rejected := range b.rejected {
		rejected.thread.rejected = rejected.Reason
	}
	return nil
}

func (r *Run) moveResultBranch(ctx context.Context, commit string) error {
	ctx, branch := context.WithoutCancel(ctx), resultBranch(r.Log.ID)
	o, err := r.origin()
	if err != nil {
		return err
	}
	// The branch alone holds the user's own commits on it and, after an undo, the threads' work.
	if tip := o.tips[branch]; r.branchAt == "" && tip != "" && tip != commit && (!r.past.results[tip] || r.past.undone) {
		if err := r.keep(ctx, branch, tip); err != nil {
			return err
		}
	}
	r.branchAt = commit
	return r.Repo.Refs.SetBranch(ctx, branch, commit)
}

// mergedThreads returns the plan's own threads that the result holds. Every call must have ended.
func (r *Run) mergedThreads() []*threadState {
	return slices.DeleteFunc(slices.Clone(r.threads), func(t *threadState) bool { return !t.merged || t.repairs != nil })
}

func ids(threads []*threadState) []string {
	names := make([]string, len(threads))
	for i, t := range threads {
		names[i] = t.id
	}
	return names
}
