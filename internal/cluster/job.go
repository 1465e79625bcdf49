package cluster

import (
	"cmp"
	"context"
	"fmt"
	"sync"
	"time"

	"swarm/internal/thread"
	"swarm/protocol"
	"swarm/protocol/event"
)

// maxLeases ends a job that seems to bring down every worker that takes it.
const maxLeases = 6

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
	done   chan struct{}

	// turn is held while the lease changes hands or its entries are taken in.
	turn turn

	mu   sync.Mutex
	spec *thread.Job // nil for a job of an earlier attempt, until the plan asks for it
	// holder is nil while the job waits in the queue.
	holder    *lease
	revoked   map[string]bool
	losses    int  // of leases that ended with no outcome
	unoffered bool // it needs a new order in the queue
	started   bool
	// steps and partial are what the job has added to spec.Earlier and spec.Partial.
	steps   []*event.AgentStep
	partial string
	outcome thread.Outcome
	err     error
}

// lease is one worker's time with a job.
type lease struct {
	id     string
	worker who

	// Under the job's mu.
	beat     time.Time
	heard    int
	requests map[int]*request

	// Under the job's turn: the worker's last commit, and the run's own of the same tree.
	theirs, ours string
}

func (r *Runner) newJob(queued event.RemoteQueued, threadID string, host thread.Host) *job {
	j := &job{
		RemoteQueued: queued, runner: r, thread: threadID, host: host,
		wake: make(chan struct{}, 1), done: make(chan struct{}), turn: newTurn(), revoked: map[string]bool{},
	}
	j.wanted, j.stop = context.WithCancel(r.life)
	return j
}

func (j *job) skill() skill    { return skill{j.Agent, j.Model} }
func (j *job) subject() string { return orderPrefix + j.runner.store.run + "." + j.Job }

func (j *job) ended() bool {
	select {
	case <-j.done:
		return true
	default:
		return false
	}
}

func (j *job) title() string { return cmp.Or(j.thread, "the verify command") }

// wait returns the job's outcome. If ctx ends first, it stops the job and waits for what that leaves.
func (j *job) wait(ctx context.Context) (thread.Outcome, error) {
	defer context.AfterFunc(ctx, j.stop)()
	<-j.done
	return j.outcome, j.err
}

// watch sees the job through: whenever no worker is at it, there is an order in the queue.
func (j *job) watch() {
	defer j.stop()
	for looked := (time.Time{}); !j.ended() && j.wanted.Err() == nil; {
		if err := j.check(&looked); err != nil && j.wanted.Err() == nil {
			j.giveUp(thread.Outcome{Status: event.ThreadFailed}, err)
		}
		select {
		case <-j.done:
		case <-j.wanted.Done():
		case <-j.wake:
			looked = time.Time{}
		case <-time.After(beatEvery):
		}
	}
	if !j.ended() {
		j.cancel()
	}
}

// check does what is due. looked is when it last made sure of the order.
func (j *job) check(looked *time.Time) error {
	r := j.runner
	if r.conn.open.Err() != nil {
		return context.Cause(r.conn.open)
	}
	j.mu.Lock()
	holder, spec, unoffered, losses := j.holder, j.spec, j.unoffered, j.losses
	j.unoffered = false
	quiet := j.quiet()
	j.mu.Unlock()

	if holder != nil && quiet < beatEvery+time.Second && !looked.IsZero() {
		return nil
	}
	if holder != nil {
		if err := j.unpark(j.wanted, holder.id); err != nil || j.ended() {
			return err
		}
		if quiet >= silence {
			j.forfeit(holder)
		}
	} else if err := r.roster.hopeless(j.skill()); err != nil {
		return err
	} else if losses >= maxLeases {
		j.giveUp(tooManyLosses(), nil)
		return nil
	}

	if !unoffered {
		if time.Since(*looked) < ackWait {
			return nil
		}
		*looked = time.Now()
		// A worker parks a job before it takes the order away, so look in this order.
		if queued, err := j.isQueued(); queued || err != nil {
			return err
		}
		if err := j.unpark(j.wanted, ""); err != nil || j.ended() {
			return err
		}
		if holder != nil && quiet < silence {
			return nil
		}
	}
	if *looked = time.Now(); spec == nil {
		return nil
	}
	return j.offer(*spec)
}

func tooManyLosses() thread.Outcome {
	return thread.Outcome{Status: event.ThreadFailed, Error: fmt.Sprintf(
		"%d workers in turn stopped before they had finished it. Look at their output: it may use up their memory or disk", maxLeases)}
}

// quiet is how long the holder has not been heard. The caller holds mu.
func (j *job) quiet() time.Duration {
	if j.holder == nil {
		return 0
	}
	return j.runner.roster.quiet(j.holder.beat)
}

// unpark takes in the last call of a worker that could not reach the run, if there is one.
func (j *job) unpark(ctx context.Context, leaseID string) error {
	if _, err := j.runner.shipper.ship(ctx); err != nil {
		return err
	}
	data, err := j.runner.store.read(ctx, parkedObject(j.Job, leaseID))
	if isMissing(err) {
		return nil
	}
	if err != nil {
		return err
	}
	var c call
	if protocol.Unmarshal(data, &c) != nil || !c.valid() {
		return nil // the job is offered again
	}
	if err := j.turn.take(ctx); err != nil {
		return err
	}
	defer j.turn.release()
	if leaseID == "" && j.admit(c, true) != accepted {
		return nil
	}
	j.takeIn(c)
	return nil
}

// cancel tells the holder to stop, and waits for its work for as long as it is heard.
func (j *job) cancel() {
	r := j.runner
	for r.life.Err() == nil {
		j.mu.Lock()
		holder := j.holder
		heard := holder != nil && time.Since(holder.beat) < silence
		j.mu.Unlock()
		if holder != nil && !heard && r.conn.online() {
			ctx, cancel := context.WithTimeout(r.life, silence)
			_ = j.unpark(ctx, holder.id) // failing that, the last checkpoint stands
			cancel()
		}
		if !heard {
			break
		}
		_ = r.conn.nc.Publish(leasePrefix+holder.id, nil) // its next beat would tell it too
		select {
		case <-j.done:
			return
		case <-j.wake:
		case <-time.After(time.Second):
		}
	}
	j.giveUp(thread.Outcome{Status: event.ThreadCancelled, Error: "cancelled"}, nil)
}

// giveUp ends the job without its worker. An order that is still queued goes when a worker claims it.
func (j *job) giveUp(out thread.Outcome, err error) {
	_ = j.turn.take(context.Background()) // cannot fail
	defer j.turn.release()
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.holder != nil && !j.runner.conn.online() {
		j.suspend(out, err)
	} else {
		j.finish(out, err)
	}
}

// finish ends the job for good. The caller holds turn and mu.
func (j *job) finish(out thread.Outcome, err error) {
	if j.ended() {
		return
	}
	if j.holder != nil {
		j.closeRequests(j.holder, true)
	}
	ended := &event.RemoteEnded{Job: j.Job}
	if out.Status == event.ThreadDone && err == nil {
		ended.Done, ended.Commit, ended.Output, ended.Truncated = true, j.commit(), out.Output, out.Truncated
	}
	j.host.Events.Emit(ended)
	j.release(out, err)
}

// suspend ends the job for this attempt. Its worker parks what it has, for a
// resume to collect. The caller holds turn and mu.
func (j *job) suspend(out thread.Outcome, err error) {
	if j.ended() {
		return
	}
	j.closeRequests(j.holder, true)
	j.logState()
	j.runner.mu.Lock()
	j.runner.keep = true
	j.runner.mu.Unlock()
	j.release(out, err)
}

func (j *job) release(out thread.Outcome, err error) {
	out.Commit = j.commit()
	j.holder, j.outcome, j.err = nil, out, err
	j.runner.mu.Lock()
	delete(j.runner.jobs, j.Job)
	j.runner.mu.Unlock()
	close(j.done)
}

// commit holds the job's work so far. The caller holds mu.
func (j *job) commit() string {
	if j.spec == nil {
		return j.partial
	}
	return cmp.Or(j.partial, j.spec.Partial)
}

// revoke ends the lease, and charges for the calls that it may have made. The caller holds turn and mu.
func (j *job) revoke() {
	j.closeRequests(j.holder, true)
	j.revoked[j.holder.id], j.holder = true, nil
	j.logState()
}

// logState tells a resume who has the job. The caller holds mu.
func (j *job) logState() {
	state := &event.RemoteState{Job: j.Job}
	if l := j.holder; l != nil {
		state.Lease, state.Worker, state.WorkerID, state.Heard = l.id, l.worker.Name, l.worker.ID, l.heard
		for id, req := range l.requests {
			if req.told {
				state.Holds = append(state.Holds, event.RemoteHold{Call: id, Worst: req.worst})
			}
		}
	}
	j.host.Events.Emit(state)
}
