package state

import (
	"maps"
	"slices"

	"swarm/protocol/event"
)

type query struct {
	askedAt int
	answer  *string
	// reported are the failures that a loop's model has been told of, in order.
	// They stand: it has gone on from them, perhaps by doing the work another way.
	reported []event.FailedQuery
}

type failedQuery struct{ error, loop string }

// Recall returns the answer or the failure that a query gets from the log, or nil if it has to be asked.
func (r *Run) Recall(key string) *event.QueryFinished {
	q := r.queries[key]
	if reported := r.nextReported(key); reported != nil {
		return &event.QueryFinished{Key: key, Error: reported.Error}
	}
	if child := r.loops[key]; q == nil || q.answer == nil || child != nil && child.provisional {
		return nil
	}
	return &event.QueryFinished{Key: key, Answer: *q.answer}
}

// nextReported returns the first reported failure of a query that this attempt has not had yet, or nil.
func (r *Run) nextReported(key string) *event.FailedQuery {
	if q := r.queries[key]; q != nil && r.failures[key] < len(q.reported) {
		return &q.reported[r.failures[key]]
	}
	return nil
}

// QueryFailed reports whether a query has failed in this attempt, and has not been answered since.
func (a *Attempt) QueryFailed(key string) bool { return a.failedQueries[key].error != "" }

// Provisional reports whether a resume may come to a better answer than a loop that ends now.
func (a *Attempt) Provisional() bool { return a.OutOfTurns != "" || len(a.failedQueries) > 0 }

func (r *Run) query(key string) *query {
	if r.queries[key] == nil {
		r.queries[key] = &query{askedAt: r.clock}
	}
	return r.queries[key]
}

func (r *Run) applyToQuery(body event.Body) {
	switch b := body.(type) {
	case *event.QueryStarted:
		r.query(b.Key)
		delete(r.failedQueries, b.Key)
	case *event.QueryReplayed:
		reported := r.nextReported(b.Key)
		delete(r.failedQueries, b.Key)
		if b.Error != "" {
			r.fail(b.Key, failedQuery{b.Error, b.Loop}, reported == nil || !reported.NonFatal)
		}
		if b.Loop == "" {
			r.Order.add(QueryAnswered, b.Key)
		}
	case *event.QueryFinished:
		if q := r.query(b.Key); b.Error == "" {
			q.answer, r.lastPaid, r.lastQuery = &b.Answer, max(r.lastPaid, q.askedAt), max(r.lastQuery, q.askedAt)
		} else {
			r.fail(b.Key, failedQuery{b.Error, b.Loop}, !b.Cancelled)
		}
		if b.Loop == "" {
			r.Order.add(QueryAnswered, b.Key)
		}
	}
}

// fail counts a failure. One that is fatal makes the run partial.
func (r *Run) fail(key string, f failedQuery, fatal bool) {
	r.failures[key]++
	if r.loops[key] != nil { // a child loop's one failure stands for those inside it
		maps.DeleteFunc(r.failedQueries, func(_ string, inner failedQuery) bool { return inner.loop == key })
	}
	if fatal {
		r.failedQueries[key] = f
	}
}

// retryQueries makes the next attempt ask again what a provider failed, and the model left unanswered.
func (r *Run) retryQueries() {
	for _, q := range r.queries {
		if q.answer == nil {
			q.reported = slices.DeleteFunc(q.reported, func(f event.FailedQuery) bool { return !f.NonFatal })
		}
	}
}
