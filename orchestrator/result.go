package orchestrator

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"swarm/protocol/event"
)

// conclude works out how the attempt went, and lands its result if that may
// land. Every call has ended by now.
func (r *Run) conclude(ctx context.Context, end ending, interrupted bool) *event.Result {
	result := &event.Result{Run: r.Log.ID, Threads: r.threadReports()}
	if end.answer != nil {
		result.Answer, result.HasAnswer = *end.answer, true
	}
	r.judge(result, end.err, interrupted)
	if r.Meta.DryRun {
		r.listPlanned()
	}
	if err := r.deliver(ctx, result); err != nil && !interrupted {
		result.Status, result.Error = event.Errored, cmp.Or(end.err, err).Error()
	}
	r.addEvidence(result)
	return result
}

// Abandon logs the result of an attempt that the process is about to leave
// unfinished. It waits for nothing, and a resume collects the threads' work.
func (r *Run) Abandon() {
	r.mu.Lock()
	result := &event.Result{Run: r.Log.ID, Status: event.Interrupted, Threads: r.threadReports(), Commit: r.result}
	r.mu.Unlock()
	if result.Commit != "" {
		result.Branch, result.NotLanded = resultBranch(r.Log.ID), "the run was interrupted"
	}
	r.addEvidence(result)
	result.Next = r.nextCommand(result)
	r.Log.Emit(result)
}

func (r *Run) addEvidence(result *event.Result) {
	totals := r.ledger.totals()
	result.Usage = event.Total(totals.Usage)
	result.Evidence.Commands, result.Evidence.Refused = totals.Commands, totals.Refused
}

// judge sets the status, and the error that explains it.
func (r *Run) judge(result *event.Result, failure error, interrupted bool) {
	overBudget := cmp.Or(r.stopped(), r.loops.capped)
	for _, t := range r.threads {
		if t.discarded || t.replacement() != nil {
			continue // the plan has dealt with it
		}
		if t.outcome.status == event.ThreadBudget && overBudget == nil {
			overBudget = fmt.Errorf("%s: %s", t.id, t.outcome.err)
		}
		result.BlockedOn = cmp.Or(result.BlockedOn, t.outcome.blockedOn)
	}
	// A plan that passes the refusal of a call on to Fail has no error of its own.
	if failure != nil && overBudget != nil && strings.Contains(failure.Error(), overBudget.Error()) {
		failure = nil
	}
	switch shortfall := r.shortfall(); {
	case interrupted:
		result.Status = event.Interrupted
	case failure != nil:
		result.Status, result.Error = event.Errored, failure.Error()
	case overBudget != nil:
		result.Status, result.Error = event.OverBudget, overBudget.Error()
	case result.BlockedOn != nil:
		result.Status = event.Blocked
	case shortfall != "":
		result.Status, result.Error = event.Partial, shortfall
	default:
		result.Status = event.Done
	}
}

// shortfall says what was asked for and did not happen, or "".
func (r *Run) shortfall() string {
	var failed, rejected, unmerged, parts []string
	for _, t := range r.threads {
		switch {
		case !t.open():
		case !t.done():
			failed = append(failed, t.id)
		case t.rejected != "":
			rejected = append(rejected, t.id)
		case t.hasWork():
			unmerged = append(unmerged, t.id)
		}
	}
	for _, group := range []struct {
		ids  []string
		what string
	}{{failed, "did not succeed"}, {rejected, "rejected"}, {unmerged, "left unmerged (call swarm.MergeThreads or swarm.Discard)"}} {
		if len(group.ids) > 0 {
			parts = append(parts, list(group.ids)+" "+group.what)
		}
	}
	if n := len(r.failedQueries); n > 0 {
		first := r.failedQueries[slices.Min(slices.Collect(maps.Keys(r.failedQueries)))]
		parts = append(parts, fmt.Sprintf("%s failed: %s", count(n, "model call"), first))
	}
	return strings.Join(append(parts, r.mistakes[:min(len(r.mistakes), 3)]...), "; ")
}

func (r *Run) threadReports() []event.ThreadReport {
	reports := make([]event.ThreadReport, len(r.threads))
	for i, t := range r.threads {
		outcome := cmp.Or(t.outcome, &ended{status: event.ThreadCancelled, commit: t.base})
		report := event.ThreadReport{
			ID: t.id, Name: t.task.Name, Status: outcome.status, Merged: t.merged, FilesChanged: outcome.files,
			Discarded: t.discarded, Rejected: t.rejected, Error: outcome.err,
		}
		if outcome.commit != t.base {
			report.Branch = t.branch
		}
		if by := t.replacement(); by != nil {
			report.ReplacedBy = by.id
		}
		reports[i] = report
	}
	return reports
}

// nextCommand is what the user would type to carry on.
func (r *Run) nextCommand(result *event.Result) string {
	resume := "swarm resume " + r.Log.ID
	switch result.Status {
	case event.Blocked:
		return resume + " --allow " + result.BlockedOn.Grant
	case event.Errored:
		if len(r.threads) == 0 && result.Usage == (event.Total{}) {
			return "" // there is nothing to carry on from
		}
		return resume
	case event.OverBudget, event.Interrupted:
		return resume
	}
	switch {
	case r.Meta.DryRun || r.shortfall() != "":
		return resume
	case result.NotLanded != "":
		return "swarm land " + r.Log.ID
	}
	return ""
}
