package cluster

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"swarm/internal/thread"
	"swarm/protocol/event"
)

// maxLeases ends a job that seems to bring down every worker that takes it.
const maxLeases = 6

// A state is where a job stands, as its run sees it.
type state string

const (
	unqueued  state = "unqueued"  // it needs an order in the queue
	queued    state = "queued"    // it waits for a worker
	leased    state = "leased"    // a worker holds it
	suspended state = "suspended" // this attempt has lost touch with its worker; a resume collects the work
	finished  state = "finished"  // the log holds its end
)

func (s state) ended() bool { return s == suspended || s == finished }

// leadsTo is the table of transitions.
func (s state) leadsTo(next state) bool {
	return slices.Contains(map[state][]state{
		unqueued: {queued, leased, finished}, // a worker may claim it by an earlier order
		queued:   {leased, finished},
		leased:   {unqueued, suspended, finished},
	}[s], next)
}

// job is the run's side of one thread or verify run.
type job struct {
	event.RemoteQueued
	runner *Runner
	thread string // "" for a verify run
	host   thread.Host
	// wanted ends when the job is to stop.
	wanted context.Context
	stop   context.CancelFunc
	wake   chan struct{}
	done   chan struct{} // closed once it has ended, with outcome and err

	// intake is held while the lease changes hands or its entries are applied,
	// which can wait for git and the network. Take it before mu.
	intake *semaphore.Weighted

	mu         sync.Mutex
	state      state
	holder     *lease           // nil unless it is leased
	requests   map[int]*request // the holder's open ones
	spec       *thread.Job      // nil for a job of an earlier attempt, until the plan asks for it
	revoked    map[string]bool  // by lease
	lostLeases int
	started    bool          // host.Start has been called
	steps      []event.Event // what the job has added to spec.Earlier; intake is enough to read it
	partial    string        // the commit that holds its work so far, if any
	outcome    thread.Outcome
	err        error
}

// lease is one worker's time with a job.
type lease struct {
	id     string
	worker workerInfo

	beat    time.Time // under the job's mu
	applied int       // counts entries; written under intake and mu, so either is enough to read it

	// Under intake: the worker's last commit, and the run's own of the same tree.
	theirs, ours string
}

func (r *Runner) newJob(q event.RemoteQueued, threadID string, host thread.Host, initial state) *job {
	j := &job{
		RemoteQueued: q, runner: r, thread: threadID, host: host, state: initial,
		wake: make(chan struct{}, 1), done: make(chan struct{}), intake: semaphore.NewWeighted(1),
		requests: map[int]*request{}, revoked: map[string]bool{},
	}
	j.wanted, j.stop = context.WithCancel(r.life)
	return j
}

func (j *job) needs() capability { return capability{j.Agent, j.Model} }
func (j *job) subject() string   { return orderPrefix + j.runner.store.run + "." + j.Job }
func (j *job) title() string     { return cmp.Or(j.thread, "the verify command") }
func (j *job) isCommand() bool   { return j.Agent == "" }

func (j *job) currentState() state {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.state
}

// wait returns the job's outcome. If ctx ends first, it stops the job and waits for its work so far.
func (j *job) wait(ctx context.Context) (thread.Outcome, error) {
	defer context.AfterFunc(ctx, j.stop)()
	<-j.done
	return j.outcome, j.err
}

// moveTo is the only code that changes a job's state or holder. The caller holds mu.
func (j *job) moveTo(next state, holder *lease) {
	if !j.state.leadsTo(next) || (next == leased) != (holder != nil) {
		panic(fmt.Sprintf("cluster: a job cannot go from %s to %s with the holder %v", j.state, next, holder))
	}
	j.state, j.holder = next, holder
}

// requeue ends the lease, and has the job offered again. The caller holds intake and mu.
func (j *job) requeue() {
	j.chargeRequests()
	j.revoked[j.holder.id] = true
	j.moveTo(unqueued, nil)
	j.logState()
	signal(j.wake)
}

// loseLease requeues a job whose worker gave no outcome, unless too many have not. The caller holds intake and mu.
func (j *job) loseLease() {
	j.requeue()
	j.lostLeases++
	if j.lostLeases >= maxLeases {
		j.end(finished, thread.Outcome{Status: event.ThreadFailed, Error: fmt.Sprintf(
			"%d workers in turn stopped before they had finished it. Look at their output: it may use up their memory or disk", maxLeases)}, nil)
	}
}

// giveUp ends the job without word from a worker: as cancelled if it is no longer
// wanted, or else with err. If its order is still queued, the next worker to claim it drops that.
func (j *job) giveUp(err error) {
	out := thread.Outcome{Status: event.ThreadFailed}
	if j.wanted.Err() != nil {
		out, err = thread.Outcome{Status: event.ThreadCancelled, Error: "cancelled"}, nil
	}
	_ = j.intake.Acquire(context.Background(), 1) // cannot fail
	defer j.intake.Release(1)
	j.mu.Lock()
	defer j.mu.Unlock()
	switch {
	case j.state == leased && !j.runner.conn.online():
		j.end(suspended, out, err)
	case !j.state.ended():
		j.end(finished, out, err)
	}
}

// end moves the job to a final state, and hands its outcome to wait. The caller holds intake and mu.
func (j *job) end(final state, out thread.Outcome, err error) {
	j.chargeRequests()
	switch {
	case final == suspended: // its worker parks what it has
		j.logState()
		j.runner.keepStore.Store(true)
	case out.Status == event.ThreadDone && err == nil:
		j.host.Events.Emit(&event.RemoteEnded{Job: j.Job, Done: true, Commit: j.partial, Output: out.Output, Truncated: out.Truncated})
	default:
		j.host.Events.Emit(&event.RemoteEnded{Job: j.Job})
	}
	j.moveTo(final, nil)
	out.Commit = j.partial
	j.outcome, j.err = out, err
	j.runner.mu.Lock()
	delete(j.runner.jobs, j.Job)
	j.runner.mu.Unlock()
	close(j.done)
}

// logState tells a resume who has the job. The caller holds mu.
func (j *job) logState() {
	logged := &event.RemoteState{Job: j.Job}
	if l := j.holder; l != nil {
		logged.Lease, logged.Worker, logged.WorkerID, logged.Heard = l.id, l.worker.Name, l.worker.ID, l.applied
	}
	for id, req := range j.requests {
		if req.granted {
			logged.Holds = append(logged.Holds, event.RemoteHold{Call: id, Worst: req.worst})
		}
	}
	j.host.Events.Emit(logged)
}
