package cluster

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"golang.org/x/sync/semaphore"

	"swarm/internal/budget"
	"swarm/internal/policy"
	"swarm/internal/thread"
	"swarm/protocol"
	"swarm/protocol/event"
)

var (
	errAway  = errors.New("the run is not listening")
	errAgain = errors.New("the run has no answer yet")
	errLater = errors.New("the run wants it done by another worker")
	errGone  = errors.New("the run has ended it, or given it to another worker")
)

// link is a job's connection from its worker to its run. It is the job's event.Sink, budget.Meter and policy.Asker.
type link struct {
	worker     *Worker
	space      *workspace
	job, lease string
	base       string // the job's base commit, which needs no bundle

	// life ends when nothing more is to be sent to the run. running ends
	// before that, when the job is to stop and report what it has.
	life    context.Context
	abandon context.CancelCauseFunc
	running context.Context
	stopJob context.CancelFunc

	claimed  atomic.Bool
	requests atomic.Int64
	pending  chan struct{} // signals that there are entries to send

	mu    sync.Mutex
	added []entry // since the last pack

	// sending is held while entries are on their way, and guards the rest.
	sending  *semaphore.Weighted
	unpacked []entry // those whose commits may not be in the store yet
	unsent   []entry // those that are packed, and that the run has not confirmed
	first    int     // the number of unsent[0]
	uploaded string  // the last commit put in the store
	broken   error   // why work cannot be sent; from then on only spend is reported
}

func newLink(w *Worker, space *workspace, job string) *link {
	l := &link{worker: w, space: space, job: job, lease: newID(), pending: make(chan struct{}, 1), sending: semaphore.NewWeighted(1)}
	l.life, l.abandon = context.WithCancelCause(context.Background())
	l.running, l.stopJob = context.WithCancel(l.life)
	return l
}

func (l *link) withSender(c call) call {
	c.Job, c.Lease, c.Worker = l.job, l.lease, l.worker.self
	return c
}

// call makes one try at a call, and acts on what any reply may say.
func (l *link) call(ctx context.Context, c call) (answer reply, err error) {
	conn, store := l.worker.conn, l.space.store
	data, err := store.encode(ctx, l.withSender(c))
	if err != nil {
		return answer, err
	}
	var m *nats.Msg
	err = conn.try(ctx, func(w *exchangeContext) (err error) {
		ctx, cancel := context.WithTimeout(w.Context, longPoll+time.Second)
		defer cancel()
		m, err = conn.nc.RequestWithContext(ctx, runPrefix+store.run, data)
		return err
	})
	if errors.Is(err, nats.ErrNoResponders) {
		return answer, errAway
	} else if err != nil {
		return answer, err
	}
	if err := store.decode(ctx, m.Data, &answer); err != nil {
		return answer, err
	}
	if answer.Cancel {
		l.stopJob()
	}
	switch answer.Verdict {
	case accepted:
		l.claimed.Store(true) // the run accepts nothing before a claim
		return answer, nil
	case again:
		return answer, errAgain
	case later:
		l.abandon(errLater)
	default:
		l.abandon(errGone)
	}
	return answer, context.Cause(l.life)
}

// report adds an entry, to be sent soon.
func (l *link) report(e entry) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.added = append(l.added, e)
	if e.Outcome == nil { // assignment.finish sends that, and must see the reply
		signal(l.pending)
	}
}

func (l *link) keepReporting() {
	for {
		select {
		case <-l.life.Done():
			return
		case <-l.pending:
			_ = l.flush(l.life) // the entries stay, and each beat tries again
		}
	}
}

// flush makes one try at getting the entries so far to the run.
func (l *link) flush(ctx context.Context) error {
	if err := l.sending.Acquire(ctx, 1); err != nil {
		return err
	}
	defer l.sending.Release(1)
	c, err := l.pack(ctx)
	if err != nil || len(c.Entries) == 0 {
		return err
	}
	if !l.claimed.Load() {
		if _, err := l.call(ctx, call{Claim: true}); err != nil {
			return err
		}
	}
	if _, err := l.call(ctx, c); err != nil {
		return err
	}
	l.first, l.unsent = l.first+len(l.unsent), nil
	return nil
}

// pack returns the unconfirmed entries as a call, once their commits are in the store. The caller holds sending.
func (l *link) pack(ctx context.Context) (call, error) {
	l.mu.Lock()
	l.unpacked, l.added = append(l.unpacked, l.added...), nil
	l.mu.Unlock()
	for ; len(l.unpacked) > 0; l.unpacked = l.unpacked[1:] {
		e := l.unpacked[0]
		if l.broken == nil && !slices.Contains([]string{"", l.base, l.uploaded}, e.Commit) {
			// The job made this commit, so the workspace has its repository by now.
			err := l.space.store.putBundle(ctx, workObject(l.lease, e.Commit), l.space.repo, e.Commit, l.base)
			if err != nil && ctx.Err() != nil {
				return call{}, err
			} else if err != nil {
				l.broken = fmt.Errorf("sending a thread's work: %w", err)
				l.stopJob()
			}
			l.uploaded = e.Commit
		}
		if l.broken != nil && e.Outcome != nil {
			e = entry{Outcome: &thread.Outcome{}, Fault: l.broken.Error()}
		}
		if l.broken == nil || e.Event == "" {
			l.unsent = append(l.unsent, e)
		}
	}
	return call{First: l.first, Entries: l.unsent}, nil
}

// park leaves the unsent entries in the store, where the run looks when it is back.
func (l *link) park() error {
	if err := l.sending.Acquire(l.life, 1); err != nil {
		return err
	}
	defer l.sending.Release(1)
	c, err := l.pack(l.life)
	if err != nil || len(c.Entries) == 0 {
		return err
	}
	data, err := protocol.Marshal(l.withSender(c))
	if err != nil {
		return err
	}
	name := parkedObject(l.job, unclaimed)
	if l.claimed.Load() {
		name = parkedObject(l.job, l.lease)
	}
	return l.space.store.put(l.life, name, "", bytes.NewReader(data))
}

// Emit implements event.Sink.
func (l *link) Emit(b event.Body) {
	var e entry
	switch body := b.(type) {
	case *event.Usage:
		l.report(entry{Used: *body})
		return
	case *event.Error:
		b = &event.Error{Message: l.worker.redactor.String(body.Message)}
	case *event.AgentStep:
		e.Commit = body.Commit
	}
	line, _ := event.Event{Body: b}.Line() // every event can be encoded
	e.Event = string(line)
	l.report(e)
}

// Sync implements event.Sink. If the run is away the job goes on, as far as it can without new model calls.
func (l *link) Sync() error {
	_ = l.flush(l.running)
	return nil
}

// request waits for the run's answer to a Reserve or an Ask. It sends the earlier
// entries first, so that a worker that takes over never pays for their steps again.
func (l *link) request(ctx context.Context, c call) (reply, error) {
	for heard := time.Now(); ; {
		err := l.flush(ctx)
		var answer reply
		if err == nil {
			if answer, err = l.call(ctx, c); err == nil {
				return answer, answer.refusal()
			}
		}
		if errors.Is(err, errAgain) || !l.worker.conn.online() {
			heard = time.Now()
		} else if time.Since(heard) > awayLimit {
			l.stopJob()
		}
		if sleep(ctx, retryDelay) != nil || l.running.Err() != nil {
			return reply{}, cmp.Or(ctx.Err(), context.Canceled)
		}
	}
}

// Reserve implements budget.Meter.
func (l *link) Reserve(ctx context.Context, worst budget.Estimate) (budget.Hold, error) {
	id := int(l.requests.Add(1))
	hold := budget.Hold(func(used event.Usage) { l.report(entry{Closes: id, Used: used}) })
	if _, err := l.request(ctx, call{ID: id, Reserve: &worst}); err != nil {
		hold.Settle(event.Usage{})
		return nil, err
	}
	return hold, nil
}

// Stop implements budget.Meter.
func (l *link) Stop(reason string) { l.report(entry{Stop: l.worker.redactor.String(reason)}) }

// Ask implements policy.Asker. The run's user is not asked for what the worker would not give.
func (l *link) Ask(ctx context.Context, ask policy.Ask) (policy.Answer, error) {
	w := l.worker
	if !w.Grants.With(namedAgents(w.Settings)...).Has(ask.Grant) {
		notice := w.withheldNotice(ask.Grant)
		l.Emit(notice)
		return policy.Deny, errors.New(notice.Text)
	}
	id := int(l.requests.Add(1))
	defer l.report(entry{Closes: id})
	answer, err := l.request(ctx, call{ID: id, Ask: &ask})
	return answer.Answer, err
}
