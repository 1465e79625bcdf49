package cluster

import (
	"errors"
	"fmt"
	"slices"

	"swarm/internal/budget"
	"swarm/internal/policy"
	"swarm/internal/thread"
	"swarm/protocol/event"
	"swarm/worktree"
)

// relayed reports whether a worker may put such an event in the log. These
// tell what a thread did. The others decide what a run or a resume does.
func relayed(b event.Body) bool {
	switch b.(type) {
	case *event.TurnStarted, *event.Text, *event.Thinking, *event.ToolStarted, *event.ToolFinished, *event.Compacted,
		*event.TurnFinished, *event.Error, *event.AgentStep, *event.CommandFinished, *event.Refused, *event.Decision, *event.Notice:
		return true
	}
	return false
}

// applyEntries applies those of a call's entries that are new. The caller holds intake.
func (j *job) applyEntries(c call) verdict {
	l := j.noteBeat(c.Lease)
	if l == nil {
		return gone
	}
	known := l.applied - c.First
	if known < 0 { // the log lost its end, as in a power cut, so a new lease must go on from what it holds
		j.mu.Lock()
		defer j.mu.Unlock()
		j.requeue()
		return gone
	}
	steps := len(j.steps)
	for _, e := range c.Entries[min(known, len(c.Entries)):] {
		commit, err := j.receive(l, e.Commit)
		j.apply(l, e, commit, err)
		if j.currentState() != leased {
			break
		}
	}
	if len(j.steps) > steps { // a step was paid for, and must not be lost
		_ = j.host.Events.Sync() // a broken log stops the budget, and the run reports it
	}
	return accepted
}

// receive checks a worker's commit, and puts one of the user's own with the same
// tree on the job's branch. So the author, the signature, the message and the
// parent are all as they would be for a local thread.
func (j *job) receive(l *lease, theirs string) (ours string, err error) {
	r := j.runner
	switch {
	case theirs == "" || j.Branch == "" && j.thread != "": // a verify run's commit needs no branch
		return "", nil
	case theirs == l.theirs:
		return l.ours, nil
	}
	if err := r.gitSlots.Acquire(r.life, 1); err != nil {
		return "", err
	}
	defer r.gitSlots.Release(1)

	var unsigned error
	if ours = j.Base; theirs != j.Base {
		if err := r.store.getBundle(r.life, workObject(l.id, theirs), r.Repo, theirs, j.Base); err != nil {
			return "", err
		}
		if err := r.refuseFilters(r.life, theirs); err != nil {
			return "", err
		}
		if ours, unsigned = r.Repo.Objects.Commit(r.life, theirs, []string{j.Base}, j.Message); unsigned != nil {
			ours = theirs
		}
	}
	j.mu.Lock()
	untouched := ours == j.Base && j.partial == ""
	j.mu.Unlock()
	if !untouched && j.Branch != "" {
		if err := r.Repo.Refs.SetBranch(r.life, j.Branch, ours); err != nil {
			return "", err
		}
	}
	l.theirs, l.ours = theirs, ours
	return ours, unsigned
}

// apply takes one entry, with what receive returned for its commit. The caller holds intake.
func (j *job) apply(l *lease, e entry, commit string, failure error) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if commit != "" && (commit != j.Base || j.partial != "") {
		j.partial = commit
	}
	switch {
	case errors.Is(failure, worktree.ErrBadBundle):
		j.excludeHolder(l, "it sent a "+failure.Error())
	case isMissing(failure): // the server has lost it
		j.loseLease()
	case failure != nil:
		j.end(finished, thread.Outcome{Status: event.ThreadFailed}, fmt.Errorf("taking in the work of %s: %w", j.title(), failure))
	case e.Outcome != nil:
		j.applyOutcome(l, e)
	default:
		j.applyProgress(l, e, commit)
	}
}

// applyProgress takes an event, or the end of a request. The caller holds intake and mu.
func (j *job) applyProgress(l *lease, e entry, commit string) {
	l.applied++
	if body := j.checkEvent(e.Event, commit); body != nil {
		j.host.Events.Emit(body)
		if d, ok := body.(*event.Decision); ok && (j.runner.Settings.Auto || j.Agent != thread.Builtin) {
			if err := policy.Audit(j.runner.AuditLog, j.thread, *d); err != nil {
				j.end(finished, thread.Outcome{Status: event.ThreadFailed}, err)
				return
			}
		}
		if j.thread != "" {
			return // a resume counts a thread's events, so no state need be logged
		}
	}
	if e.Stop != "" {
		j.host.Meter.Stop(e.Stop)
	}
	if req := j.requests[e.Closes]; req != nil {
		j.closeRequest(e.Closes, plausible(e.Used, req.worst))
	} else if e.Closes == 0 {
		budget.LogOnly(j.host.Events).Settle(plausible(e.Used, event.Usage{}))
	}
	j.logState()
}

// checkEvent returns the event that a worker's line may become, or nil. The caller holds mu.
func (j *job) checkEvent(line, commit string) event.Body {
	e, err := j.runner.decoder.Decode([]byte(line))
	if err != nil || !relayed(e.Body) {
		return nil
	}
	switch b := e.Body.(type) {
	case *event.AgentStep:
		b.Commit = commit
		j.steps = append(j.steps, event.Event{Body: b})
	case *event.Decision: // a resume gives the grants that the log holds, so a worker must not invent one
		b.ForRun = b.ForRun && j.runner.Grants.List().Has(policy.Grant(b.Grant))
	}
	return e.Body
}

// applyOutcome takes a lease's last entry. The caller holds intake and mu.
func (j *job) applyOutcome(l *lease, e entry) {
	for id := range j.requests {
		j.closeRequest(id, event.Usage{}) // the worker has settled every call that it made
	}
	out := *e.Outcome
	possible := []event.ThreadStatus{
		event.ThreadDone, event.ThreadFailed, event.ThreadTimeout, event.ThreadBlocked, event.ThreadBudget, event.ThreadCancelled,
	}
	switch {
	case e.Fault != "":
		j.excludeHolder(l, e.Fault)
	case !slices.Contains(possible, out.Status) || out.Status == event.ThreadBlocked && out.BlockedOn == nil:
		j.excludeHolder(l, fmt.Sprintf("it sent an outcome that cannot be: %.40q", out.Status))
	case out.Status == event.ThreadCancelled && j.wanted.Err() == nil: // by a worker that is stopping
		j.loseLease()
	default:
		j.end(finished, out, nil)
	}
}

// excludeHolder leaves this job, and those like it, to other workers. The caller holds intake and mu.
func (j *job) excludeHolder(l *lease, reason string) {
	if j.runner.roster.exclude(l.worker, j.needs(), reason) {
		j.runner.notice("worker %s cannot run %s, and gets no more like it: %s", l.worker.Name, j.title(), reason)
	}
	j.requeue()
}
