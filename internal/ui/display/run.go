// Package display is a run as the views show it: its state, with times,
// transcripts and words for what happened.
//
// The plain lines, the summary, `swarm show`, the live view and the report all
// read one Run. Its text is already redacted and bounded, but may hold control
// characters: see text.Block.
package display

import (
	"cmp"
	"path/filepath"
	"time"

	"swarm/internal/text"
	"swarm/internal/ui/format"
	"swarm/orchestrator/state"
	"swarm/protocol/event"
)

// The statuses of a run whose last attempt has no result.
const (
	Running              = event.Running
	Killed  event.Status = "killed"
)

// Options say how much of a log a Run keeps.
type Options struct {
	Redact func(string) string
	// Limit is the most characters kept of one text. Zero keeps all.
	Limit int
	// Brief leaves out transcripts and what the plan printed.
	Brief bool
}

// Span is when something ran. End is zero while it does.
type Span struct {
	Start, End time.Time
}

// Running reports whether it has started and not ended.
func (s Span) Running() bool { return !s.Start.IsZero() && s.End.IsZero() }

// Took is how long it ran, or has been running at now.
func (s Span) Took(now time.Time) time.Duration {
	switch {
	case s.Start.IsZero():
		return 0
	case s.Running():
		return now.Sub(s.Start)
	default:
		return s.End.Sub(s.Start)
	}
}

func (s *Span) close(at time.Time) {
	if s.Running() {
		s.End = at
	}
}

// Run is all that is known of a run so far. What it says of outcomes comes from its state.
type Run struct {
	*state.Run
	// Attempts has the times of the first go at the run, and of each resume.
	Attempts []Span
	// ChangesUndone counts the changes of `swarm exec` that were taken back.
	ChangesUndone int
	Updated       time.Time

	Threads  []*Thread
	Queries  []*Query
	Merges   []*Merge
	Verifies []*Verify
	// Own is what happened outside any thread: the agent of `swarm exec`, or the model that writes cells.
	Own      Activity
	OwnUsage event.Usage
	Notices  []string

	ByModel map[string]event.Usage
	// Progress counts the calls of the last attempt.
	Progress Progress

	scrubber    format.Scrubber
	brief       bool
	running     bool
	undoneAfter int // how many attempts came before the last undo
	printed     printed
	threads     map[string]*Thread
	queries     map[string]*Query
}

// Progress counts threads and queries. Those that have ended include the failed.
type Progress struct {
	Threads, ThreadsEnded, ThreadsFailed int
	Queries, QueriesEnded, QueriesFailed int
}

// New returns the state of a run with no events.
func New(o Options) *Run {
	return &Run{
		Run:      state.New(),
		scrubber: format.Scrubber{Redact: o.Redact, Limit: o.Limit, KeepEnd: true},
		brief:    o.Brief,
		ByModel:  map[string]event.Usage{},
		threads:  map[string]*Thread{},
		queries:  map[string]*Query{},
	}
}

// Add folds in the next event. It returns the event as it may be shown, or nil if no view shows it by itself.
func (r *Run) Add(e event.Event) event.Body {
	defer func() { r.Updated = e.Time }()
	switch b := e.Body.(type) {
	case *event.AgentStep:
		if t := r.threads[e.Thread]; t != nil {
			t.read(b.Heard)
		}
	case *event.LoopReply:
		r.Own.read(b.Heard)
	}
	if event.LogOnly(e.Body) || r.brief && isTranscript(e.Body) {
		return nil
	}
	scrubber := r.scrubber
	switch b := e.Body.(type) {
	case *event.Output:
		r.printed.add(b)
		r.Own.Events++
		return nil
	case *event.Notice:
		scrubber.Limit = 0
	case *event.Result: // of which only the answer may be cut
		short := *b
		short.Answer, _ = scrubber.String(b.Answer)
		e.Body, scrubber.Limit = &short, 0
	}
	e.Body, _ = scrubber.Body(e.Body)
	r.Apply(e)
	r.addRun(e)
	r.addCall(e)
	if e.Thread == "" {
		r.Own.add(e)
	} else {
		r.addThread(e)
	}
	return e.Body
}

func (r *Run) addRun(e event.Event) {
	switch b := e.Body.(type) {
	case *event.Meta:
		r.end(r.Updated)
		r.Progress, r.printed, r.Notices = Progress{}, printed{}, nil
		r.Attempts, r.running = append(r.Attempts, Span{Start: e.Time}), true
	case *event.Notice:
		r.Notices = append(r.Notices, b.Text)
	case *event.Usage:
		if e.Thread == "" {
			r.OwnUsage.Add(*b)
		}
		sum := r.ByModel[b.Model]
		sum.Add(*b)
		r.ByModel[b.Model] = sum
	case *event.Revised:
		for id, feedback := range b.Redo {
			if t := r.threads[id]; t != nil {
				t.Transcript = append(t.Transcript, &Entry{Time: e.Time, Kind: Message, Title: "you wrote", Text: feedback})
			}
		}
	case *event.Undone:
		r.undoneAfter = len(r.Attempts)
	case *event.ChangesUndone:
		r.ChangesUndone += len(b.Changes)
	case *event.Result:
		r.end(e.Time)
	}
}

// Stop records that no process is working on the run, so that an attempt with no result was killed.
func (r *Run) Stop() {
	r.Run.Stop()
	r.end(r.Updated)
}

func (r *Run) end(at time.Time) {
	if !r.running {
		return
	}
	r.Attempts[len(r.Attempts)-1].End, r.running = at, false
	for _, t := range r.Threads {
		t.close(at)
	}
	for _, q := range r.Queries {
		if q.Running() {
			q.End, q.Error = at, "unfinished"
		}
	}
	for _, m := range r.Merges {
		m.close(at)
	}
	for _, v := range r.Verifies {
		v.close(at)
	}
}

// Status is that of the last attempt.
func (r *Run) Status() event.Status {
	switch {
	case r.running:
		return Running
	case r.Result == nil:
		return Killed
	}
	return r.Result.Status
}

// BadgeOf is a run's status, in its style.
func BadgeOf(s event.Status) format.Styled {
	switch s {
	case Running:
		return format.Active.Of(string(s))
	case event.Done, event.Sampled:
		return format.Good.Of(string(s))
	case event.Errored, Killed:
		return format.Bad.Of(string(s))
	}
	return format.Warn.Of(string(s))
}

// ID is the run's name.
func (r *Run) ID() string {
	if r.Meta.Run == "" && r.Result != nil {
		return r.Result.Run
	}
	return r.Meta.Run
}

// Started is when the first attempt began.
func (r *Run) Started() time.Time {
	if r.Attempts == nil {
		return r.Updated
	}
	return r.Attempts[0].Start
}

// Took adds up the attempts, without the pauses between them.
func (r *Run) Took(now time.Time) (d time.Duration) {
	for _, a := range r.Attempts {
		d += a.Took(now)
	}
	return d
}

// Title is [Title] for a run whose text is redacted already.
func (r *Run) Title() string { return Title(r.Run, func(s string) string { return s }) }

// Title is the task, or the name of the plan: its path if it is in the repository, where many are called plan.go.
func Title(r *state.Run, hide func(string) string) string {
	if r.Meta.Mode == event.ModeRepos {
		return "in many repositories: " + titleOf(r, hide)
	}
	return titleOf(r, hide)
}

func titleOf(r *state.Run, hide func(string) string) string {
	switch {
	case r.Meta.Task != "":
		return text.Line(hide(r.Meta.Task), 200)
	case r.Meta.Plan == "" && r.Plan != nil:
		return text.Line(hide(r.Plan.Name), 200)
	case r.Meta.Plan == "":
		return "threads from " + text.Line(hide(cmp.Or(r.Meta.Originator, "a client")), 60)
	}
	if path, err := filepath.Rel(r.Meta.Folder, r.Meta.Plan); err == nil && filepath.IsLocal(path) {
		return text.Line(hide(path), 200)
	}
	return text.Line(hide(filepath.Base(r.Meta.Plan)), 200)
}

// WritesCells reports whether a model writes the plan, so that what the plan prints is for that model.
func WritesCells(mode event.Mode) bool { return mode == event.ModeDo || mode == event.ModeAsk }

// Busy reports whether the run has asked for any thread or model.
func (r *Run) Busy() bool {
	return len(r.Threads) > 0 || len(r.Queries) > 0 || len(r.Verifies) > 0 || format.Used(r.Usage) || r.Own.Step > 0
}
