package cluster

import (
	"errors"
	"fmt"
	"slices"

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

// takeIn applies those of a call's entries that are new. The caller holds turn.
func (j *job) takeIn(c call) verdict {
	l := j.hear(c.Lease)
	if l == nil {
		return gone
	}
	j.mu.Lock()
	known, steps := l.heard-c.First, len(j.steps)
	if known < 0 { // a power cut took the end of the log: go on from what it holds
		j.requeue()
	}
	j.mu.Unlock()
	if known < 0 {
		return gone
	}

	for _, e := range c.Entries[min(known, len(c.Entries)):] {
		commit, err := j.receive(l, e.Commit)
		if !j.apply(l, e, commit, err) {
			break
		}
	}
	j.mu.Lock()
	paidFor := len(j.steps) > steps
	j.mu.Unlock()
	if paidFor {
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
	case theirs == "" || j.Branch == "":
		return "", nil
	case theirs == l.theirs:
		return l.ours, nil
	}
	if err := r.gitSlots.take(r.life); err != nil {
		return "", err
	}
	defer r.gitSlots.release()

	var unsigned error
	if ours = j.Base; theirs != j.Base {
		if err := r.store.getBundle(r.life, workObject(l.id, theirs), r.Repo, theirs, j.Base); err != nil {
			return "", err
		}
		if ours, unsigned = r.Repo.Objects.Commit(r.life, theirs, []string{j.Base}, j.Message); unsigned != nil {
			ours = theirs
		}
	}
	j.mu.Lock()
	untouched := ours == j.Base && j.commit() == ""
	j.mu.Unlock()
	if !untouched {
		if err := r.Repo.Refs.SetBranch(r.life, j.Branch, ours); err != nil {
			return "", err
		}
	}
	l.theirs, l.ours = theirs, ours
	return ours, unsigned
}

// apply takes one entry, given what became of its commit. It reports whether the lease goes on.
func (j *job) apply(l *lease, e entry, commit string, failure error) bool {
	j.mu.Lock()
	defer j.mu.Unlock()
	if commit != "" && (commit != j.Base || j.commit() != "") {
		j.partial = commit
	}
	switch {
	case errors.Is(failure, worktree.ErrBadBundle):
		j.fault(l, "it sent a "+failure.Error())
		return false
	case isMissing(failure): // the server has lost it
		j.losses++
		j.requeue()
		return false
	case failure != nil:
		j.finish(thread.Outcome{Status: event.ThreadFailed}, fmt.Errorf("taking in the work of %s: %w", j.title(), failure))
		return false
	case e.Outcome != nil:
		j.conclude(l, e)
		return false
	}

	l.heard++
	if body := j.vet(e.Event, commit); body != nil {
		j.host.Events.Emit(body)
		if d, ok := body.(*event.Decision); ok && (j.runner.Settings.Auto || j.Agent != thread.Builtin) {
			if err := policy.Audit(j.runner.AuditLog, j.thread, *d); err != nil {
				j.finish(thread.Outcome{Status: event.ThreadFailed}, err)
				return false
			}
		}
		if j.thread != "" {
			return true // a resume counts the thread's events
		}
	}
	if e.Stop != "" {
		j.host.Meter.Stop(e.Stop)
	}
	if req := l.requests[e.Closes]; req != nil {
		delete(l.requests, e.Closes)
		j.settle(req, plausible(e.Used, req.worst))
	} else if e.Closes == 0 {
		unreserved{j.host.Events}.Settle(plausible(e.Used, event.Usage{}))
	}
	j.logState()
	return true
}

// vet returns the event that a worker's line may become, or nil. The caller holds mu.
func (j *job) vet(line, commit string) event.Body {
	e, err := j.runner.decoder.Decode([]byte(line))
	if err != nil || !relayed(e.Body) {
		return nil
	}
	switch b := e.Body.(type) {
	case *event.AgentStep:
		b.Commit = commit
		j.steps = append(j.steps, b)
	case *event.Decision: // a resume would give this grant
		b.ForRun = b.ForRun && j.runner.Grants.List().Has(policy.Grant(b.Grant))
	}
	return e.Body
}

// conclude takes a lease's last entry. The caller holds turn and mu.
func (j *job) conclude(l *lease, e entry) {
	j.closeRequests(l, false) // it has settled every call that it made
	out := *e.Outcome
	possible := []event.ThreadStatus{
		event.ThreadDone, event.ThreadFailed, event.ThreadTimeout, event.ThreadBlocked, event.ThreadBudget, event.ThreadCancelled,
	}
	switch {
	case e.Fault != "":
		j.fault(l, e.Fault)
	case !slices.Contains(possible, out.Status) || out.Status == event.ThreadBlocked && out.BlockedOn == nil:
		j.fault(l, fmt.Sprintf("it sent an outcome that cannot be: %.40q", out.Status))
	case out.Status == event.ThreadCancelled && j.wanted.Err() == nil: // handed back
		j.losses++
		j.requeue()
	default:
		j.finish(out, nil)
	}
}

// fault leaves jobs like this one to other workers. The caller holds turn and mu.
func (j *job) fault(l *lease, reason string) {
	if j.runner.roster.bar(l.worker, j.skill(), reason) {
		j.runner.notice("worker %s cannot run %s, and gets no more like it: %s", l.worker.Name, j.title(), reason)
	}
	j.requeue()
}

// requeue ends the lease and has the job offered again. The caller holds turn and mu.
func (j *job) requeue() {
	j.revoke()
	j.unoffered = true
	signal(j.wake)
}
