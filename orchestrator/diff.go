package orchestrator

import (
	"context"
	"errors"
	"fmt"

	"swarm/internal/inplace"
	"swarm/internal/runlog"
	"swarm/orchestrator/internal/deliver"
	"swarm/orchestrator/state"
	"swarm/protocol/event"
	"swarm/worktree"
)

// Diff is what a run, or one of its threads, changed.
type Diff struct {
	// Repo is where the run's commits are, or nil. From and To are the same if nothing changed.
	Repo     *worktree.Repo
	From, To string
	// Exec is set for a run of `swarm exec`, which makes no commits.
	Exec *inplace.History
}

// RepoOf returns the repository to read a run's commits from, or nil if it has none.
func (e *Engine) RepoOf(ctx context.Context, stored runlog.Run, run *state.Run) (*worktree.Repo, error) {
	home, err := e.home(ctx, stored, run)
	if err != nil && !errors.Is(err, errElsewhere) {
		return nil, err
	}
	return home.Repo, nil
}

// Diff finds the changes of a run or, given its ID, of a thread. It loads no settings, and the run may be going on.
func (e *Engine) Diff(ctx context.Context, id, threadID string) (d Diff, err error) {
	found, err := e.Find(ctx, id)
	if err != nil {
		return d, err
	}
	events, err := found.Events()
	if err != nil {
		return d, err
	}
	run := state.New(events...)
	if run.Meta.Mode == event.ModeExec {
		return Diff{Exec: new(inplace.HistoryOf(events))}, nil
	}
	if d.Repo, err = e.RepoOf(ctx, found, run); err != nil {
		return d, err
	}
	switch t := run.Thread(threadID); {
	case d.Repo == nil:
	case t != nil:
		d.From, d.To = t.Span()
		if d.To == "" { // it is running, or was killed
			d.To, err = d.Repo.Refs.Resolve(ctx, "refs/heads/"+t.Branch)
		}
	case threadID != "":
		return d, fmt.Errorf("run %[1]s has no thread %[2]q. List them with: swarm show %[1]s", found.ID, threadID)
	case run.Origin != nil:
		d.To, err = d.Repo.Refs.Resolve(ctx, "refs/heads/"+deliver.ResultBranch(found.ID))
		d.From, d.To = run.Origin.Base, run.ResultAt(d.To)
	}
	if d.From == "" || d.To == "" {
		d.From, d.To = "", ""
	}
	return d, err
}
