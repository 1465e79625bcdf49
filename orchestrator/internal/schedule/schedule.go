// Package schedule runs a plan's threads and queries: within the run's slots
// and caps, and from the log where an earlier attempt has paid for them.
//
// Whatever depends on the order of calls (a thread's ID, its base, its place in
// each queue) is settled when the call is made. The work goes on in a
// goroutine, and its outcome is in the log, synced, before the caller gets it.
package schedule

import (
	"cmp"
	"context"
	"fmt"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"swarm/internal/budget"
	"swarm/internal/config"
	"swarm/internal/policy"
	"swarm/internal/thread"
	"swarm/orchestrator/internal/recorder"
	"swarm/orchestrator/state"
	"swarm/protocol/event"
	"swarm/worktree"
)

// Branches are a run's branches in its repository.
type Branches interface {
	// Head returns the result so far. If there can be none, it ends the run.
	Head() (string, error)
	ThreadBranch(id, title string) string
	// Tip returns the commit that an earlier attempt left on a branch, or "".
	Tip(branch string) string
	// Keep gives a branch's commit a branch of its own, because the first is about to move.
	Keep(ctx context.Context, branch, commit string) error
}

// Options are what a Scheduler works with.
type Options struct {
	Recorder *recorder.Recorder
	// Earlier is the log of the attempts before.
	Earlier  []event.Event
	Meta     *event.Meta
	Settings config.Settings
	Repo     *worktree.Repo // nil outside a repository
	Branches Branches
	Runner   thread.Runner
	Budget   *budget.Budget
	// Limits, if set, are shared with other runs.
	Limits *Limits
	Asker  policy.Asker // nil if there is no one to ask
	// CheckModel says why no call could reach a model.
	CheckModel func(name string) error
	// Ready returns once paid work may start, or says why it may not.
	Ready func(context.Context) error
	// Abort ends the attempt with an error.
	Abort func(error)
}

// Scheduler runs the calls of one attempt.
type Scheduler struct {
	Options
	Order *Order

	threadSlots, querySlots *Slots
	work                    errgroup.Group
	keys                    keys // guarded by the recorder's lock
	cappedQueries           atomic.Int64
	metThreadCap            atomic.Bool
	batchEnded              atomic.Pointer[chan struct{}] // see BeginBatch
	warnOfDisplaced         sync.Once
	sample                  sampler
	// cancels has a lock of its own, since a view cancels threads while it holds up the recorder.
	cancels sync.Map // context.CancelFunc by thread ID
}

// Limits say how many threads and queries may run at once.
type Limits struct{ threads, queries *Slots }

// NewLimits returns those that the settings ask for.
func NewLimits(s config.Settings) *Limits { return &Limits{NewSlots(s.Jobs), NewSlots(s.LLMJobs)} }

// New returns a scheduler. Call Wait.
func New(o Options) *Scheduler {
	limits := cmp.Or(o.Limits, NewLimits(o.Settings))
	return &Scheduler{
		Options: o, Order: NewOrder(recorder.Read(o.Recorder, func(run *state.Run) []state.Step { return run.Order.Steps() })),
		threadSlots: limits.threads, querySlots: limits.queries, keys: keys{},
	}
}

// Go runs the work of a call, and returns the function that waits for its answer.
func Go[T any](s *Scheduler, work func() T) (wait func() T) {
	var answer T
	answered, ended := make(chan struct{}), s.Order.count(&s.Order.open)
	s.sample.count(&s.sample.calls, 1)
	s.work.Go(func() error {
		defer close(answered)
		defer ended()
		defer s.sample.count(&s.sample.calls, -1)
		answer = work()
		return nil
	})
	return func() T {
		<-answered
		return answer
	}
}

// Wait returns once every call has ended. No call may be made meanwhile.
func (s *Scheduler) Wait() { _ = s.work.Wait() } // each returns nil

// Stopped says why nothing more can start, or is nil. The cap on threads leaves
// the budget open, since the threads within the cap still need it.
func (s *Scheduler) Stopped() error {
	if s.metThreadCap.Load() {
		return &budget.ExceededError{
			Reason: fmt.Sprintf("the run has met its cap of %d threads; raise --max-threads to go on", s.Settings.MaxThreads),
			Raise:  fmt.Sprint("--max-threads ", max(2*s.Settings.MaxThreads, recorder.Read(s.Recorder, func(run *state.Run) int { return len(run.Current) }))),
		}
	}
	return s.Budget.Err()
}

// admit says why the attempt's nth thread may not start.
func (s *Scheduler) admit(n int) error {
	if n > s.Settings.MaxThreads {
		s.metThreadCap.Store(true)
		return s.Stopped()
	}
	return s.Budget.Err()
}

// Host is the run as the job of the given thread sees it; "" for no thread.
func (s *Scheduler) Host(id string) thread.Host {
	sink := s.Recorder.Thread(id)
	inbox := func(after int) []*event.Message {
		return recorder.Read(s.Recorder, func(run *state.Run) []*event.Message { return run.Messages.To(id, after) })
	}
	return thread.Host{Events: sink, Meter: budget.Logged(s.Budget, sink), Asker: s.Asker, Inbox: inbox}
}
