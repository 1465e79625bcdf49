package state

import (
	"cmp"
	"slices"
	"strconv"

	"swarm/protocol"
	"swarm/protocol/event"
)

// Merged is a result: a commit, and the plan's threads that it holds. The zero value is none.
type Merged struct {
	Commit  string
	Threads []*Thread
	// Merges led to it, in order.
	Merges []Merge
}

// A Merge is one move of a result.
type Merge struct {
	// Commit is "" if the work passes only with what follows.
	Commit, Message string
	Work            []Work
}

// Work is what a thread brings into a merge, with that of the unmerged threads that it goes on from.
type Work struct {
	ID string
	// Task is the first of theirs, with the latest Message.
	Task         protocol.Task
	Base, Commit string
	// Detached is set if Base is not in the result's history.
	Detached bool
}

// Work returns what merging the thread would bring in.
func (t *Thread) Work() Work {
	w := Work{ID: t.ID, Task: t.Task, Base: t.Base, Commit: t.Commit, Detached: t.Detached}
	for from := t.From; from != nil && !from.Merged; from = from.From {
		message := cmp.Or(w.Task.Message, from.Task.Message)
		w.Task, w.Base, w.Detached = from.Task, from.Base, from.Detached
		w.Task.Message = message
	}
	return w
}

// results is what merges have saved.
type results struct {
	// Best is the run's result. A replayed merge does not move it backwards,
	// since the attempt may yet stop short of where an earlier one got.
	Best Merged

	// Failing is the latest merge of any attempt that left threads failing together, or nil.
	Failing *event.MergeFinished
	// FailingCommits holds the combined commit of each such merge, in order.
	FailingCommits []string

	merges  map[string][]savedMerge // by key
	commits map[string]bool
}

type savedMerge struct {
	*event.MergeFinished
	at int
}

// Head is the commit that threads start from now. The run must have an Origin.
func (r *Run) Head() string { return cmp.Or(r.Built.Commit, r.Origin.Base) }

// Made reports whether a merge of the run made this commit. Any other on its result or failing branch is the user's.
func (r *Run) Made(commit string) bool { return r.commits[commit] }

// FailingTogether returns the unresolved threads that Failing holds.
func (r *Run) FailingTogether() (threads []*Thread) {
	if r.Failing == nil {
		return nil
	}
	for _, rejection := range r.Failing.Rejected {
		if t := r.Asked(rejection.ID); t != nil && rejection.Together && t.Open() && t.Rejection != nil && t.Rejection.Together {
			threads = append(threads, t)
		}
	}
	return threads
}

// ResultAt returns the run's result, given the tip of its branch. The log may
// be a step ahead of the branch, and the user may have committed on the branch.
func (r *Run) ResultAt(tip string) string {
	if tip == "" || r.Made(tip) {
		return r.Best.Commit
	}
	return tip
}

// SavedMerge returns the latest merge with the key of this one, or nil; if it can, one with
// its number. sameWords is set if that is so, and the plan is to get that one's rejections.
func (r *Run) SavedMerge(now *event.MergeFinished) (saved *event.MergeFinished, sameWords bool) {
	for _, m := range r.merges[now.Key] {
		if saved = m.MergeFinished; m.Request == now.Request {
			alike := slices.EqualFunc(m.Rejected, now.Rejected, func(a, b protocol.Rejection) bool { return a.ID == b.ID && a.Reason == b.Reason })
			return saved, alike && r.keepsWords(m.at, details(saved), details(now))
		}
	}
	return saved, false
}

func details(m *event.MergeFinished) (all string) {
	for _, rejection := range m.Rejected {
		all += rejection.Detail + "\n"
	}
	return all
}

func (r *Run) applyToMerge(body event.Body) {
	switch b := body.(type) {
	case *event.VerifyFinished:
		r.Verified.add(b)
		r.Commands = append(r.Commands, event.CommandRun{Command: b.Command, OK: b.OK})
	case *event.MergeStarted:
		r.Order.add(MergeBegun, strconv.Itoa(b.Request))
		r.mergeBegan = len(r.Current)
		for _, id := range b.Threads {
			if t := r.byID[id]; t != nil {
				t.Merging, r.merging = true, append(r.merging, t)
			}
		}
	case *event.MergeFinished:
		r.Order.add(MergeAnswered, strconv.Itoa(b.Request))
		r.saveMerge(b)
		r.finishMerge(b)
	}
}

func (r *Run) saveMerge(b *event.MergeFinished) {
	saved := r.merges[b.Key]
	i := slices.IndexFunc(saved, func(m savedMerge) bool { return m.Request == b.Request })
	switch {
	case i < 0:
		r.merges[b.Key] = append(saved, savedMerge{b, r.clock})
	case saved[i].Commit != b.Commit || details(saved[i].MergeFinished) != details(b):
		saved[i] = savedMerge{b, r.clock}
	}
}

func (r *Run) saveMend(repair *Thread) {
	repair.Merged = true
	b := repair.queued
	mend := &Repaired{Digest: digestOf(b.Key), Beneath: b.Beneath, Commit: repair.Commit, Threads: len(b.Mends), Conflict: b.Conflict}
	for _, id := range b.Mends {
		if t := r.byID[id]; t != nil {
			t.Mend = mend
		}
	}
}

func (r *Run) finishMerge(b *event.MergeFinished) {
	for _, t := range r.merging {
		t.Merging = false
	}
	r.merging = nil
	merge := Merge{Commit: b.Commit, Message: b.Message}
	for _, id := range b.Merged {
		t := r.byID[id]
		if t != nil {
			merge.Work = append(merge.Work, t.Work())
		}
		// A repair is in the result only if its own merge took it.
		if t != nil && t.Repair != nil && t.Repair.Number > r.mergeBegan && !slices.Contains(b.Unused, t.Repair.ID) {
			r.saveMend(t.Repair)
		}
		for ; t != nil && !t.Merged; t = t.From {
			t.Merged, t.Rejection, r.Built.Threads = true, nil, append(r.Built.Threads, t)
		}
	}
	for _, rejection := range b.Rejected {
		if t := r.byID[rejection.ID]; t != nil {
			if t.Rejection = &rejection; !slices.Contains(b.Untried, t.ID) {
				t.TriedOn = b.Commit
			}
		}
	}
	if b.Failing != "" {
		r.Failing, r.commits[b.Failing] = b, true
		r.FailingCommits = append(r.FailingCommits, b.Failing)
	}
	if len(b.Merged) == 0 {
		return
	}
	if r.Built.Commit, r.Built.Merges = b.Commit, append(r.Built.Merges, merge); !r.Made(b.Commit) {
		r.Best, r.commits[b.Commit] = r.Built, true
	}
}
