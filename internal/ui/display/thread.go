package display

import (
	"cmp"
	"strings"
	"time"

	"swarm/internal/text"
	"swarm/protocol"
	"swarm/protocol/event"
)

// The statuses of a thread that has no outcome.
const (
	Queued     event.ThreadStatus = "queued"
	Working    event.ThreadStatus = "running"
	Unfinished event.ThreadStatus = "unfinished" // its attempt ended first
)

// Succeeded reports whether a thread ended as the plan hoped.
func Succeeded(s event.ThreadStatus) bool { return s == event.ThreadDone || s == event.ThreadPlanned }

// Thread is where one thread stands.
type Thread struct {
	ID string
	Span
	Activity
	Task    protocol.Task
	Branch  string
	Repairs string
	Worker  string
	// Attempt is the last that asked for the thread, from 1.
	Attempt int

	Status       event.ThreadStatus
	Base, Commit string
	Files        []string
	Summary      string
	Output       string
	Error        string
	BlockedOn    *event.BlockedOn
	Replayed     bool

	Merged     bool
	Discarded  bool
	ReplacedBy string
	Rejection  *protocol.Rejection
	merging    bool
}

// Thread returns the thread with this ID, or nil.
func (r *Run) Thread(id string) *Thread { return r.threads[id] }

// Current returns the threads that the last attempt has asked for.
func (r *Run) Current() []*Thread {
	threads := make([]*Thread, 0, r.Progress.Threads)
	for _, t := range r.Threads {
		if t.Attempt == len(r.Attempts) {
			threads = append(threads, t)
		}
	}
	return threads
}

func (r *Run) thread(id string) *Thread {
	t := r.threads[id]
	if t == nil {
		t = &Thread{ID: id, Status: Unfinished}
		r.Threads, r.threads[id] = append(r.Threads, t), t
	}
	return t
}

func (r *Run) addThread(e event.Event) {
	t := r.thread(e.Thread)
	t.add(e)
	switch b := e.Body.(type) {
	case *event.ThreadQueued:
		*t = Thread{
			ID: t.ID, Span: t.Span, Activity: t.Activity, Attempt: len(r.Attempts),
			Task: b.Task, Branch: b.Branch, Repairs: b.Repairs, Base: b.Base, Status: Queued,
		}
		r.Progress.Threads++
	case *event.ThreadStarted:
		t.Span, t.Status, t.Worker = Span{Start: e.Time}, Working, b.Worker
		if b.Fresh {
			t.Activity = Activity{Usage: t.Usage, Events: t.Events}
		}
	case *event.ThreadFinished:
		t.finish(b, e.Time)
		r.Progress.ThreadsEnded++
		if !Succeeded(b.Status) {
			r.Progress.ThreadsFailed++
		}
	case *event.ThreadDiscarded:
		t.Discarded = true
	}
}

func (t *Thread) finish(b *event.ThreadFinished, at time.Time) {
	if t.Open() && b.DurationMS > 0 {
		at = t.Start.Add(time.Duration(b.DurationMS) * time.Millisecond) // its slot was free before the event was logged
	}
	t.close(at)
	t.Summary = b.Summary
	t.Status, t.Base, t.Commit, t.Files = b.Status, b.Base, b.Commit, b.FilesChanged
	t.Output, t.Error, t.BlockedOn, t.Replayed, t.Doing = b.Output, b.Error, b.BlockedOn, b.Replayed, ""
}

// settle takes the result's word over what the events suggested.
func (t *Thread) settle(report event.ThreadReport) {
	t.Status, t.Task.Name = cmp.Or(report.Status, t.Status), cmp.Or(t.Task.Name, report.Name)
	t.Merged, t.Discarded, t.ReplacedBy, t.merging = report.Merged, report.Discarded, report.ReplacedBy, false
	t.Branch, t.Files, t.Error = report.Branch, report.FilesChanged, cmp.Or(report.Error, t.Error)
	if report.Rejected == "" {
		t.Rejection = nil
	} else if t.Rejection == nil {
		t.Rejection = &protocol.Rejection{ID: t.ID, Reason: report.Rejected}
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

// State is the thread's status in a word or, once a merge has dealt with it, its fate.
func (t *Thread) State() (string, Tone) {
	switch {
	case t.Merged:
		return "merged", Good
	case t.Discarded:
		return "discarded", Idle
	case t.ReplacedBy != "":
		return "replaced", Idle
	case t.Rejection != nil:
		return "rejected", Bad
	case t.merging:
		return "merging", Active
	}
	tone := Warn
	switch t.Status {
	case Queued, event.ThreadPlanned:
		tone = Idle
	case Working:
		tone = Active
	case event.ThreadDone:
		tone = Good
	case event.ThreadFailed, event.ThreadTimeout:
		tone = Bad
	}
	return string(t.Status), tone
}

// Skipped reports whether the thread ended with the run, or with its budget, before it had a slot.
func (t *Thread) Skipped() bool {
	return t.Start.IsZero() && (t.Status == event.ThreadCancelled || t.Status == event.ThreadBudget || t.Status == Unfinished)
}

// Unchanged reports whether the thread succeeded and changed no file.
func (t *Thread) Unchanged() bool {
	return t.Status == event.ThreadDone && len(t.Files) == 0 && !t.Discarded && t.ReplacedBy == ""
}

// Problem says in one line what went wrong with the thread, or is "".
func (t *Thread) Problem() string {
	switch {
	case t.Merged || t.Discarded || t.ReplacedBy != "":
		return ""
	case t.Rejection != nil:
		return Rejected(*t.Rejection)
	case Succeeded(t.Status) || t.Status == Queued || t.Status == Working:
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
	case t.ReplacedBy != "":
		return "by " + t.ReplacedBy
	case t.Problem() == string(t.Status):
		return ""
	}
	return strings.TrimPrefix(t.Problem(), string(t.Status)+": ")
}

// Rejected says in one line why a merge left a thread out.
func Rejected(r protocol.Rejection) string {
	switch {
	case r.Reason == "verify":
		return "breaks the verify command"
	case len(r.Files) > 0:
		return text.Line(r.Reason+" in "+text.List(r.Files, 3), 200)
	}
	return r.Reason
}
