package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"swarm/internal/thread"
	"swarm/protocol/event"
	"swarm/worktree"
)

const (
	// awayLimit is how long an agent keeps its slot while the run is away.
	awayLimit = 30 * time.Second
	// maxUnclaimed is how often an order is delivered while its run is away, before it is dropped.
	// A run that returns offers it again.
	maxUnclaimed = 10
)

// assignment is the worker's side of a lease: one order, from the queue to its outcome.
type assignment struct {
	*link
	msg   jetstream.Msg
	order order
}

// work reports whether the order may leave the queue. If not, it is delivered again.
func (a *assignment) work(workerLife context.Context) bool {
	var routines sync.WaitGroup
	defer routines.Wait()
	defer a.abandon(nil)
	defer context.AfterFunc(workerLife, a.stopJob)()
	routines.Go(func() { a.extendOrder(workerLife) })

	if a.space.store.decode(a.life, a.msg.Data(), &a.order) != nil {
		return true // its run offers it again, if there is one
	}
	a.base = a.order.Job.Base
	granted, err := a.claim()
	if errors.Is(err, errAway) {
		return a.deliveries() >= maxUnclaimed
	} else if err != nil {
		return errors.Is(err, errGone)
	}

	beatNow := make(chan *nats.Msg, 1)
	if sub, err := a.worker.conn.nc.ChanSubscribe(leasePrefix+a.lease, beatNow); err == nil {
		defer sub.Unsubscribe() //nolint:errcheck // fails only if the connection is closed
	}
	routines.Go(func() { a.keepBeating(beatNow) })
	routines.Go(a.keepReporting)

	title := fmt.Sprintf("run %s: %s", a.space.store.run, cmp.Or(a.order.Job.ID, "verify"))
	a.worker.sayf("%s started", title)
	last := a.execute(granted)
	err = a.finish(last)
	switch {
	case last.Fault != "":
		a.worker.sayf("%s cannot run here: %s", title, last.Fault)
	case err != nil:
		a.worker.sayf("%s dropped: %v", title, err)
	default:
		a.worker.sayf("%s %s", title, last.Outcome.Status)
	}
	// After a takeover the new holder may be working from this very order, so it must stay.
	return err == nil
}

func (a *assignment) deliveries() uint64 {
	meta, err := a.msg.Metadata()
	if err != nil {
		return maxUnclaimed
	}
	return meta.NumDelivered
}

// extendOrder keeps the queue from handing the order to another worker. It also
// bounds how long the assignment outlasts its run or its worker.
func (a *assignment) extendOrder(workerLife context.Context) {
	var stopping time.Duration
	for {
		select {
		case <-a.life.Done():
			return
		case <-a.space.runLife.Done():
			a.abandon(errGone)
		case <-time.After(beatEvery):
			_ = a.msg.InProgress() // if the order is delivered again all the same, the run turns the claim down
		}
		if workerLife.Err() != nil {
			stopping += beatEvery
			if stopping > awayLimit || !a.worker.conn.online() {
				a.abandon(errors.New("the worker is stopping, and cannot reach the run"))
			}
		}
	}
}

// claim asks the run for the job. A command that nobody has tried needs nothing from the
// run, and starts even if that is away.
func (a *assignment) claim() (reply, error) {
	for since := time.Now(); ; {
		granted, err := a.call(a.life, call{Claim: true})
		switch {
		case errors.Is(err, errAway) && a.order.Job.Task.Command != "" && a.deliveries() == 1:
			return reply{}, nil
		case err == nil || errors.Is(err, errAway):
			return granted, err
		case time.Since(since) > awayLimit || sleep(a.running, retryDelay) != nil:
			return granted, cmp.Or(context.Cause(a.life), err)
		}
	}
}

// keepBeating also claims a job that began while its run was away, and abandons one whose run has ended.
func (a *assignment) keepBeating(beatNow <-chan *nats.Msg) {
	for missing := time.Duration(0); ; {
		select {
		case <-a.life.Done():
			return
		case <-beatNow:
		case <-time.After(beatEvery):
		}
		_, err := a.call(a.life, call{Claim: !a.claimed.Load()})
		signal(a.pending)
		missing += beatEvery
		if !errors.Is(err, errAway) || a.runExists() {
			missing = 0
		} else if missing > silenceLimit {
			a.abandon(errGone)
		}
	}
}

// runExists tells a run that is away from one that has ended.
func (a *assignment) runExists() bool {
	conn := a.worker.conn
	err := conn.try(a.life, func(ctx *exchangeContext) error {
		_, err := conn.js.ObjectStore(ctx, bucketPrefix+a.space.store.run)
		return err
	})
	return !errors.Is(err, jetstream.ErrBucketNotFound)
}

// execute runs the job, and returns its last entry.
func (a *assignment) execute(granted reply) entry {
	job := a.order.Job
	if granted.Terms != nil {
		a.order.Terms = *granted.Terms
	}
	job.Partial = granted.Partial
	for _, step := range granted.Steps {
		job.Earlier = append(job.Earlier, event.Event{Body: step})
	}
	if job.Task.Agent == thread.Builtin || job.Task.Agent == thread.DirectLLM {
		job.Task.Model = cmp.Or(job.Task.Model, a.worker.Settings.ThreadModel)
	}

	out, err := a.run(job, granted.checkpoints())
	last := entry{Outcome: &out}
	if out.Commit != job.Partial {
		last.Commit = out.Commit
	}
	out.Error = a.worker.redactor.String(out.Error) // a provider's message may quote this machine's key
	switch {
	case err != nil && (a.running.Err() != nil || isMissing(err)):
		out.Status, out.Error = event.ThreadCancelled, "cancelled"
	case err != nil:
		last.Fault = a.worker.redactor.String(err.Error())
	}
	return last
}

func (a *assignment) run(job thread.Job, checkpoints []string) (out thread.Outcome, err error) {
	var repo *worktree.Repo
	if job.Base != "" {
		if repo, err = a.space.fetch(a.running, a.order.Format, append([]string{job.Base}, checkpoints...)...); err != nil {
			return out, err
		}
	}
	local, err := a.space.local(a.order, repo, a.link)
	if err != nil {
		return out, err
	}
	defer a.space.join(a.link)()
	return local.Run(a.running, job, thread.Host{Events: a.link, Meter: a.link, Asker: a.link})
}

// finish gets the last entries to the run or, if that is away, into its store.
func (a *assignment) finish(last entry) error {
	a.report(last)
	for {
		err := a.flush(a.life)
		switch {
		case err == nil:
			return nil
		case a.life.Err() != nil:
			return context.Cause(a.life)
		case errors.Is(err, errAway) || errors.Is(err, context.DeadlineExceeded):
			return a.park()
		}
		_ = sleep(a.life, retryDelay) // the loop looks at life
	}
}
