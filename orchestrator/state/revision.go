package state

// This file holds the user's decisions about a run: reject, redo and rebase.
//
// Each changes what later threads start from. A revision is the attempt that follows a reject or a
// redo. It runs no plan, but makes the calls of a Script again, so the plan cannot go another way.

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"swarm/internal/pathset"
	"swarm/protocol/event"
)

// Decisions is what the user's decisions mean for the whole run.
type Decisions struct {
	// Revised is set once there has been one. From then on, paid work is kept whatever becomes of its base.
	Revised bool
	// Outdated is set from a decision until an attempt has built the result anew.
	Outdated bool
	// Script is that of the plan's attempt that got furthest.
	Script *Script
	// Origins are those before the latest rebase.
	Origins []*event.Origin

	OpenSample OpenSample

	inBase pathset.Set // Origin.Holds
}

// OpenSample is a sample that has not run to its end. Until it has, a resume must not pay for the other threads, or land.
type OpenSample struct {
	Is bool
	// Left is how many more agents it may run.
	Left int
}

// A Script is what a plan did in one attempt.
type Script struct {
	// Calls are its ThreadQueued, ThreadDiscarded and MergeFinished events.
	Calls  []event.Event
	Answer *string
	// Shortfall is what the attempt lacked, apart from threads, or "".
	Shortfall string
	// HadWork holds the threads that it could have merged.
	HadWork pathset.Set
}

// A Redo is where a thread's agent is to go on with its Feedback.
type Redo struct {
	Base, Commit string
	Detached     bool
	// Started is set once it has.
	Started bool
}

// Repaired is a repair that got its threads merged. It serves again until one of them does other work.
type Repaired struct {
	Digest          string
	Beneath, Commit string
	Threads         int
	Conflict        bool
}

// CheckRevision says why a decision cannot be taken, or is nil.
func (r *Run) CheckRevision(reject []string, redo map[string]string) error {
	for _, id := range slices.Concat(reject, slices.Sorted(maps.Keys(redo))) {
		t := r.byID[id]
		feedback, again := redo[id]
		switch {
		case t == nil:
			return fmt.Errorf("run %[1]s has no thread %[2]q. List them with: swarm show %[1]s", r.Meta.Run, id)
		case t.Repairs != nil:
			return fmt.Errorf("%s is a repair, and goes with the thread that it mends. Name %s instead", id, t.Repairs.ID)
		case !slices.ContainsFunc(r.Script.Calls, func(e event.Event) bool { return e.Thread == id }):
			return fmt.Errorf("the plan no longer asks for %s, so it is no part of the result", id)
		case !again:
		case slices.Contains(reject, id):
			return fmt.Errorf("%s cannot be both rejected and redone", id)
		case strings.TrimSpace(feedback) == "":
			return fmt.Errorf("say what %s should do differently", id)
		case !t.ByAgent() || !t.Writes():
			return fmt.Errorf("%s is not an agent that changes files, so it cannot take feedback. Reject it, or edit the plan and resume", id)
		case t.last == nil || t.saved.Base == "":
			return fmt.Errorf("%s has not finished. Run: swarm resume %s", id, r.Meta.Run)
		case t.ReplacedBy() != nil:
			return fmt.Errorf("%[2]s has taken the place of %[1]s. Name %[2]s instead", id, t.ReplacedBy().ID)
		case t.From != nil && t.From.TurnedDown:
			return fmt.Errorf("%s goes on from %s, which you have rejected", id, t.From.ID)
		case t.Discarded && !t.TurnedDown:
			return fmt.Errorf("the plan has discarded %s, so its work would not be merged", id)
		}
	}
	return nil
}

// Affected returns the other threads that started from the work of any of these.
func (s *Script) Affected(ids []string) (later []string) {
	changed, merged := pathset.Of(ids), false
	for _, call := range s.Calls {
		switch b := call.Body.(type) {
		case *event.MergeFinished:
			merged = merged || slices.ContainsFunc(b.Merged, func(id string) bool { return changed[id] })
		case *event.ThreadQueued:
			if !changed[call.Thread] && (merged && b.Task.From == "" || changed[b.Task.From]) && b.Task.UsesWorktree() {
				later, changed[call.Thread] = append(later, call.Thread), true
			}
		}
	}
	return later
}

// Together returns the other threads that were merged with any of these as all or none.
func (s *Script) Together(ids []string) (others []string) {
	among := func(id string) bool { return slices.Contains(ids, id) }
	for _, call := range s.Calls {
		if b, ok := call.Body.(*event.MergeFinished); ok && b.Together && slices.ContainsFunc(b.Merged, among) {
			others = append(others, slices.DeleteFunc(slices.Clone(b.Merged), among)...)
		}
	}
	return others
}

func (r *Run) applyToDecisions(e event.Event) {
	switch b := e.Body.(type) {
	case *event.Revised:
		cutShort := r.Outdated
		r.Revised, r.Outdated, r.Best = true, true, Merged{}
		r.PaysNothing, r.redoing = len(b.Redo) == 0, b.Redo
		for _, t := range r.Threads {
			if slices.Contains(b.Reject, t.ID) {
				t.rejected, t.redo = true, nil
			} else if feedback := b.Redo[t.ID]; feedback != "" && t.last != nil {
				t.takeFeedback(feedback, cutShort)
			}
		}
	case *event.Origin:
		if b.Rebased && r.Origin != nil {
			r.Revised, r.Outdated, r.Best, r.Origins = true, true, Merged{}, append(r.Origins, r.Origin)
			r.InBase, r.BaseUndone = len(r.Landed), false
		}
		r.Origin, r.inBase = b, pathset.Of(b.Holds)
	case *event.Sample:
		r.Sampling, r.OpenSample = true, OpenSample{true, b.Size}
	case *event.Result:
		if RanToItsEnd(b.Status) || b.Status == event.Sampled || b.Sample != nil && r.Meta.Mode == event.ModeRepos {
			r.OpenSample = OpenSample{}
		}
	case *event.ThreadQueued:
		if b.Repairs == "" {
			r.note(e, r.byID[e.Thread] == nil)
		}
	case *event.ThreadDiscarded:
		r.note(e, false)
	case *event.MergeFinished:
		r.note(e, len(b.Merged) > 0 && !r.Made(b.Commit))
	case *event.ThreadFinished:
		if t := r.byID[e.Thread]; t != nil && !t.TurnedDown && !r.inBase[t.ID] {
			r.script.HadWork[t.ID] = b.Status == event.ThreadDone && b.Commit != b.Base
			if t.ByAgent() && b.Status == event.ThreadDone && !b.Replayed {
				r.OpenSample.Left = max(r.OpenSample.Left-1, 0)
			}
		}
	}
}

// note adds a call to the attempt's script, which is the run's once it has broken new ground.
func (r *Run) note(call event.Event, isNew bool) {
	if r.script.Calls = append(r.script.Calls, call); isNew && !r.Meta.Revision {
		r.Script = r.script
	}
}

// takeFeedback begins a redo, unless the user only repeats a command that was cut short, or that met a cap.
func (t *Thread) takeFeedback(feedback string, cutShort bool) {
	repeats := len(t.Feedback) > 0 && t.Feedback[len(t.Feedback)-1] == feedback && !t.rejected
	if repeats && (cutShort || t.redo != nil && !failedByItself(t.Status)) {
		return
	}
	if t.redo == nil {
		t.redo = &Redo{Base: t.last.Base, Commit: t.last.Commit, Detached: t.last.Detached}
	}
	t.Feedback, t.rejected, t.saved.Outcome, t.failure = append(t.Feedback, feedback), false, nil, nil
}

// follow notes how far a redo has got, and returns nil once it is done.
func (d *Redo) follow(body event.Body) *Redo {
	if d == nil {
		return nil
	}
	next := *d
	switch b := body.(type) {
	case *event.ThreadStarted:
		next.Started = true
	case *event.AgentStep:
		if b.Commit != "" {
			next.Commit = b.Commit
		}
	case *event.ThreadFinished:
		if b.Status == event.ThreadDone && !b.Replayed {
			return nil
		} else if failedByItself(b.Status) {
			next.Base, next.Commit, next.Detached = b.Base, b.Commit, b.Detached
		}
	}
	return &next
}
