package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/errgroup"

	"swarm/internal/thread"
	"swarm/protocol/event"
	"swarm/worktree"
)

const (
	// patience is how long an agent keeps its slot while the run is away.
	patience = 30 * time.Second
	// maxUnclaimed is how often an order comes round while its run is away. A run that returns offers it again.
	maxUnclaimed = 10
)

// shift is the worker's side of a lease: one order, from the queue to its outcome.
type shift struct {
	*link
	msg   jetstream.Msg
	order order
}

func newShift(w *Worker, space *workspace, job string, msg jetstream.Msg) *shift {
	return &shift{link: newLink(w, space, job), msg: msg}
}

// work reports whether the order is done with. If not, it goes back in the queue.
func (s *shift) work(workerLife context.Context) bool {
	var routines errgroup.Group
	defer routines.Wait() //nolint:errcheck // they return nil
	defer s.dismiss(nil)
	defer context.AfterFunc(workerLife, s.halt)()
	routines.Go(func() error { s.holdOrder(workerLife); return nil })

	err := s.space.store.decode(s.life, s.msg.Data(), &s.order)
	if err != nil {
		return true // its run offers it again, if there is one
	}
	granted, err := s.begin()
	if errors.Is(err, errAway) {
		return s.deliveries() >= maxUnclaimed
	} else if err != nil {
		return errors.Is(err, errGone)
	}

	nudges := make(chan *nats.Msg, 1)
	if sub, err := s.worker.conn.nc.ChanSubscribe(leasePrefix+s.lease, nudges); err == nil {
		defer sub.Unsubscribe() //nolint:errcheck // fails only if the connection is closed
	}
	routines.Go(func() error { s.keepBeating(nudges); return nil })
	routines.Go(func() error { s.keepReporting(); return nil })

	title := fmt.Sprintf("run %s: %s", s.space.store.run, cmp.Or(s.order.Job.ID, "verify"))
	s.worker.sayf("%s started", title)
	last := s.perform(granted)
	err = s.finish(last)
	switch {
	case last.Fault != "":
		s.worker.sayf("%s cannot run here: %s", title, last.Fault)
	case err != nil:
		s.worker.sayf("%s dropped: %v", title, err)
	default:
		s.worker.sayf("%s %s", title, last.Outcome.Status)
	}
	// An order that was taken over may be the one that its new holder is working from.
	return err == nil
}

func (s *shift) deliveries() uint64 {
	meta, err := s.msg.Metadata()
	if err != nil {
		return maxUnclaimed
	}
	return meta.NumDelivered
}

// holdOrder keeps the queue from handing the order to another worker. It also
// bounds how long the shift outlasts its run or its worker.
func (s *shift) holdOrder(workerLife context.Context) {
	var stopping time.Duration
	for {
		select {
		case <-s.life.Done():
			return
		case <-s.space.going.Done():
			s.dismiss(errGone)
		case <-time.After(beatEvery):
			_ = s.msg.InProgress() // if the order comes round all the same, the run turns the claim down
		}
		if workerLife.Err() != nil {
			if stopping += beatEvery; stopping > patience || !s.worker.conn.online() {
				s.dismiss(errors.New("the worker is stopping, and cannot reach the run"))
			}
		}
	}
}

// begin claims the job. A command that nobody has tried needs nothing from the
// run, and starts even if that is away.
func (s *shift) begin() (reply, error) {
	for since := time.Now(); ; {
		granted, err := s.claim(s.life)
		switch {
		case errors.Is(err, errAway) && s.order.Job.Task.Command != "" && s.deliveries() == 1:
			return reply{}, nil
		case err == nil || errors.Is(err, errAway):
			return granted, err
		case time.Since(since) > patience || sleep(s.running, pause) != nil:
			return granted, cmp.Or(context.Cause(s.life), err)
		}
	}
}

func (s *shift) keepBeating(nudges <-chan *nats.Msg) {
	for missing := time.Duration(0); ; {
		select {
		case <-s.life.Done():
			return
		case <-nudges:
		case <-time.After(beatEvery):
		}
		err := s.beat()
		signal(s.news)
		if !errors.Is(err, errAway) || s.runExists() {
			missing = 0
		} else if missing += beatEvery; missing > silence {
			s.dismiss(errGone)
		}
	}
}

// runExists tells a run that is away from one that has ended.
func (s *shift) runExists() bool {
	conn := s.worker.conn
	err := conn.try(s.life, func(ctx *watched) error {
		_, err := conn.js.ObjectStore(ctx, bucketPrefix+s.space.store.run)
		return err
	})
	return !errors.Is(err, jetstream.ErrBucketNotFound)
}

// perform runs the job, and returns its last entry.
func (s *shift) perform(granted reply) entry {
	job := s.order.Job
	if granted.Terms != nil {
		s.order.Terms = *granted.Terms
	}
	job.Partial = granted.Partial
	for _, step := range granted.Steps {
		job.Earlier = append(job.Earlier, event.Event{Body: step})
	}
	if job.Task.Agent == thread.Builtin || job.Task.Agent == thread.DirectLLM {
		job.Task.Model = cmp.Or(job.Task.Model, s.worker.Settings.ThreadModel)
	}

	out, err := s.run(job, granted.checkpoints())
	last := entry{Outcome: &out}
	if out.Commit != job.Partial {
		last.Commit = out.Commit
	}
	out.Error = s.worker.redactor.String(out.Error) // a provider's message may quote this machine's key
	switch {
	case err != nil && (s.running.Err() != nil || isMissing(err)):
		out.Status, out.Error = event.ThreadCancelled, "cancelled"
	case err != nil:
		last.Fault = s.worker.redactor.String(err.Error())
	}
	return last
}

func (s *shift) run(job thread.Job, checkpoints []string) (out thread.Outcome, err error) {
	var repo *worktree.Repo
	if job.Base != "" {
		if repo, err = s.space.fetch(s.running, s.order.Format, append([]string{job.Base}, checkpoints...)...); err != nil {
			return out, err
		}
	}
	s.carry(repo, job.Base)
	local, err := s.space.local(s.order, repo, s.link)
	if err != nil {
		return out, err
	}
	defer s.space.join(s.link)()
	return local.Run(s.running, job, thread.Host{Events: s.link, Meter: s.link, Asker: s.link})
}

// finish gets the last entries to the run or, if that is away, into its store.
func (s *shift) finish(last entry) error {
	s.add(last)
	for {
		err := s.flush(s.life)
		switch {
		case err == nil:
			return nil
		case s.life.Err() != nil:
			return context.Cause(s.life)
		case errors.Is(err, errAway) || errors.Is(err, context.DeadlineExceeded):
			return s.park()
		}
		_ = sleep(s.life, pause) // the loop looks at life
	}
}
