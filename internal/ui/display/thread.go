package display

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"swarm/internal/text"
	"swarm/internal/ui/format"
	"swarm/orchestrator/state"
	"swarm/protocol"
	"swarm/protocol/event"
)

// Thread is a thread's state, with when it ran and what it did.
type Thread struct {
	*state.Thread
	Span
	Activity
	Worker string
	// Commits are those that have held its work, in any attempt.
	Commits []string
}

// Thread returns the thread with this ID, or nil.
func (r *Run) Thread(id string) *Thread { return r.threads[id] }

// Current returns the threads that the last attempt has asked for.
func (r *Run) Current() []*Thread {
	return slices.DeleteFunc(slices.Clone(r.Threads), func(t *Thread) bool { return r.Asked(t.ID) == nil })
}

func (r *Run) addThread(e event.Event) {
	t := r.threads[e.Thread]
	if t == nil {
		if t = (&Thread{Thread: r.Run.Thread(e.Thread)}); t.Thread == nil {
			return
		}
		r.Threads, r.threads[t.ID] = append(r.Threads, t), t
	}
	t.add(e)
	switch b := e.Body.(type) {
	case *event.ThreadQueued:
		t.Worker = ""
		r.Progress.Threads++
	case *event.ThreadStarted:
		t.Span, t.Worker = Span{Start: e.Time}, b.Worker
		if b.Fresh {
			t.Activity = Activity{Events: t.Events, Unread: t.Unread}
		}
	case *event.ThreadFinished:
		if t.Running() && b.DurationMS > 0 {
			e.Time = t.Start.Add(time.Duration(b.DurationMS) * time.Millisecond) // its slot was free before the event was logged
		}
		t.close(e.Time)
		t.Doing = ""
		if b.Commit != b.Base {
			t.Commits = append(t.Commits, b.Commit)
		}
		if r.Progress.ThreadsEnded++; !t.Done() && t.Status != event.ThreadHeld {
			r.Progress.ThreadsFailed++
		}
	}
}

// Name is the thread's name, or else the start of its task.
func (t *Thread) Name() string {
	return text.Line(cmp.Or(t.Task.Name, t.Task.Prompt, t.Task.Command), 60)
}

// Label is the thread's ID and name.
func (t *Thread) Label() string {
	if name := t.Name(); name != "" {
		return t.ID + " (" + name + ")"
	}
	return t.ID
}

// Badge is the thread's status in a word or, once a merge has dealt with it, its fate.
func (t *Thread) Badge() format.Styled {
	switch {
	case t.Merged:
		return format.Good.Of("merged")
	case t.TurnedDown:
		return format.Faint.Of("taken out")
	case t.Discarded:
		return format.Faint.Of("discarded")
	case t.ReplacedBy() != nil:
		return format.Faint.Of("replaced")
	case t.Rejection != nil:
		return format.Bad.Of("rejected")
	case t.Merging:
		return format.Active.Of("merging")
	case t.RepairFailed():
		return format.Bad.Of("failed")
	case t.Repairs != nil && t.Done() && !t.Repairs.Merging:
		return format.Faint.Of("unused")
	}
	style := format.Warn
	switch t.Status {
	case state.Queued, event.ThreadPlanned, event.ThreadHeld:
		style = format.Faint
	case state.Running:
		style = format.Active
	case event.ThreadDone:
		style = format.Good
	case event.ThreadFailed, event.ThreadTimeout:
		style = format.Bad
	}
	return style.Of(string(t.Status))
}

// RepairFailed reports whether the thread is a repair that ran to its end, and did not get its thread merged.
func (t *Thread) RepairFailed() bool {
	return t.Repairs != nil && t.Done() && !t.Merged && !t.Repairs.Merging && t.Repairs.Rejection != nil
}

// Skipped reports whether the thread ended with the run, or with its budget, before it had a slot.
func (t *Thread) Skipped() bool {
	return t.Start.IsZero() && (t.Status == event.ThreadCancelled || t.Status == event.ThreadBudget || t.Status == state.Unfinished)
}

// Unchanged reports whether the thread succeeded and changed no file.
func (t *Thread) Unchanged() bool {
	return t.Status == event.ThreadDone && len(t.FilesChanged) == 0 && !t.Discarded && t.ReplacedBy() == nil
}

// Problem says in one line what went wrong with the thread, or is "".
func (t *Thread) Problem() string {
	switch {
	case t.Merged || t.Discarded || t.ReplacedBy() != nil:
		return ""
	case t.Rejection != nil:
		return Rejected(*t.Rejection)
	case t.Done() || !t.Ended() || t.Status == event.ThreadHeld:
		return ""
	case t.BlockedOn != nil:
		return text.Line("blocked: needs the "+t.BlockedOn.Grant+" grant for: "+t.BlockedOn.Command, 200)
	case t.Error != "" && t.Error != string(t.Status):
		return text.Line(string(t.Status)+": "+t.Error, 200)
	}
	return string(t.Status)
}

// Detail is Problem without the status, for a view that has a column for that.
func (t *Thread) Detail() string {
	switch {
	case t.ReplacedBy() != nil:
		return "by " + t.ReplacedBy().ID
	case t.TurnedDown:
		return "rejected by you"
	case t.RepairFailed():
		return "it did not mend " + t.Repairs.ID
	case t.Problem() == string(t.Status):
		return ""
	}
	return strings.TrimPrefix(t.Problem(), string(t.Status)+": ")
}

// Rejected says in one line why a merge left a thread out.
func Rejected(r protocol.Rejection) string {
	switch {
	case r.Together && r.Reason == "verify":
		return "fails the verify command together with others"
	case r.Together:
		return text.Line(r.Detail, 200)
	case r.Reason == "verify":
		return "breaks the verify command"
	case len(r.With) > 0:
		return text.Line(r.Reason+" in "+text.List(r.Files, 3)+" with "+text.List(r.With, 3), 200)
	case len(r.Files) > 0:
		return text.Line(r.Reason+" in "+text.List(r.Files, 3), 200)
	}
	return r.Reason
}
