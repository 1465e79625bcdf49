package cluster

import (
	"context"
	"slices"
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
	l := j.noteBeat(c.Lease)
	switch {
	case c.Claim:
		return j.claim(ctx, c)
	case l == nil:
		return reply{Verdict: gone}
	case c.Reserve != nil || c.Ask != nil:
		return j.await(ctx, l, c)
	case len(c.Entries) == 0:
		return reply{Verdict: accepted}
	case j.intake.Acquire(ctx, 1) != nil:
		return reply{Verdict: again}
	}
	defer j.intake.Release(1)
	return reply{Verdict: j.applyEntries(c)}
}

// noteBeat returns the lease with that ID if it holds the job, and records that its worker is alive.
func (j *job) noteBeat(leaseID string) *lease {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.state != leased || j.holder.id != leaseID {
		return nil
	}
	j.holder.beat = time.Now()
	return j.holder
}

// claim gives the job to a worker, with the steps and the commit that earlier holders left.
func (j *job) claim(ctx context.Context, c call) reply {
	if j.intake.Acquire(ctx, 1) != nil {
		return reply{Verdict: again}
	}
	answer := reply{Verdict: j.admit(c, false), Terms: j.runner.terms()}
	j.mu.Lock()
	if answer.Verdict == accepted && !j.isCommand() && j.spec != nil {
		answer.Steps, answer.Partial = stepsIn(slices.Concat(j.spec.Earlier, j.steps)), j.partial
	}
	j.mu.Unlock()
	j.intake.Release(1)

	if commits := answer.checkpoints(); commits != nil && j.Base != "" {
		if _, err := j.runner.shipper.ship(j.wanted, append([]string{j.Base}, commits...)...); err != nil {
			j.giveUp(err)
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

// admit decides whether c's worker becomes the holder. A worker that has parked its
// outcome need not wait for the present holder to fall silent. The caller holds intake.
func (j *job) admit(c call, parked bool) verdict {
	j.mu.Lock()
	defer j.mu.Unlock()
	r, last := j.runner, j.holder
	switch {
	case j.state.ended():
		return gone
	case j.state == leased && last.id == c.Lease:
		return accepted
	case j.revoked[c.Lease], j.wanted.Err() != nil, r.roster.excluded(c.Worker, j.needs()),
		j.spec == nil && !j.isCommand(), // an agent needs its earlier steps, which come with the plan's request
		j.state == leased && !parked && r.roster.quiet(last.beat) < silenceLimit:
		return later
	case j.state == leased:
		j.loseLease()
		if j.state.ended() {
			return gone
		}
		r.notice("worker %s has stopped answering: %s takes over %s", last.worker.Name, c.Worker.Name, j.title())
	}
	if err := j.start(c.Worker.Name); err != nil && !parked {
		j.end(finished, thread.Outcome{Status: event.ThreadBudget, Error: err.Error()}, nil)
		return gone
	}
	j.moveTo(leased, &lease{id: c.Lease, worker: c.Worker, beat: time.Now()})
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
