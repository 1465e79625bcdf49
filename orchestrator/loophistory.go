package orchestrator

import (
	"maps"
	"slices"

	"swarm/protocol/event"
)

// loopHistory is the part of a history that loops have made.
//
// A failure that a model has been told of stands: the model has gone on from it,
// perhaps by doing the work another way, so a resume must not turn it into a
// success. Once the run has ended as partial, a resume means "try again", and
// the failures that the model left unmended no longer stand.
type loopHistory struct {
	loops map[string]*pastLoop // by key; "" for the root
	// failures are those of queries that stand: by key, in order. Run.mu guards them.
	failures map[string][]event.FailedQuery
}

type pastLoop struct {
	replies []*event.LoopReply
	// cells are those of settled turns, as the model was told that they ended; latest are the rest.
	cells, latest map[int]*event.CellFinished
	reminded      bool
	provisional   bool
}

// settled reports whether the model has been told how a turn went.
func (p *pastLoop) settled(turn int) bool { return turn < len(p.replies) }

// addLoopEvent folds in any event. threads are those so far, by ID.
func (h *history) addLoopEvent(e event.Event, threads map[string]*pastThread) {
	switch b := e.Body.(type) {
	case *event.LoopStarted:
		if h.loops[b.Loop] == nil {
			h.loops[b.Loop] = &pastLoop{cells: map[int]*event.CellFinished{}}
		}
		h.loops[b.Loop].latest = map[int]*event.CellFinished{}
	case *event.CellFinished:
		h.loops[b.Loop].latest[b.Cell] = b
	case *event.LoopFinished:
		h.loops[b.Loop].provisional = b.Provisional
	case *event.LoopReply:
		h.loops[b.Loop].addReply(b)
		for _, f := range b.Failed {
			h.failures[f.Key] = append(h.failures[f.Key], f)
		}
		for _, t := range threads {
			if b.Loop == "" && t.failed != nil {
				t.done, t.failed = t.failed, nil
			}
		}
	case *event.Meta:
		for _, t := range threads {
			t.failed = nil
		}
	case *event.Result:
		if b.Status == event.Partial {
			h.tryAgain(b, threads)
		}
	}
}

func (p *pastLoop) addReply(reply *event.LoopReply) {
	// A child that failed and was asked for again starts over under the same key.
	p.replies = append(p.replies[:min(reply.Turn-1, len(p.replies))], reply)
	maps.DeleteFunc(p.cells, func(_ int, c *event.CellFinished) bool { return c.Turn >= reply.Turn-1 })
	for number, c := range p.latest {
		if c.Turn == reply.Turn-1 {
			p.cells[number] = c
		}
	}
	p.reminded = p.reminded || reply.Reminder != ""
}

func (h *history) tryAgain(result *event.Result, threads map[string]*pastThread) {
	dealtWith := map[string]bool{}
	for _, report := range result.Threads {
		dealtWith[report.ID] = report.Merged || report.Discarded || report.ReplacedBy != ""
	}
	for id, t := range threads {
		if t.done != nil && t.done.Status != event.ThreadDone && !dealtWith[id] && !dealtWith[t.repairs] {
			t.done = nil
		}
	}
	for key, failures := range h.failures {
		if _, answered := h.answers[key]; !answered {
			h.failures[key] = slices.DeleteFunc(failures, func(f event.FailedQuery) bool { return !f.NonFatal })
		}
	}
	if root := h.loops[""]; root != nil {
		root.reminded = false
	}
}

// recall returns what a query gave before, if that still holds. The caller holds Run.mu.
func (h *history) recall(key string) *event.QueryFinished {
	if failures := h.failures[key]; len(failures) > 0 {
		h.failures[key] = failures[1:]
		return &event.QueryFinished{Key: key, Error: failures[0].Error}
	}
	answer, ok := h.answers[key]
	if child := h.loops[key]; !ok || child != nil && child.provisional {
		return nil
	}
	return &event.QueryFinished{Key: key, Answer: answer}
}
