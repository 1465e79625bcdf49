package cluster

import (
	"context"
	"time"

	"github.com/nats-io/nats.go"

	"swarm/internal/thread"
	"swarm/protocol/event"
)

func (c call) valid() bool {
	return isName(c.Lease) && isName(c.Worker.ID) && len(c.Worker.Name) <= 256
}

// serve answers one call. If that goes wrong on the way, the worker calls again.
func (r *Runner) serve(m *nats.Msg) {
	var c call
	if r.store.decode(r.life, m.Data, &c) != nil || !c.valid() {
		return
	}
	r.roster.saw(c.Worker.ID)
	r.mu.Lock()
	j := r.jobs[c.Job]
	r.mu.Unlock()

	answer := reply{Verdict: gone}
	if j != nil {
		ctx, cancel := context.WithTimeout(r.life, longPoll)
		defer cancel()
		answer = j.answer(ctx, c)
		answer.Cancel = j.wanted.Err() != nil
	}
	if data, err := r.store.encode(r.life, answer); err == nil {
		_ = m.Respond(data)
	}
}

func (j *job) answer(ctx context.Context, c call) reply {
	l := j.hear(c.Lease)
	switch {
	case c.Claim:
		return j.claim(ctx, c)
	case l == nil:
		return reply{Verdict: gone}
	case c.Reserve != nil || c.Ask != nil:
		return j.await(ctx, l, c)
	case len(c.Entries) == 0:
		return reply{Verdict: accepted}
	case j.turn.take(ctx) != nil:
		return reply{Verdict: again}
	}
	defer j.turn.release()
	return reply{Verdict: j.takeIn(c)}
}

// hear notes a sign of life, and returns the lease if it holds the job.
func (j *job) hear(leaseID string) *lease {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.holder == nil || j.holder.id != leaseID {
		return nil
	}
	j.holder.beat = time.Now()
	return j.holder
}

// claim gives the job to a worker, with all that others have done of it.
func (j *job) claim(ctx context.Context, c call) reply {
	if j.turn.take(ctx) != nil {
		return reply{Verdict: again}
	}
	answer := reply{Verdict: j.admit(c, false), Terms: j.runner.terms()}
	j.mu.Lock()
	if answer.Verdict == accepted && j.Agent != "" && j.spec != nil {
		answer.Steps, answer.Partial = append(stepsIn(j.spec.Earlier), j.steps...), j.commit()
	}
	j.mu.Unlock()
	j.turn.release()

	if commits := answer.checkpoints(); commits != nil && j.Base != "" {
		if _, err := j.runner.shipper.ship(j.wanted, append([]string{j.Base}, commits...)...); err != nil {
			if j.wanted.Err() != nil {
				j.giveUp(thread.Outcome{Status: event.ThreadCancelled, Error: "cancelled"}, nil)
			}
			j.giveUp(thread.Outcome{Status: event.ThreadFailed}, err)
			return reply{Verdict: gone}
		}
	}
	return answer
}

func stepsIn(events []event.Event) (steps []*event.AgentStep) {
	for _, e := range events {
		if step, ok := e.Body.(*event.AgentStep); ok {
			steps = append(steps, step)
		}
	}
	return steps
}

// admit decides whether the caller becomes the holder. One that has finished
// the job already need not wait for the last to fall silent. The caller holds turn.
func (j *job) admit(c call, finished bool) verdict {
	j.mu.Lock()
	defer j.mu.Unlock()
	last := j.holder
	switch {
	case j.ended():
		return gone
	case last != nil && last.id == c.Lease:
		return accepted
	case j.revoked[c.Lease], j.wanted.Err() != nil, j.runner.roster.barred(c.Worker, j.skill()),
		j.spec == nil && j.Agent != "", // only the plan's request says how to go on
		last != nil && !finished && j.quiet() < silence:
		return later
	}
	if last != nil {
		j.revoke()
		if j.losses++; j.losses >= maxLeases {
			j.finish(tooManyLosses(), nil)
			return gone
		}
		j.runner.notice("worker %s has stopped answering: %s takes over %s", last.worker.Name, c.Worker.Name, j.title())
	}
	if err := j.start(c.Worker.Name); err != nil && !finished {
		j.finish(thread.Outcome{Status: event.ThreadBudget, Error: err.Error()}, nil)
		return gone
	}
	j.holder = &lease{id: c.Lease, worker: c.Worker, beat: time.Now(), requests: map[int]*request{}}
	j.logState()
	return accepted
}

// start tells the run, once, that the job is no longer waiting. The caller holds mu.
func (j *job) start(worker string) error {
	if j.started || j.host.Start == nil {
		return nil
	}
	j.started = true
	return j.host.Start(worker)
}
