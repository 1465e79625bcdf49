package cluster

import (
	"context"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"swarm/internal/thread"
)

// maxErrands is how many of a run's jobs may be busy with the queue at once.
// Ten thousand together would crowd out the beats.
const maxErrands = 32

// listing is the run's orders that were in the queue a moment ago.
type listing struct {
	turn     turn
	at       time.Time
	subjects map[string]uint64
}

// wasQueued spares the server a question from each waiting job.
func (r *Runner) wasQueued(ctx context.Context, q queue, subject string) (bool, error) {
	l := &r.listing
	if err := l.turn.take(ctx); err != nil {
		return false, err
	}
	defer l.turn.release()
	if time.Since(l.at) > beatEvery {
		err := r.conn.insist(ctx, func(ctx *watched) error {
			info, err := q.Info(ctx, jetstream.WithSubjectFilter(orderPrefix+r.store.run+".*"))
			if err == nil {
				l.at, l.subjects = time.Now(), info.State.Subjects
			}
			return err
		})
		if err != nil {
			return false, err
		}
	}
	return l.subjects[subject] > 0, nil
}

// isQueued reports whether the job has an order, with a worker or not. Only a no is up to date.
func (j *job) isQueued() (bool, error) {
	r := j.runner
	q, err := r.shipper.ship(j.wanted)
	if err != nil {
		return false, err
	}
	if was, err := r.wasQueued(j.wanted, q, j.subject()); was || err != nil {
		return was, err
	}
	err = j.errand(func(ctx *watched) error {
		_, err := q.GetLastMsgForSubject(ctx, j.subject())
		return err
	})
	if isMissing(err) {
		return false, nil
	}
	return err == nil, err
}

// offer puts the job's order in the queue.
func (j *job) offer(spec thread.Job) error {
	r := j.runner
	spec.Earlier, spec.Partial, spec.Base = nil, "", j.Base
	o := order{Job: spec, Terms: *r.terms()}
	if r.Repo != nil {
		o.Repo, o.Format = r.Repo.Key, r.Repo.Format
	}
	if _, err := r.shipper.ship(j.wanted, j.Base); err != nil {
		return err
	}
	data, err := r.store.encode(j.wanted, o)
	if err != nil {
		return err
	}
	return j.errand(func(ctx *watched) error {
		_, err := r.conn.js.Publish(ctx, j.subject(), data, jetstream.WithRetryAttempts(0))
		return err
	})
}

func (j *job) errand(exchange func(*watched) error) error {
	if err := j.runner.errands.take(j.wanted); err != nil {
		return err
	}
	defer j.runner.errands.release()
	return j.runner.conn.insist(j.wanted, exchange)
}
