// Package orchestrator is a run: it answers a plan's calls, schedules its
// threads, merges them and lands the result.
//
// # The result so far
//
// A run grows one commit, from where the user stood when it began. Threads
// start from it, Files and ReadFile read it, and only the merge queue moves
// it. The user's branch moves at the very end, if at all (land.go).
//
// # Order
//
// Calls arrive one at a time (session.go). Whatever depends on their order (a
// thread's ID, its base, its place in each queue) is settled there and then;
// the work itself goes on in a goroutine.
//
// # Resume
//
// Every answer is in the log, synced, before the plan sees it. A resume is a
// new Run that executes the plan from the top, with the log folded into a
// history. A call finds its earlier self by its key (keys.go), and runs again
// only if that did not succeed. Answers come in the order that they came in
// before (sequence.go). Merges are always made anew, which is cheap; the verify
// runs and repairs inside them are calls with keys of their own.
package orchestrator

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"swarm/internal/budget"
	"swarm/internal/config"
	"swarm/internal/llm"
	"swarm/internal/policy"
	"swarm/internal/runlog"
	"swarm/internal/thread"
	"swarm/protocol/event"
	"swarm/worktree"
)

// Options are the parts that a run is made of.
type Options struct {
	Log *runlog.Log
	// Earlier is what the log held when it was opened.
	Earlier []event.Event
	// Meta describes this attempt.
	Meta     *event.Meta
	Settings config.Settings

	// Repo is nil outside a repository, and NoRepo then says why.
	Repo   *worktree.Repo
	NoRepo error

	Models *llm.Client
	Runner thread.Runner
	Asker  policy.Asker // nil if there is no one to ask
	// SharedBudget, if set, stands in for the run's own, so that several runs keep to one.
	SharedBudget *budget.Budget
}

// Run is one attempt at a run. Call one of Plan, Land and Undo, once.
type Run struct {
	Options
	past   *history
	order  *sequence
	budget *budget.Budget
	ledger *ledger

	threadSlots, querySlots, mergeSlot *slots

	// abort ends the attempt with an error. It is set by attempt.
	abort context.CancelCauseFunc
	// origin looks at the user's checkout, once.
	origin func() (origin, error)
	// warnOfEdits tells the user, once, that threads will not see their edits.
	warnOfEdits  sync.Once
	metThreadCap atomic.Bool
	// landingAgain is set by Land.
	landingAgain bool

	mu            sync.Mutex
	keys          keys
	result        string // the result so far; "" until something is merged
	threads       []*threadState
	byID          map[string]*threadState
	lastID        int
	failed        map[string]*threadState // the latest that has not been tried again, by digest
	merges        int                     // requests so far
	branchAt      string                  // where this attempt has put the result branch
	failedQueries map[string]string       // the error, by key
	mistakes      []string                // requests that could not be met
	loops         loops
}

// New prepares an attempt.
func New(o Options) *Run {
	past := fold(o.Earlier, o.Meta)
	r := &Run{
		Options: o, past: past, order: newSequence(o.Earlier), ledger: newLedger(o.Earlier), lastID: past.lastID,
		threadSlots: newSlots(o.Settings.Jobs), querySlots: newSlots(o.Settings.LLMJobs), mergeSlot: newSlots(1),
		keys: keys{}, byID: map[string]*threadState{}, failed: map[string]*threadState{}, failedQueries: map[string]string{},
	}
	if r.budget = o.SharedBudget; r.budget == nil {
		r.budget = budget.New(budget.CapsFrom(o.Settings), r.ledger.totals().Usage)
	}
	o.Log.Watch(r.ledger.add)
	return r
}

// ending is how the plan's own code ended.
type ending struct {
	answer *string
	err    error
}

// attempt runs body between a Meta and a Result, and lands what may land.
func (r *Run) attempt(parent context.Context, body func(context.Context) ending) *event.Result {
	ctx, abort := context.WithCancelCause(parent)
	r.abort = abort
	r.origin = sync.OnceValues(func() (origin, error) { return r.findOrigin(ctx) })
	var watcher errgroup.Group
	watcher.Go(func() error {
		select {
		case <-r.Log.Broken():
			r.stopForLog()
		case <-ctx.Done():
		}
		return nil
	})

	r.Log.Emit(r.Meta)
	r.tellOfSettings()
	dismiss := func() {}
	if remote, ok := r.Runner.(thread.Remote); ok {
		dismiss = remote.Collect(ctx, r.host)
	}
	end := body(ctx)
	dismiss()
	if ctx.Err() != nil {
		end.err = context.Cause(ctx)
	}
	result := r.conclude(ctx, end, parent.Err() != nil)
	if parent.Err() != nil && result.Status == event.Errored {
		result.Status, result.Error = event.Interrupted, ""
	}
	abort(nil)
	if err := errors.Join(watcher.Wait(), r.Log.Sync()); err != nil && result.Status != event.Interrupted {
		result.Status, result.Error = event.Errored, err.Error()
	}
	result.Next = r.nextCommand(result)
	r.Log.Emit(result)
	return result
}

func (r *Run) notice(format string, args ...any) {
	r.Log.Emit(&event.Notice{Text: fmt.Sprintf(format, args...)})
}

func (r *Run) tellOfSettings() {
	for _, text := range r.Settings.Notices {
		r.notice("%s", text)
	}
}

// mistake records a request that could not be met, which makes the run partial.
func (r *Run) mistake(format string, args ...any) string {
	text := fmt.Sprintf(format, args...)
	r.mu.Lock()
	r.mistakes = append(r.mistakes, text)
	r.mu.Unlock()
	return text
}

// record makes an event durable.
func (r *Run) record(sink event.Sink, b event.Body) error {
	sink.Emit(b)
	return sink.Sync()
}

// stopForLog starts nothing more once the log is in trouble. Calls under way
// are paid for, so they may finish: the log has room in reserve for them.
func (r *Run) stopForLog() {
	if err := r.Log.Sync(); err != nil {
		r.budget.Stop(err.Error())
	}
}

// host is the run as the job of the given thread sees it; "" for no thread.
func (r *Run) host(id string) thread.Host {
	sink := r.Log.Thread(id)
	return thread.Host{Events: sink, Meter: budget.Logged(r.budget, sink), Asker: r.Asker}
}

// BranchPrefix starts the name of every branch of a run.
func BranchPrefix(run string) string { return "swarm/" + run + "/" }

func resultBranch(run string) string { return BranchPrefix(run) + "result" }
