// Package state is what a run's events add up to.
//
// A [Run] changes only through [Run.Apply]. The engine applies each event as it
// logs it, a resume applies the stored ones first, and the views apply them as
// they arrive, so all three agree. There is no I/O here, and no lock.
//
// # Attempts
//
// A run is a series of attempts, each from a Meta to a Result, unless it is
// killed. Every attempt executes the plan from the top. So there are two kinds
// of fact: where the latest attempt stands (which threads it has asked for, and
// what it has merged), which each Meta resets, and what earlier ones have saved
// (answers, outcomes and verdicts), which a resume reuses.
//
// A call finds what was saved for it by its key: a digest of the whole request,
// and which occurrence of that request it is. Position would not do, because
// goroutines reorder calls.
package state

import (
	"slices"
	"strings"
	"time"

	"swarm/protocol/event"
)

// Run is all that is known of a run.
type Run struct {
	Attempt
	// Attempts counts the first and each resume.
	Attempts int
	Plan     *event.Plan   // the latest, or nil
	Origin   *event.Origin // nil until an attempt has looked at the repository
	// Threads are those of every attempt, by first request.
	Threads []*Thread
	// Batch holds the calls of a run that has no plan.
	Batch    []*event.BatchCall
	Order    Order
	Verified Verified

	Landings
	Decisions
	Pulls Pulls
	Set   Set
	Times Times
	Usage event.Usage
	// LargestReservation is in dollars.
	LargestReservation float64
	Commands           []event.CommandRun
	Refused            []event.Refusal
	// Granted are the grants that the user gave for the whole run, when asked.
	Granted []string

	Messages Messages

	// clock counts events. lastPaid is when the latest call that has been paid for was asked for, and lastQuery the latest such query.
	clock, lastPaid, lastQuery int

	// ownCalls counts the model calls outside any thread, and ownUSD is their cost.
	ownCalls int
	ownUSD   float64

	byID, byKey map[string]*Thread
	queries     map[string]*query
	shells      map[string]savedShell
	loops       loops
	results
}

// Times says when a run's first and latest events were, and how long its attempts had taken by then.
type Times struct {
	Started, Latest time.Time
	Took            time.Duration
}

func (t *Times) add(e event.Event, inAttempt bool) {
	if _, begins := e.Body.(*event.Meta); t.Started.IsZero() {
		t.Started = e.Time
	} else if inAttempt && !begins {
		t.Took += e.Time.Sub(t.Latest)
	}
	t.Latest = e.Time
}

// Attempt is where the latest attempt stands.
type Attempt struct {
	Meta event.Meta
	// Result is nil while the attempt runs, or if it was killed. A later land or undo brings it up to date.
	Result *event.Result
	// Current are the threads that it has asked for, in that order.
	Current []*Thread
	// Built is what its merges have made.
	Built Merged
	// Mistakes are requests that could not be met.
	Mistakes []string
	// OutOfTurns is set once a loop has met its cap on turns, and says so.
	OutOfTurns string
	// Sampling is set if it is a sample, and PaysNothing if it only takes threads out.
	Sampling, PaysNothing bool

	script        *Script
	redoing       map[string]string  // Revised.Redo
	failedThreads map[string]*Thread // those not tried again, by their task's digest
	failedQueries map[string]failedQuery
	failures      map[string]int // how often each query has failed
	merging       []*Thread
	mergeBegan    int             // how many threads had been asked for by then
	started       map[string]bool // loops
	replaying     bool            // the root loop is in a turn that its model has been told about
}

// New returns the state that the events lead to.
func New(events ...event.Event) *Run {
	r := &Run{
		Attempt: newAttempt(event.Meta{}), Verified: Verified{}, Order: Order{taken: map[Step]bool{}}, Decisions: Decisions{Script: &Script{}},
		byID: map[string]*Thread{}, byKey: map[string]*Thread{}, queries: map[string]*query{}, shells: map[string]savedShell{}, loops: loops{},
		results: results{merges: map[string][]savedMerge{}, commits: map[string]bool{}},
	}
	for _, e := range events {
		r.Apply(e)
	}
	return r
}

// Apply folds in the next event, and keeps it: the caller must not change it.
func (r *Run) Apply(e event.Event) {
	r.clock++
	r.Times.add(e, r.Result == nil)
	r.applyToDecisions(e)
	switch b := e.Body.(type) {
	case *event.Meta:
		r.begin(b)
	case *event.Result:
		r.end(b)
	case *event.Plan:
		r.Plan = b
	case *event.BatchCall:
		r.Batch = append(r.Batch, b)
	case *event.Message:
		r.Messages.add(e.Thread, b)
	case *event.Mistake:
		if !r.replaying {
			r.Mistakes = append(r.Mistakes, b.Text)
		}
	case *event.Usage:
		inDoubt := b.Unpriced && b.Estimated || b.Abandoned // it says nothing of the price
		if r.Usage.Add(*b); e.Thread == "" && !inDoubt && !b.Probe {
			r.ownCalls, r.ownUSD = r.ownCalls+1, r.ownUSD+b.CostUSD
		}
	case *event.Reserved:
		r.LargestReservation = max(r.LargestReservation, b.Worst.CostUSD)
	case *event.CommandFinished:
		r.Commands = append(r.Commands, event.CommandRun{Command: b.Command, OK: b.OK, Thread: e.Thread})
	case *event.ShellFinished:
		r.saveShell(b)
	case *event.Refused:
		r.Refused = append(r.Refused, event.Refusal{Command: b.Command, Reason: b.Reason, Thread: e.Thread})
	case *event.Decision:
		if b.ForRun && b.Grant != "" {
			r.Granted = append(r.Granted, b.Grant)
		}
	}
	if e.Thread != "" {
		r.applyToThread(e)
	} else {
		r.applyToQuery(e.Body)
		r.applyToLoop(e.Body)
		r.applyToMerge(e.Body)
		r.applyToLanding(e.Body)
		r.Pulls.apply(e.Body, r.Result)
		r.Set.apply(e.Body)
	}
}

// MeanOwnCall is what a model call outside any thread has cost on average.
func (r *Run) MeanOwnCall() float64 { return r.ownUSD / float64(max(r.ownCalls, 1)) }

func (r *Run) begin(meta *event.Meta) {
	r.Stop()
	// A tree that failed may pass with other grants.
	if !sameAccess(&r.Meta, meta) {
		r.Verified.forgetFailed()
	}
	r.Attempts++
	r.Order = Order{earlier: r.Order.Steps(), taken: map[Step]bool{}}
	r.Attempt = newAttempt(*meta)
}

func sameAccess(a, b *event.Meta) bool {
	return slices.Equal(a.Grants, b.Grants) && a.Sandbox == b.Sandbox
}

func newAttempt(meta event.Meta) Attempt {
	return Attempt{
		Meta: meta, failedThreads: map[string]*Thread{}, failedQueries: map[string]failedQuery{}, failures: map[string]int{}, started: map[string]bool{},
		script: &Script{Shortfall: "the plan has not run to its end", HadWork: map[string]bool{}},
	}
}

// Stop notes that the attempt was killed, which no event says. The next Meta implies it.
func (a *Attempt) Stop() { stop(a.Current, Unfinished) }

func stop(threads []*Thread, status event.ThreadStatus) {
	for _, t := range threads {
		if t.Merging = false; !t.Ended() {
			t.Status = status
		}
	}
}

// end closes an attempt. A resume after that is the user asking to try again.
func (r *Run) end(result *event.Result) {
	r.Result = new(*result)
	stop(r.Current, event.ThreadCancelled)
	if r.Settles(result.Status) {
		r.Best, r.Outdated = r.Built, false
	}
	if result.HasAnswer {
		r.script.Answer = &r.Result.Answer
	}
	if RanToItsEnd(result.Status) && !r.Meta.Revision && result.Sample == nil {
		r.Order.forgetUntaken()
		if r.Script = r.script; !r.Meta.DryRun {
			r.script.Shortfall = strings.Join(r.faults(), "; ")
		}
	}
	if result.Status == event.Partial || result.Status == event.Errored {
		r.Verified.forgetFailed() // the cause may have been chance, or the machine
		for _, t := range r.Current {
			t.tryAgain = true
		}
	}
	if result.Status == event.Partial {
		r.retryThreads()
		r.retryQueries()
		if root := r.loops[""]; root != nil {
			root.Reminded = false
		}
	}
}

// Settles reports whether what the attempt has built is the run's result, if it ends with this status.
func (r *Run) Settles(status event.Status) bool {
	return RanToItsEnd(status) || status == event.Sampled || r.Outdated && (status == event.Blocked || status == event.OverBudget)
}

// RanToItsEnd reports whether an attempt with this status did all that it could.
func RanToItsEnd(status event.Status) bool { return status == event.Done || status == event.Partial }
