package state

// This file decides what a resume may reuse of a thread.
//
// A success is reused, and a failure runs again. But a failure stands, and is
// replayed like a success, once something has been built on it: were the thread
// to succeed now, what the plan or its model did instead would be wasted.

import (
	"cmp"
	"slices"

	"swarm/protocol/event"
)

// History is the part of a thread that lasts from one attempt to the next.
type History struct {
	Usage event.Usage
	// Answer is the failure to give the plan in place of the thread's latest, or nil. See Run.keepsWords.
	Answer *event.ThreadFinished
	// Feedback is all that the user has had the agent redo its work for.
	Feedback []string
	// Mend is the repair with which it last merged, or nil.
	Mend *Repaired

	rejected bool  // by the user
	redo     *Redo // nil if it has answered all of its feedback
	// last is its latest outcome, unless that only says that it did not get to run.
	last     *event.ThreadFinished
	saved    Saved
	askedAt  int
	from, to string // see Span
	// failure is the failure that the plan was given, and failedAt and failedIn say when.
	failure  *event.ThreadFinished
	failedAt int
	failedIn *event.Meta
	// tryAgain is set once an attempt has ended badly: the user may have mended the cause of the failure since.
	tryAgain bool
}

// Span returns the commits between which the thread's latest work lies. to is "" if only its branch can say.
func (h *History) Span() (from, to string) { return h.from, h.to }

// Saved is what earlier attempts have left of a thread.
type Saved struct {
	// Base is "" if the thread never started.
	Base string
	// Outcome is a success, a failure that stands, or nil.
	Outcome *event.ThreadFinished
	// Steps are the events of a thread that has not succeeded.
	Steps []event.Event
	// RepairFailed is set on a repair that was done, but did not get its thread merged.
	RepairFailed bool
	// Blocked is the outcome of a thread that waits for a grant, and BlockedIn the attempt that found so.
	Blocked   *event.ThreadFinished
	BlockedIn *event.Meta
	// AsItIs is set if Outcome stands on its own base, since it is not to be merged.
	AsItIs bool
	// Keep is set if Outcome is to be moved to the thread's base even if its files have changed there.
	Keep bool
	// Redo is set if the agent has feedback to answer.
	Redo *Redo
}

// Saved returns what a thread that has just been queued may reuse.
func (r *Run) Saved(t *Thread) Saved {
	saved := t.saved
	f := t.failure
	if saved.Outcome == nil && !t.ByAgent() && f != nil && !t.tryAgain && sameAccess(t.failedIn, &r.Meta) && quoted(r.Threads, t.failedAt, f.Error, f.Output, f.Summary) {
		saved.Outcome = f
	}
	asItWas := cmp.Or(t.last, &event.ThreadFinished{Status: event.ThreadCancelled, Base: t.Base, Commit: t.Base, Error: "it has not run"})
	switch {
	case t.TurnedDown || r.inBase[t.ID]:
		return Saved{Outcome: asItWas, AsItIs: true}
	case t.redo != nil && (!r.Meta.Revision || r.redoing[t.ID] != "") && saved.Outcome == nil:
		return Saved{Redo: t.redo}
	case r.Meta.Revision && t.Repairs == nil && (saved.Outcome == nil || saved.Outcome.Status != event.ThreadDone):
		if t.redo != nil && asItWas.Status == event.ThreadDone { // that is the work which the user did not want
			asItWas = &event.ThreadFinished{Status: event.ThreadCancelled, Base: t.Base, Commit: t.Base, Error: "it has not answered your feedback yet"}
		}
		return Saved{Outcome: asItWas, Keep: failedByItself(asItWas.Status), AsItIs: !failedByItself(asItWas.Status)}
	}
	saved.Keep = r.Revised && t.ByAgent()
	return saved
}

// Paid reports whether an agent has finished the thread, in any attempt.
func (t *Thread) Paid() bool {
	return t.ByAgent() && t.saved.Outcome != nil && t.saved.Outcome.Status == event.ThreadDone && !t.saved.RepairFailed
}

// Displaced returns the finished agents' threads that a new one may be replacing: those that this attempt has not asked for.
func (r *Run) Displaced(by *Thread) []*Thread {
	if len(r.Threads) == len(r.Current) {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(r.Threads), func(t *Thread) bool { return t.Attempt == r.Attempts || t.Repairs != by.Repairs || !t.Paid() })
}

func (t *Thread) restart(b *event.ThreadStarted) {
	steps := t.saved.Steps
	if b.Fresh {
		steps = nil
	}
	t.saved, t.from, t.to, t.Mend = Saved{Base: b.Base, Steps: steps}, b.Base, "", nil
}

// save notes the outcome that t has just got.
func (r *Run) save(t *Thread) {
	// The log holds what a thread printed once.
	if source := cmp.Or(t.saved.Blocked, t.saved.Outcome, t.failure, t.last); t.Replayed && source != nil {
		t.Output, t.Summary = cmp.Or(t.Output, source.Output), cmp.Or(t.Summary, source.Summary)
	}
	outcome := new(t.ThreadFinished)
	t.Answer, t.tryAgain = nil, false
	if t.last == nil || t.Commit != t.Base || t.Done() || failedByItself(t.Status) || t.last.Status != event.ThreadDone && t.last.Commit == t.last.Base {
		t.last = outcome
	}
	if t.Commit != t.Base {
		t.from, t.to = t.Base, t.Commit
	}
	switch before := t.failure; {
	case outcome.Status == event.ThreadDone:
		t.saved.Base, t.saved.Outcome, t.saved.Steps, t.failure = outcome.Base, outcome, nil, nil
		if t.ByAgent() {
			r.lastPaid = max(r.lastPaid, t.askedAt)
		}
	case outcome.BlockedOn != nil:
		t.saved.Blocked, t.saved.BlockedIn = outcome, new(r.Meta)
	case !failedByItself(outcome.Status):
	case before != nil && (outcome.Replayed || t.failsAsBefore(r)):
		t.Answer = before
	default:
		t.failure, t.failedAt, t.failedIn = outcome, r.clock, new(r.Meta)
	}
}

func (t *Thread) failsAsBefore(r *Run) bool {
	f := t.failure
	return f.Status == t.Status && f.Base == t.Base && r.keepsWords(t.failedAt, f.Error+"\n"+f.Output, t.Error+"\n"+t.Output)
}

// acceptFailure lets a failure stand, because the plan has gone on from it.
func (t *Thread) acceptFailure() {
	if failedByItself(t.Status) {
		t.stand()
	}
}

func (t *Thread) stand() { t.saved.Outcome = new(t.ThreadFinished) }

func (t *Thread) stands() bool { return t.saved.Outcome != nil && t.saved.Outcome.Status == t.Status }

// retryThreads makes the next attempt try again what a partial one left open.
func (r *Run) retryThreads() {
	resolved := func(t *Thread) bool {
		return t != nil && t.Attempt == r.Attempts && (t.Merged || t.Discarded || t.ReplacedBy() != nil)
	}
	for _, t := range r.Threads {
		switch outcome := t.saved.Outcome; {
		case outcome == nil:
		case outcome.Status != event.ThreadDone && !resolved(t) && !resolved(t.Repairs):
			t.saved.Outcome = nil
		case t.Repairs != nil && t.Attempt == r.Attempts && t.Done():
			t.saved.RepairFailed = t.Repairs.Rejection != nil && t.Repairs.Open()
		}
	}
}
