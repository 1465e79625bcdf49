package cluster

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"swarm/internal/budget"
	"swarm/internal/thread"
	"swarm/protocol/event"
)

// Leftover is a job of an earlier attempt whose outcome the run has not had.
type Leftover struct {
	event.RemoteQueued
	Thread string
	last   event.RemoteState
	ended  *event.RemoteEnded
}

// leftovers reads a log, and returns the latest such job for each key.
func leftovers(events []event.Event) []*Leftover {
	byKey, byName, byThread := map[string]*Leftover{}, map[string]*Leftover{}, map[string]*Leftover{}
	for _, e := range events {
		current := byThread[e.Thread]
		switch b := e.Body.(type) {
		case *event.RemoteQueued:
			left := &Leftover{RemoteQueued: *b, Thread: e.Thread}
			byKey[b.Key], byName[b.Job] = left, left
			if e.Thread != "" {
				byThread[e.Thread] = left
			}
		case *event.RemoteState:
			if left := byName[b.Job]; left != nil {
				left.last = *b
			}
		case *event.RemoteEnded:
			if left := byName[b.Job]; left != nil {
				left.ended = b
				if !b.Done && byKey[left.Key] == left {
					delete(byKey, left.Key)
				}
			}
		case *event.ThreadFinished:
			if current != nil && b.Status == event.ThreadDone {
				delete(byKey, current.Key)
			}
		case *event.Usage: // a RemoteState follows, unless the process was killed just here
			if current != nil && len(current.last.Holds) == 1 {
				current.last.Holds = nil
			}
		default:
			if current != nil && relayed(b) {
				current.last.Heard++
			}
		}
	}
	return slices.Collect(maps.Values(byKey))
}

// UnderWay returns the jobs that a log leaves with the workers.
func UnderWay(events []event.Event) []*Leftover {
	return slices.DeleteFunc(leftovers(events), func(left *Leftover) bool { return left.ended != nil })
}

// WriteOff returns the events that close the job without its worker. A model
// call that it may have made counts at its worst.
func (left *Leftover) WriteOff() (events []event.Body) {
	for _, hold := range left.last.Holds {
		events = append(events, &hold.Worst)
	}
	return append(events, &event.RemoteEnded{Job: left.Job})
}

// Collect implements thread.Remote.
func (r *Runner) Collect(ctx context.Context, hostOf func(id string) thread.Host) (dismiss func()) {
	for _, e := range r.Earlier {
		if queued, ok := e.Body.(*event.RemoteQueued); ok && r.shipper.root == "" {
			r.shipper.root = queued.Base
		}
	}
	var open []*job
	for _, left := range leftovers(r.Earlier) {
		j := r.restore(ctx, left, hostOf(left.Thread))
		r.leftovers[j.Key] = j
		if !j.state.ended() {
			open = append(open, j)
		}
	}
	for _, j := range open {
		r.track(j)
	}
	if len(open) > 0 {
		_ = r.listen() // Run returns the error
	}
	return func() {
		for _, j := range open {
			j.stop()
		}
		for _, j := range open {
			<-j.done
		}
	}
}

// restore returns a job in the state in which the log leaves it.
func (r *Runner) restore(ctx context.Context, left *Leftover, host thread.Host) *job {
	j := r.newJob(left.RemoteQueued, left.Thread, host, queued)
	if e := left.ended; e != nil {
		j.moveTo(finished, nil)
		j.outcome = thread.Outcome{Status: event.ThreadDone, Commit: e.Commit, Output: e.Output, Truncated: e.Truncated}
		close(j.done)
		j.stop()
	} else if s := left.last; s.Lease != "" {
		j.moveTo(leased, &lease{id: s.Lease, worker: workerInfo{s.WorkerID, s.Worker}, beat: time.Now(), applied: s.Heard})
		for _, held := range s.Holds {
			req := &request{withdraw: func() {}, answered: make(chan struct{}), worst: held.Worst, answer: reply{Verdict: accepted}, granted: true}
			close(req.answered)
			req.hold = j.reserveAgain(ctx, held.Worst)
			j.requests[held.Call] = req
		}
	}
	return j
}

// reserveAgain reserves a call that is under way already. It fits as it did
// before, unless the cap has been lowered: then nothing else may start.
func (j *job) reserveAgain(ctx context.Context, worst event.Usage) budget.Hold {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
	defer cancel()
	hold, err := j.host.Meter.Reserve(ctx, budget.Estimate{
		Model: worst.Model, USD: worst.CostUSD, Tokens: worst.InputTokens, Unpriced: worst.Unpriced, Underway: true, Recorded: true,
	})
	if err == nil {
		return hold
	}
	j.host.Meter.Stop("budget reached: the calls that workers were making when the run stopped may use all of it; raise --budget to go on")
	return budget.LogOnly(j.host.Events)
}

// adopt has a job of an earlier attempt serve as spec. It reports false if the job has ended.
func (j *job) adopt(spec thread.Job, host thread.Host) bool {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.state.ended() {
		return false
	}
	j.spec, j.partial, j.host.Start = &spec, cmp.Or(j.partial, spec.Partial), host.Start
	if j.state == leased {
		_ = j.start(j.holder.worker.Name) // it is too late to refuse
	}
	signal(j.wake)
	return true
}

// stopAndReuse stops a job of an earlier attempt, and returns its outcome if that is valid
// for spec. If not, it adds to spec the steps and the commit that a new job can go on from.
func (j *job) stopAndReuse(ctx context.Context, spec *thread.Job) (*thread.Outcome, error) {
	j.stop()
	<-j.done
	repo, out := j.runner.Repo, j.outcome
	if out.Status == event.ThreadDone && j.err == nil {
		if valid, err := j.rebase(ctx, spec.Base, &out); valid || err != nil {
			return &out, err
		}
	}
	if spec.Earlier == nil { // the new job starts afresh on the same branch, so keep the old work on another
		if j.isCommand() || out.Commit == "" {
			return nil, nil
		}
		if has, err := repo.Objects.Has(ctx, out.Commit); !has || err != nil {
			return nil, err
		}
		kept := fmt.Sprintf("%s-%.8s", j.Branch, out.Commit)
		j.runner.notice("what a worker did for %s from an earlier base is on %s", j.thread, kept)
		return nil, repo.Refs.SetBranch(ctx, kept, out.Commit)
	}
	spec.Earlier, spec.Partial = append(slices.Clip(spec.Earlier), j.steps...), cmp.Or(out.Commit, spec.Partial)
	return nil, nil
}

// rebase moves a finished job's outcome onto the base that is now asked for, if it is valid there.
func (j *job) rebase(ctx context.Context, base string, out *thread.Outcome) (valid bool, err error) {
	if out.Commit == "" {
		return j.Base == "" || j.Base == base, nil
	}
	moved, err := j.runner.Repo.Carry(ctx, out.Commit, j.Base, base, !j.isCommand())
	if moved == "" || moved == out.Commit || j.Branch == "" || err != nil {
		return moved != "", err
	}
	out.Commit = moved
	return true, j.runner.Repo.Refs.SetBranch(ctx, j.Branch, moved)
}
