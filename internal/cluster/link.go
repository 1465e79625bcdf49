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

	"swarm/internal/budget"
	"swarm/internal/policy"
	"swarm/internal/thread"
	"swarm/protocol"
	"swarm/protocol/event"
	"swarm/worktree"
)

var (
	errAway  = errors.New("the run is not listening")
	errAgain = errors.New("the run has no answer yet")
	errLater = errors.New("the run wants it done by another worker")
	errGone  = errors.New("the run has ended it, or given it to another worker")
)

// link is the run as a job on a worker sees it: an event.Sink, a budget.Meter and a policy.Asker.
type link struct {
	worker     *Worker
	space      *workspace
	job, lease string

	// life ends when nothing more is to be said to the run. running ends
	// before that, when the job is to stop and report what it has.
	life    context.Context
	dismiss context.CancelCauseFunc
	running context.Context
	halt    context.CancelFunc

	claimed  atomic.Bool
	requests atomic.Int64
	news     chan struct{}

	// sending is held while entries are on their way.
	sending  turn
	uploaded string

	mu    sync.Mutex
	repo  *worktree.Repo
	base  string
	first int // the number of unsent[0]
	// unsent are the entries that the run has not confirmed.
	unsent []entry
	// broken is why work cannot be sent. From then on only what was spent counts.
	broken error
}

func newLink(w *Worker, space *workspace, job string) *link {
	l := &link{worker: w, space: space, job: job, lease: newID(), news: make(chan struct{}, 1), sending: newTurn()}
	l.life, l.dismiss = context.WithCancelCause(context.Background())
	l.running, l.halt = context.WithCancel(l.life)
	return l
}

// carry says where the job's commits are made.
func (l *link) carry(repo *worktree.Repo, base string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.repo, l.base = repo, base
}

func (l *link) signed(c call) call {
	c.Job, c.Lease, c.Worker = l.job, l.lease, l.worker.self
	return c
}

// call makes one try at a call, and acts on what any reply may say.
func (l *link) call(ctx context.Context, c call) (answer reply, err error) {
	conn, store := l.worker.conn, l.space.store
	data, err := store.encode(ctx, l.signed(c))
	if err != nil {
		return answer, err
	}
	var m *nats.Msg
	err = conn.try(ctx, func(w *watched) (err error) {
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
		l.halt()
	}
	switch answer.Verdict {
	case accepted:
		return answer, nil
	case again:
		return answer, errAgain
	case later:
		l.dismiss(errLater)
	default:
		l.dismiss(errGone)
	}
	return answer, context.Cause(l.life)
}

func (l *link) claim(ctx context.Context) (reply, error) {
	granted, err := l.call(ctx, call{Claim: true})
	if err == nil {
		l.claimed.Store(true)
	}
	return granted, err
}

func (l *link) beat() (err error) {
	if l.claimed.Load() {
		_, err = l.call(l.life, call{})
	} else {
		_, err = l.claim(l.life)
	}
	return err
}

func (l *link) add(e entry) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.addLocked(e)
}

func (l *link) addLocked(e entry) {
	if l.broken != nil {
		if e.Outcome != nil {
			e = entry{Outcome: &thread.Outcome{}, Fault: l.broken.Error()}
		} else if e.Event != "" {
			return
		}
	}
	l.unsent = append(l.unsent, e)
}

// report adds an entry, to be sent soon.
func (l *link) report(e entry) {
	l.add(e)
	signal(l.news)
}

func (l *link) keepReporting() {
	for {
		select {
		case <-l.life.Done():
			return
		case <-l.news:
			_ = l.flush(l.life) // the entries stay, and each beat tries again
		}
	}
}

// flush makes one try at getting the entries so far to the run.
func (l *link) flush(ctx context.Context) error {
	if err := l.sending.take(ctx); err != nil {
		return err
	}
	defer l.sending.release()
	c, err := l.pack(ctx)
	if err != nil || len(c.Entries) == 0 {
		return err
	}
	if !l.claimed.Load() {
		if _, err := l.claim(ctx); err != nil {
			return err
		}
	}
	if _, err := l.call(ctx, c); err != nil {
		return err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.first, l.unsent = l.first+len(c.Entries), slices.Delete(l.unsent, 0, len(c.Entries))
	return nil
}

// pack returns the unsent entries as a call, once their commits are in the store. The caller holds sending.
func (l *link) pack(ctx context.Context) (call, error) {
	l.mu.Lock()
	c, repo, base := call{First: l.first, Entries: slices.Clone(l.unsent)}, l.repo, l.base
	l.mu.Unlock()
	for i, e := range c.Entries {
		if e.Commit == "" || e.Commit == base || e.stored {
			continue
		}
		var err error
		if e.Commit != l.uploaded {
			err = l.space.store.putBundle(ctx, workObject(l.lease, e.Commit), repo, e.Commit, base)
		}
		if err != nil && ctx.Err() != nil {
			return call{}, err
		} else if err != nil {
			l.breakAt(i, fmt.Errorf("sending a thread's work: %w", err))
			return l.pack(ctx)
		}
		l.mu.Lock()
		l.uploaded, l.unsent[i].stored = e.Commit, true
		l.mu.Unlock()
	}
	return c, nil
}

// breakAt stops the job, and takes back what it did from the i'th unsent entry on.
func (l *link) breakAt(i int, err error) {
	l.halt()
	l.mu.Lock()
	defer l.mu.Unlock()
	rest := slices.Clone(l.unsent[i:])
	l.unsent, l.broken = l.unsent[:i], err
	for _, e := range rest {
		l.addLocked(e)
	}
}

// park leaves the unsent entries in the store, where the run looks when it is back.
func (l *link) park() error {
	if err := l.sending.take(l.life); err != nil {
		return err
	}
	defer l.sending.release()
	c, err := l.pack(l.life)
	if err != nil || len(c.Entries) == 0 {
		return err
	}
	data, err := protocol.Marshal(l.signed(c))
	if err != nil {
		return err
	}
	name := parkedObject(l.job, "")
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

// consult waits for the run's answer to a Reserve or an Ask. All that came
// before is with the run first, so no step is paid for that a takeover would not get.
func (l *link) consult(ctx context.Context, c call) (reply, error) {
	for heard := time.Now(); ; {
		err := l.flush(ctx)
		var answer reply
		if err == nil {
			if answer, err = l.call(ctx, c); err == nil {
				return answer, nil
			}
		}
		if errors.Is(err, errAgain) || !l.worker.conn.online() {
			heard = time.Now()
		} else if time.Since(heard) > patience {
			l.halt()
		}
		if sleep(ctx, pause) != nil || l.running.Err() != nil {
			return reply{}, cmp.Or(ctx.Err(), context.Canceled)
		}
	}
}

// remoteHold is a model call that the run's budget has admitted.
type remoteHold struct {
	link *link
	id   int
}

// Settle implements budget.Hold.
func (h remoteHold) Settle(used event.Usage) { h.link.report(entry{Closes: h.id, Used: used}) }

// Reserve implements budget.Meter.
func (l *link) Reserve(ctx context.Context, worst budget.Estimate) (budget.Hold, error) {
	hold := remoteHold{l, int(l.requests.Add(1))}
	answer, err := l.consult(ctx, call{ID: hold.id, Reserve: &worst})
	if err == nil {
		if err = answer.refusal(); err == nil {
			return hold, nil
		}
	}
	hold.Settle(event.Usage{})
	return nil, err
}

// Stop implements budget.Meter.
func (l *link) Stop(reason string) { l.report(entry{Stop: l.worker.redactor.String(reason)}) }

// Ask implements policy.Asker. The run's user is not asked for what the worker would not give.
func (l *link) Ask(ctx context.Context, ask policy.Ask) (policy.Answer, error) {
	w := l.worker
	if !w.Grants.With(namedAgents(w.Settings)...).Has(ask.Grant) {
		notice := w.withholds(ask.Grant)
		l.Emit(notice)
		return policy.Deny, errors.New(notice.Text)
	}
	id := int(l.requests.Add(1))
	defer l.report(entry{Closes: id})
	answer, err := l.consult(ctx, call{ID: id, Ask: &ask})
	return answer.Answer, cmp.Or(err, answer.refusal())
}
