package cluster

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"swarm/internal/budget"
	"swarm/internal/thread"
	"swarm/protocol/event"
	"swarm/worktree"
)

// Leftover is a job of an earlier attempt whose outcome the run has not had.
type Leftover struct {
	event.RemoteQueued
	Thread string
	state  event.RemoteState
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
			if byKey[b.Key], byName[b.Job] = left, left; e.Thread != "" {
				byThread[e.Thread] = left
			}
		case *event.RemoteState:
			if left := byName[b.Job]; left != nil {
				left.state = *b
			}
		case *event.RemoteEnded:
			if left := byName[b.Job]; left != nil {
				if left.ended = b; !b.Done && byKey[left.Key] == left {
					delete(byKey, left.Key)
				}
			}
		case *event.ThreadFinished:
			if current != nil && b.Status == event.ThreadDone {
				delete(byKey, current.Key)
			}
		case *event.Usage: // a RemoteState follows, unless the process was killed just here
			if current != nil && len(current.state.Holds) == 1 {
				current.state.Holds = nil
			}
		default:
			if current != nil && relayed(b) {
				current.state.Heard++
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
	for _, hold := range left.state.Holds {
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
		if r.left[j.Key] = j; !j.ended() {
			open = append(open, j)
		}
	}
	for _, j := range open {
		r.follow(j)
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

func (r *Runner) restore(ctx context.Context, left *Leftover, host thread.Host) *job {
	j := r.newJob(left.RemoteQueued, left.Thread, host)
	if e := left.ended; e != nil {
		j.partial = e.Commit
		j.release(thread.Outcome{Status: event.ThreadDone, Output: e.Output, Truncated: e.Truncated}, nil)
		j.stop()
		return j
	}
	s := left.state
	if s.Lease == "" {
		return j
	}
	j.holder = &lease{id: s.Lease, worker: who{s.WorkerID, s.Worker}, beat: time.Now(), heard: s.Heard, requests: map[int]*request{}}
	for _, held := range s.Holds {
		req := &request{withdraw: func() {}, answered: make(chan struct{}), worst: held.Worst, answer: reply{Verdict: accepted}, told: true}
		close(req.answered)
		req.hold = holdAgain(ctx, host, held.Worst)
		j.holder.requests[held.Call] = req
	}
	return j
}

// holdAgain reserves a call that is under way already. It fits as it did
// before, unless the cap has been lowered: then nothing else may start.
func holdAgain(ctx context.Context, host thread.Host, worst event.Usage) budget.Hold {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
	defer cancel()
	hold, err := host.Meter.Reserve(ctx, estimateOf(worst))
	if err == nil {
		return hold
	}
	host.Meter.Stop("budget reached: the calls that workers were making when the run stopped may use all of it; raise --budget to go on")
	return unreserved{host.Events}
}

// unreserved is a call that the budget has no room for, and the log must still show.
type unreserved struct{ events event.Sink }

func (u unreserved) Settle(used event.Usage) {
	if used != (event.Usage{}) {
		u.events.Emit(&used)
	}
}

// adopt makes a job of an earlier attempt the answer to a request, if it is still under way.
func (j *job) adopt(spec thread.Job, host thread.Host) bool {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.ended() {
		return false
	}
	if j.spec, j.host.Start = &spec, host.Start; j.holder != nil {
		_ = j.start(j.holder.worker.Name) // it is too late to refuse
	}
	signal(j.wake)
	return true
}

// bequeath ends a job of an earlier attempt. It returns the outcome if that
// serves spec. If not, it adds to spec what a new job can go on from.
func (j *job) bequeath(ctx context.Context, spec *thread.Job) (*thread.Outcome, error) {
	j.stop()
	<-j.done
	repo, out := j.runner.Repo, j.outcome
	if out.Status == event.ThreadDone && j.err == nil {
		if holds, err := j.moveOnto(ctx, spec.Base, &out); holds || err != nil {
			return &out, err
		}
	}
	if spec.Earlier == nil { // it starts afresh, and would take the branch
		if j.Agent == "" || out.Commit == "" {
			return nil, nil
		}
		if has, err := repo.Objects.Has(ctx, out.Commit); !has || err != nil {
			return nil, err
		}
		kept := fmt.Sprintf("%s-%.8s", j.Branch, out.Commit)
		j.runner.notice("what a worker did for %s from an earlier base is on %s", j.thread, kept)
		return nil, repo.Refs.SetBranch(ctx, kept, out.Commit)
	}
	spec.Earlier = slices.Clone(spec.Earlier)
	for _, step := range j.steps {
		spec.Earlier = append(spec.Earlier, event.Event{Body: step})
	}
	if out.Commit != "" {
		spec.Partial = out.Commit
	}
	return nil, nil
}

// moveOnto fits a finished job's outcome to the base that it is now asked for,
// by the rule of resume: a command may depend on any file, and an agent's edit
// holds while the files that it changed are the same.
func (j *job) moveOnto(ctx context.Context, base string, out *thread.Outcome) (holds bool, err error) {
	repo := j.runner.Repo
	if out.Commit == "" {
		return j.Base == "" || j.Base == base, nil
	}
	if has, err := repo.Objects.Has(ctx, out.Commit); !has || err != nil || j.Base == base {
		return has, err
	}
	changed, err := repo.Diffs.ChangedFiles(ctx, j.Base, out.Commit)
	if err != nil || j.Agent == "" || len(changed) == 0 {
		return false, err
	}
	if same, err := repo.Diffs.SameIn(ctx, j.Base, base, changed); !same || err != nil {
		return false, err
	}
	moved, err := repo.Merger.Transplant(ctx, out.Commit, j.Base, base)
	if errors.As(err, new(*worktree.Conflict)) {
		return false, nil
	}
	if err != nil {
		return false, err
	}
	out.Commit = moved
	return true, repo.Refs.SetBranch(ctx, j.Branch, moved)
}
