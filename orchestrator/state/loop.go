package state

import (
	"maps"
	"slices"

	"swarm/protocol/event"
)

// Loop is what a model's loop has saved.
type Loop struct {
	PlanOnly *event.PlanOnly
	Replies  []*event.LoopReply
	// Cells are those of reported turns, by number, as the model was told that they ended.
	Cells map[int]*event.CellFinished
	// Reminded is set once the model has been told of unresolved threads.
	Reminded bool

	latest      map[int]*event.CellFinished // of this attempt
	provisional bool
}

// Reported reports whether the model has been told how a turn went.
func (l *Loop) Reported(turn int) bool { return turn < len(l.Replies) }

// Loop returns a copy of what a loop that is about to start may replay, or nil.
// A child that failed and is asked for again in the same attempt starts over.
func (r *Run) Loop(key string) *Loop {
	l := r.loops[key]
	if l == nil || key != "" && r.started[key] {
		return nil
	}
	return &Loop{PlanOnly: l.PlanOnly, Replies: slices.Clone(l.Replies), Cells: maps.Clone(l.Cells), Reminded: l.Reminded}
}

// loops are a run's, by key. The root's is "".
type loops map[string]*Loop

func (ls loops) get(key string) *Loop {
	if ls[key] == nil {
		ls[key] = &Loop{Cells: map[int]*event.CellFinished{}, latest: map[int]*event.CellFinished{}}
	}
	return ls[key]
}

func (r *Run) applyToLoop(body event.Body) {
	switch b := body.(type) {
	case *event.LoopStarted:
		l := r.loops.get(b.Loop)
		l.PlanOnly, r.started[b.Loop] = b.PlanOnly, true
		clear(l.latest)
	case *event.CellStarted:
		if b.Loop == "" {
			r.replaying = r.loops.get("").Reported(b.Turn)
		}
	case *event.CellFinished:
		r.loops.get(b.Loop).latest[b.Cell] = b
	case *event.LoopReply:
		r.loops.get(b.Loop).add(b)
		r.report(b)
	case *event.LoopFinished:
		r.loops.get(b.Loop).provisional = b.Provisional
		if b.OutOfTurns != "" {
			r.OutOfTurns = b.OutOfTurns
		}
	}
}

// add takes a reply, which shows that the model has been told of the turn before.
func (l *Loop) add(reply *event.LoopReply) {
	before := max(0, reply.Turn-1)
	l.Replies = append(l.Replies[:min(before, len(l.Replies))], reply)
	maps.DeleteFunc(l.Cells, func(_ int, c *event.CellFinished) bool { return c.Turn >= before })
	for number, c := range l.latest {
		if c.Turn == before {
			l.Cells[number] = c
		}
	}
	l.Reminded = l.Reminded && !reply.FollowUp || reply.Reminder != ""
}

// report lets the failures that a model has replied to stand. A request that it
// got wrong is then like a refused cell, and no longer makes the run partial.
func (r *Run) report(reply *event.LoopReply) {
	for _, f := range reply.Failed {
		q := r.query(f.Key)
		if q.reported = append(q.reported, f); f.NonFatal {
			delete(r.failedQueries, f.Key)
		}
	}
	if reply.Loop != "" {
		return
	}
	r.Mistakes = nil
	for _, t := range r.Current {
		if t.Ended() && !t.Done() {
			t.stand()
		}
	}
}
