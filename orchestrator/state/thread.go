package state

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"swarm/internal/text"
	"swarm/protocol"
	"swarm/protocol/event"
)

// The statuses of a thread that has no outcome.
const (
	Queued     event.ThreadStatus = "queued"
	Running    event.ThreadStatus = "running"
	Unfinished event.ThreadStatus = "unfinished" // its attempt was killed
)

// Thread is where a thread stands in the latest attempt that asked for it.
type Thread struct {
	ID, Key string
	Task    protocol.Task // with the defaults filled in
	Branch  string
	// Attempt is that attempt's number, and Number the thread's among its requests. Both start at 1.
	Attempt, Number int
	// Place is the thread's in the merge order.
	Place int
	// From is the thread that Task.From names. Repairs is the one whose rejection this one mends, and Repair the inverse.
	From, Repairs, Repair *Thread

	// ThreadFinished is its outcome. Until it has one, only Status and Base are set.
	event.ThreadFinished
	Merging, Merged, Discarded bool
	// TurnedDown is set, with Discarded, if the user has rejected the thread, or one that it goes on from.
	TurnedDown bool
	// Rejection is why the last merge left it out, or nil.
	Rejection *protocol.Rejection
	// TriedOn is the result on which it was last tried, and rejected.
	TriedOn string

	queued     *event.ThreadQueued
	successors []*Thread // those that take its place
	History
}

// Thread returns the thread with this ID, or nil.
func (r *Run) Thread(id string) *Thread { return r.byID[id] }

// ThreadByKey returns the thread that some attempt asked for under this key, or nil.
func (r *Run) ThreadByKey(key string) *Thread { return r.byKey[key] }

// Asked returns the thread with this ID if the latest attempt has asked for it, or else nil.
func (r *Run) Asked(id string) *Thread {
	if t := r.byID[id]; t != nil && t.Attempt == r.Attempts {
		return t
	}
	return nil
}

// IDFor returns the ID of the thread with this key, and whether an attempt has asked for it before.
func (r *Run) IDFor(key string) (id string, known bool) {
	if t := r.byKey[key]; t != nil {
		return t.ID, true
	}
	for n := len(r.Threads) + 1; id == "" || r.byID[id] != nil; n++ {
		id = fmt.Sprint("t", n)
	}
	return id, false
}

// From returns the thread that a task starts from, or nil if it names none that has ended.
func (r *Run) From(task protocol.Task) *Thread {
	if t := r.Asked(task.From); t != nil && t.Ended() && task.Check() == nil {
		return t
	}
	return nil
}

// LastFailed returns the thread that asking for a task with this digest would try again, or nil.
func (a *Attempt) LastFailed(digest string) *Thread { return a.failedThreads[digest] }

// Ended reports whether the thread is neither queued nor running.
func (t *Thread) Ended() bool { return t.Status != Queued && t.Status != Running }

// Done reports whether the thread ended as the plan hoped. A dry run's threads do.
func (t *Thread) Done() bool { return t.Status == event.ThreadDone || t.Status == event.ThreadPlanned }

// ByAgent reports whether the thread costs money.
func (t *Thread) ByAgent() bool { return t.Task.Command == "" }

// Writes reports whether the thread can change files.
func (t *Thread) Writes() bool { return !t.Task.ReadOnly && t.Task.UsesWorktree() }

// HasWork reports whether merging the thread would bring in anything that the plan still wants.
func (t *Thread) HasWork() bool {
	if !t.Ended() || !t.Writes() {
		return false
	}
	return t.Commit != t.Base || t.From != nil && !t.From.Discarded && !t.From.Merged && t.From.HasWork()
}

// ReplacedBy returns the thread that has taken this one's place, or nil. Discarding that one gives the place back.
func (t *Thread) ReplacedBy() *Thread {
	if i := slices.IndexFunc(t.successors, func(s *Thread) bool {
		return !s.Discarded || s.ReplacedBy() != nil || s.TurnedDown && !t.Done()
	}); i >= 0 {
		return t.successors[i]
	}
	return nil
}

// Open reports whether the plan has yet to merge, discard or replace the thread. A repair is not the plan's.
func (t *Thread) Open() bool {
	return !t.Merged && !t.Discarded && t.Repairs == nil && t.ReplacedBy() == nil
}

// Invalid returns why the thread cannot run as it was asked for, or nil.
func (t *Thread) Invalid() error {
	if err := t.Task.Check(); err != nil || t.Task.From == "" || t.From != nil {
		return err
	}
	return fmt.Errorf("the task's From is %q, which is not the ID of a thread that has ended", t.Task.From)
}

// Title is one short line that says what the thread is.
func (t *Thread) Title() string { return cmp.Or(TitleOf(t.Task), t.ID) }

// TitleOf is one short line that says what a task is, or "".
func TitleOf(t protocol.Task) string {
	return cmp.Or(text.Title(t.Name), text.Title(t.Prompt), text.Title(t.Command))
}

// Report is the thread's entry in a result.
func (t *Thread) Report() event.ThreadReport {
	report := event.ThreadReport{
		ID: t.ID, Name: t.Task.Name, Status: t.Status, Merged: t.Merged, FilesChanged: t.FilesChanged, Discarded: t.Discarded, Error: t.Error,
	}
	if t.Commit != t.Base { // or it has no outcome, and may have a checkpoint there
		report.Branch = t.Branch
	}
	if t.Rejection != nil {
		report.Rejected = t.Rejection.Reason
	}
	if t.TurnedDown {
		report.Rejected = "user"
	}
	if by := t.ReplacedBy(); by != nil {
		report.ReplacedBy = by.ID
	}
	return report
}

// Reports returns the entries of the threads that the attempt has asked for. One that has no outcome counts as cancelled.
func (a *Attempt) Reports() []event.ThreadReport {
	reports := make([]event.ThreadReport, len(a.Current))
	for i, t := range a.Current {
		if reports[i] = t.Report(); !t.Ended() {
			reports[i].Status = event.ThreadCancelled
		}
	}
	return reports
}

// IDs returns the threads' IDs.
func IDs(threads []*Thread) []string {
	ids := make([]string, len(threads))
	for i, t := range threads {
		ids[i] = t.ID
	}
	return ids
}

func (r *Run) applyToThread(e event.Event) {
	if queued, ok := e.Body.(*event.ThreadQueued); ok {
		r.queue(e.Thread, queued)
		return
	}
	t := r.byID[e.Thread]
	if t == nil {
		return
	}
	t.redo = t.redo.follow(e.Body)
	switch b := e.Body.(type) {
	case *event.ThreadStarted:
		t.Status = Running
		t.restart(b)
	case *event.ThreadFinished:
		r.finish(t, b)
	case *event.ThreadDiscarded:
		t.Discarded = true
		t.acceptFailure()
	case *event.Usage:
		t.Usage.Add(*b)
		r.lastPaid = max(r.lastPaid, t.askedAt)
	default:
		t.saved.Steps = append(t.saved.Steps, e)
	}
}

func (r *Run) queue(id string, b *event.ThreadQueued) {
	t := r.byID[id]
	if t == nil {
		t = &Thread{History: History{askedAt: r.clock}}
		r.Threads, r.byID[id], r.byKey[b.Key] = append(r.Threads, t), t, t
	}
	from, number := r.From(b.Task), len(r.Current)+1
	*t = Thread{
		ID: id, Key: b.Key, Task: b.Task, Branch: b.Branch, Attempt: r.Attempts, Number: number, Place: number, Repairs: r.Asked(b.Repairs),
		ThreadFinished: event.ThreadFinished{Status: Queued, Base: b.Base}, History: t.History, queued: b,
	}
	t.TurnedDown = t.rejected || from != nil && from.TurnedDown
	t.Discarded = t.TurnedDown
	r.Current = append(r.Current, t)

	if from != nil {
		if t.From = from; t.Writes() {
			t.Place, from.successors = from.Place, append(from.successors, t)
		}
		from.acceptFailure()
	}
	if failed := r.Asked(b.Retries); failed != nil {
		delete(r.failedThreads, digestOf(t.Key))
		failed.successors = append(failed.successors, t)
		failed.acceptFailure()
	}
	if t.Repairs != nil {
		t.Repairs.Repair = t
	} else {
		r.Order.add(ThreadAsked, t.Key)
	}
}

func (r *Run) finish(t *Thread, b *event.ThreadFinished) {
	t.ThreadFinished, t.Merged = *b, r.inBase[t.ID]
	r.save(t)
	if t.Invalid() == nil && failedByItself(b.Status) {
		r.failedThreads[digestOf(t.Key)] = t
	}
	if t.Repairs == nil {
		r.Order.add(ThreadAnswered, t.Key)
	}
}

func digestOf(key string) string {
	digest, _, _ := strings.Cut(key, "-")
	return digest
}

// failedByItself tells a failure of the task's own from one that a cap, a missing grant or the user caused.
func failedByItself(status event.ThreadStatus) bool {
	return status == event.ThreadFailed || status == event.ThreadTimeout
}
