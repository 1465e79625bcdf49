package orchestrator

// This file reads the runs of a set.

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"slices"
	"strings"
	"time"

	"swarm/internal/budget"
	"swarm/internal/config"
	"swarm/internal/edits"
	"swarm/internal/patch"
	"swarm/internal/runlog"
	"swarm/orchestrator/state"
	"swarm/protocol/event"
)

// IsSet reports whether a run is one over many repositories.
func IsSet(stored runlog.Run) bool {
	for e := range stored.All() {
		meta, is := e.Body.(*event.Meta)
		return is && meta.Mode == event.ModeRepos
	}
	return false
}

// A memberRun is the run in one repository of a set.
type memberRun struct {
	event.Member
	Stored runlog.Run
	State  *state.Run
	events []event.Event
}

// runOf reads a member's run. Its State is nil if none has begun, or if clean has removed it.
func (e *Engine) runOf(m event.Member) (r memberRun, err error) {
	if r.Member = m; m.Run == "" {
		return r, nil
	}
	if r.Stored, err = e.store.Find(m.Run); err != nil {
		r.Run = ""
		return r, nil //nolint:nilerr // being gone is an answer
	}
	if r.events, err = r.Stored.Events(); !r.Stored.Active() {
		r.events = append(r.events, event.WriteOff(r.events)...) // as its own resume will
	}
	if len(r.events) > 0 {
		r.State = state.New(r.events...)
	} else {
		r.Run = ""
	}
	return r, err
}

// Reports says where each member stands.
func (e *Engine) Reports(members []event.Member) (reports []event.RepoReport, err error) {
	for _, m := range members {
		r, err := e.runOf(m)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", m.Repo, err)
		}
		report := state.ReportOn(r.Member, nil, nil)
		if r.State != nil {
			if report = state.ReportOn(r.Member, r.State, r.State.Result); r.Stored.Active() {
				report.Status = event.Running
			}
		}
		reports = append(reports, report)
	}
	return reports, nil
}

// sharedBudget returns the budget of a set's members, less what they have all spent.
func (e *Engine) sharedBudget(members []event.Member, settings config.Settings) (*budget.Budget, error) {
	var spent event.Usage
	var calls [][]event.Event
	for _, m := range members {
		r, err := e.runOf(m)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", m.Repo, err)
		}
		if r.State != nil {
			spent.Add(r.State.Usage)
			calls = append(calls, slices.Clone(slices.DeleteFunc(r.events, func(e event.Event) bool { return !budget.Recalls(e) })))
		}
	}
	shared := budget.New(budget.CapsFrom(settings), spent)
	for _, earlier := range calls {
		shared.Recall(earlier)
	}
	return shared, nil
}

// budgetOfSet is sharedBudget for a member that goes on by itself. It returns nil if clean has removed the set.
func (e *Engine) budgetOfSet(id string, settings config.Settings) (*budget.Budget, error) {
	stored, err := e.store.Find(id)
	if err != nil {
		return nil, nil //nolint:nilerr,nilnil // being gone is an answer
	}
	events, err := stored.Events()
	if err != nil {
		return nil, err
	}
	return e.sharedBudget(state.New(events...).Set.Members, settings)
}

func usageOf(reports []event.RepoReport) (sum event.Usage) {
	for _, r := range reports {
		sum.Add(event.Usage(r.Usage))
	}
	return sum
}

// ResultOf sums up a set's members. Those that have not started count for nothing.
func ResultOf(id string, reports []event.RepoReport) *event.Result {
	result := &event.Result{Run: id, Status: event.Done, Repos: reports, Usage: event.Total(usageOf(reports))}
	for _, r := range reports {
		result.Status, result.Landed = state.Worst(result.Status, r.Status), result.Landed || r.Landed
	}
	return result
}

// eachMember calls f for each member that has a run, with the engine of its repository. One that fails does not stop the rest.
func (e *Engine) eachMember(ctx context.Context, members []event.Member, f func(*Engine, memberRun) error) (failures error) {
	for _, m := range members {
		r, err := e.runOf(m)
		if err == nil && r.State != nil {
			var there *Engine
			if there, err = locate(ctx, m.Folder, e.Config); err == nil {
				err = f(there, r)
			}
		}
		if err != nil {
			failures = errors.Join(failures, fmt.Errorf("%s: %w", m.Repo, err))
		}
	}
	return failures
}

// reviewSet groups the edits of all of a set's results. A file is named after its
// repository, and a thread after its run, as "k3f9qa/t4".
func (e *Engine) reviewSet(ctx context.Context, members []event.Member, hide func(string) string) (*edits.Review, error) {
	var files []*patch.File
	var threads []edits.Thread
	names := map[string]bool{}
	err := e.eachMember(ctx, members, func(there *Engine, r memberRun) error {
		name := strings.TrimSuffix(path.Base(r.Repo), ".git")
		if names[name] {
			name += "-" + r.Run
		}
		names[name] = true
		changed, authors, err := there.change(ctx, r.Stored, r.State, hide)
		within := func(paths []string) (inside []string) {
			for _, p := range paths {
				inside = append(inside, name+"/"+p)
			}
			return inside
		}
		for _, t := range authors {
			t.ID, t.Files, t.Hints = r.Run+"/"+t.ID, within(t.Files), within(t.Hints)
			threads = append(threads, t)
			patch.Move(t.Diff, name)
		}
		patch.Move(changed, name)
		files = append(files, changed...)
		return err
	})
	return edits.Of(files, threads), err
}

// cleanClones removes a set's clones and their runs, and reports whether it could: a result that is nowhere else is kept.
func (e *Engine) cleanClones(ctx context.Context, id string, members []event.Member, force bool) (bool, error) {
	reports, err := e.Reports(members)
	if err != nil {
		return false, err
	}
	for _, r := range reports {
		if unfinished := r.Status != event.Done && r.Run != ""; r.Cloned && (r.Status == event.Running || !force && (unfinished || r.Undelivered)) {
			e.sayf("kept run %s: its clone of %s holds work that is in no pull request. To delete it, run: swarm clean %[1]s --force", id, r.Repo)
			return false, nil
		}
	}
	err = e.eachMember(ctx, members, func(there *Engine, r memberRun) (err error) {
		if r.Cloned && there.Repo != nil {
			_, err = there.Clean(ctx, CleanOptions{Force: true, Before: time.Now()})
		}
		return err
	})
	if err != nil {
		return false, err
	}
	return true, os.RemoveAll(e.clonesOf(id))
}
