package cluster

import (
	"context"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/semaphore"

	"swarm/internal/thread"
	"swarm/protocol"
)

// maxQueueCalls is how many of a run's jobs may talk to the queue at once.
// Ten thousand together would crowd out the beats.
const maxQueueCalls = 32

// watch runs until the job ends. It makes sure that, whenever no worker has the job, the queue has its order.
func (j *job) watch() {
	defer j.stop()
	var orderChecked time.Time
	for j.wanted.Err() == nil {
		if err := j.check(&orderChecked); err != nil && j.wanted.Err() == nil {
			j.giveUp(err)
		}
		select {
		case <-j.done:
			return
		case <-j.wanted.Done():
		case <-j.wake:
			orderChecked = time.Time{}
		case <-time.After(beatEvery):
		}
	}
	j.cancel()
}

// check does what the job's state calls for. orderChecked is when it last
// looked for the job's order, or zero if it must look now.
func (j *job) check(orderChecked *time.Time) error {
	r := j.runner
	if r.conn.open.Err() != nil {
		return context.Cause(r.conn.open)
	}
	var quiet time.Duration
	j.mu.Lock()
	was, holder, spec := j.state, j.holder, j.spec
	switch was {
	case unqueued:
		j.moveTo(queued, nil) // before the offer, so that a lease that ends meanwhile brings another
	case leased:
		quiet = r.roster.quiet(holder.beat)
	}
	j.mu.Unlock()

	switch {
	case was.ended(), was == leased && quiet < beatEvery+time.Second && !orderChecked.IsZero():
		return nil
	case was == leased:
		if err := j.collectParked(j.wanted, holder.id); err != nil || j.currentState().ended() {
			return err
		}
		j.releaseHoldsIfSilent()
	default:
		if err := r.roster.noneCan(j.needs()); err != nil {
			return err
		}
	}

	if was != unqueued {
		if time.Since(*orderChecked) < ackWait {
			return nil
		}
		*orderChecked = time.Now()
		// A worker parks its entries before it removes the order, so the order is looked for first.
		if found, err := j.hasOrder(); found || err != nil {
			return err
		}
		if err := j.collectParked(j.wanted, unclaimed); err != nil || j.currentState().ended() {
			return err
		}
	}
	*orderChecked = time.Now()
	if spec == nil || was == leased && quiet < silenceLimit {
		return nil
	}
	return j.offer(*spec)
}

// collectParked applies the last call of a worker that could not reach the run, if there is one.
func (j *job) collectParked(ctx context.Context, leaseID string) error {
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
	if err := j.intake.Acquire(ctx, 1); err != nil {
		return err
	}
	defer j.intake.Release(1)
	if leaseID != unclaimed || j.admit(c, true) == accepted {
		j.applyEntries(c)
	}
	return nil
}

// cancel tells the holder to stop, and waits for its work for as long as it beats.
func (j *job) cancel() {
	r := j.runner
	for r.life.Err() == nil {
		j.mu.Lock()
		holder := j.holder
		beating := j.state == leased && time.Since(holder.beat) < silenceLimit
		j.mu.Unlock()
		if holder != nil && !beating && r.conn.online() {
			ctx, cancel := context.WithTimeout(r.life, silenceLimit)
			_ = j.collectParked(ctx, holder.id) // failing that, the last checkpoint stands
			cancel()
		}
		if !beating {
			break
		}
		_ = r.conn.nc.Publish(leasePrefix+holder.id, nil) // the reply to its next beat would tell it too
		select {
		case <-j.done:
		case <-j.wake:
		case <-time.After(time.Second):
		}
	}
	j.giveUp(nil)
}

// listing caches which of a run's orders are in the queue, to spare the server a question from each waiting job.
type listing struct {
	lock     *semaphore.Weighted
	at       time.Time
	subjects map[string]uint64
}

// wasListed reports whether an order was in the queue a moment ago.
func (r *Runner) wasListed(ctx context.Context, q queue, subject string) (_ bool, err error) {
	l := &r.listing
	if err := l.lock.Acquire(ctx, 1); err != nil {
		return false, err
	}
	defer l.lock.Release(1)
	if time.Since(l.at) > beatEvery {
		err = r.conn.retry(ctx, func(ctx *exchangeContext) error {
			info, err := q.Info(ctx, jetstream.WithSubjectFilter(orderPrefix+r.store.run+".*"))
			if err == nil {
				l.at, l.subjects = time.Now(), info.State.Subjects
			}
			return err
		})
	}
	return l.subjects[subject] > 0, err
}

// hasOrder reports whether the queue has the job's order, handed out or not. A yes may be a few seconds old.
func (j *job) hasOrder() (bool, error) {
	r := j.runner
	q, err := r.shipper.ship(j.wanted)
	if err != nil {
		return false, err
	}
	if listed, err := r.wasListed(j.wanted, q, j.subject()); listed || err != nil {
		return listed, err
	}
	err = j.callQueue(func(ctx *exchangeContext) error {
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
	return j.callQueue(func(ctx *exchangeContext) error {
		_, err := r.conn.js.Publish(ctx, j.subject(), data, jetstream.WithRetryAttempts(0))
		return err
	})
}

func (j *job) callQueue(exchange func(*exchangeContext) error) error {
	if err := j.runner.queueSlots.Acquire(j.wanted, 1); err != nil {
		return err
	}
	defer j.runner.queueSlots.Release(1)
	return j.runner.conn.retry(j.wanted, exchange)
}
