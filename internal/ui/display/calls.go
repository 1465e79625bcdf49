package display

import (
	"slices"
	"time"

	"swarm/internal/ui/format"
	"swarm/protocol/event"
)

// Query is a question to a model.
type Query struct {
	Span
	event.QueryStarted
	Answer, Error string
}

// Merge is one batch in the merge queue.
type Merge struct {
	Span
	Threads []string
	event.MergeFinished
	Finished bool
}

// Verify is one run of the verify command.
type Verify struct {
	Span
	event.VerifyFinished
	Finished bool
}

// Badge is the outcome in a word.
func (v *Verify) Badge() format.Styled {
	switch {
	case v.Running():
		return format.Active.Of("running")
	case !v.Finished:
		return format.Bad.Of("unfinished")
	case v.OK:
		return format.Good.Of("passed")
	}
	return format.Bad.Of("failed")
}

func (r *Run) addCall(e event.Event) {
	switch b := e.Body.(type) {
	case *event.QueryStarted:
		r.startQuery(*b, e.Time)
	case *event.QueryFinished:
		q := r.queries[b.Key]
		if q == nil || !q.Running() {
			q = r.startQuery(event.QueryStarted{Key: b.Key}, e.Time)
		}
		q.End, q.Error = e.Time, b.Error
		if !r.brief {
			q.Answer = b.Answer
		}
		r.Progress.QueriesEnded++
		if b.Error != "" {
			r.Progress.QueriesFailed++
		}
	case *event.MergeStarted:
		r.Merges = append(r.Merges, &Merge{Span: Span{Start: e.Time}, Threads: b.Threads})
	case *event.MergeFinished:
		r.finishMerge(b, e.Time)
	case *event.VerifyStarted:
		started := event.VerifyFinished{Command: b.Command, Commit: b.Commit, Tree: b.Tree}
		r.Verifies = append(r.Verifies, &Verify{Span: Span{Start: e.Time}, VerifyFinished: started})
	case *event.VerifyFinished:
		r.Verifies = slices.DeleteFunc(r.Verifies, func(v *Verify) bool { return v.Running() && v.Tree == b.Tree })
		took := time.Duration(b.DurationMS) * time.Millisecond
		r.Verifies = append(r.Verifies, &Verify{Span: Span{e.Time.Add(-took), e.Time}, VerifyFinished: *b, Finished: true})
	}
}

func (r *Run) startQuery(started event.QueryStarted, at time.Time) *Query {
	q := &Query{Span: Span{Start: at}, QueryStarted: started}
	r.Queries, r.queries[q.Key] = append(r.Queries, q), q
	r.Progress.Queries++
	return q
}

func (r *Run) finishMerge(b *event.MergeFinished, at time.Time) {
	i := slices.IndexFunc(r.Merges, func(m *Merge) bool { return m.Running() })
	if i < 0 {
		i, r.Merges = len(r.Merges), append(r.Merges, &Merge{Span: Span{Start: at}})
	}
	m := r.Merges[i]
	m.End, m.MergeFinished, m.Finished = at, *b, true
}
