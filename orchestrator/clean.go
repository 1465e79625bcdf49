package orchestrator

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"swarm/internal/input"
	"swarm/internal/runlog"
	"swarm/internal/text"
	"swarm/orchestrator/internal/deliver"
	"swarm/orchestrator/state"
	"swarm/protocol/event"
)

// CleanOptions say what Clean may remove.
type CleanOptions struct {
	// Run, if set, is the only run to clean.
	Run string
	// Before spares the logs of runs that were worked on after it.
	Before time.Time
	// Force removes unmerged work and unfinished runs too.
	Force bool
}

// Cleaned counts what Clean has removed.
type Cleaned struct{ Worktrees, Branches, Runs int }

// Clean removes idle worktrees, the branches of runs that the user's branch
// holds, and the logs of runs that have no branch left and are finished and old.
func (e *Engine) Clean(ctx context.Context, o CleanOptions) (c Cleaned, err error) {
	runs, err := e.Runs(ctx)
	if err != nil {
		return c, err
	}
	if o.Run == "" {
		runs = append(runs, e.store.Empty()...)
	} else if runs = slices.DeleteFunc(runs, func(run runlog.Run) bool { return run.ID != o.Run }); len(runs) == 0 {
		return c, fmt.Errorf("there is no run %q here. List them with: swarm runs", o.Run)
	}
	// Worktrees come first: what killed threads left in them is committed, which the branches then hold.
	if e.Repo != nil {
		if c.Worktrees, err = e.cleanPool(ctx, e.Repo.Key); err != nil {
			return c, err
		}
	}
	for _, run := range runs {
		former, poolErr := e.cleanFormerPool(ctx, run.Folder)
		if c.Worktrees += former; poolErr != nil {
			return c, poolErr
		}
		err = errors.Join(err, e.cleanRun(ctx, run, o, &c))
	}
	return c, err
}

func (e *Engine) cleanRun(ctx context.Context, stored runlog.Run, o CleanOptions, c *Cleaned) error {
	home, marked := stored.Home()
	if _, ours := e.markOf(stored.ID); marked && !ours && (o.Run == "" || home != e.Folder) {
		e.Say(fmt.Sprintf("kept run %s: it belongs to a repository that was here before. If that is gone for good, run: swarm clean %[1]s --force -C %s", stored.ID, home))
		return nil
	}
	// A renamed repository and a copy of it look alike, and only one of them may throw the run's work away.
	if _, moved := e.store.Elsewhere(stored.ID); moved && home != e.Folder && o.Force && o.Run == "" {
		e.Say(fmt.Sprintf("kept run %s: it last worked in %s. If this is that repository and no copy, run: swarm clean %[1]s --force", stored.ID, home))
		return nil
	}
	log, events, err := stored.Open()
	if errors.Is(err, runlog.ErrActive) {
		e.Say(fmt.Sprintf("kept run %s: it is running", stored.ID))
		return nil
	}
	if err != nil {
		return err
	}
	run := state.New(events...)
	var deleted, kept []string
	if e.Repo != nil {
		deleted, kept, err = deliver.CleanBranches(ctx, e.Repo, stored.ID, run, o.Force)
	}
	c.Branches += len(deleted)
	if len(kept) > 0 {
		e.Say(fmt.Sprintf("kept unmerged work on %s. To delete it, run: swarm clean %s --force", text.List(kept, 3), stored.ID))
	}
	// A run that can be resumed holds answers that have been paid for.
	wanted := len(events) > 0 && (!events[len(events)-1].Time.Before(o.Before) || slices.Contains([]state.Action{state.Resume, state.Rebase}, run.Next(run.Result).Action) && !o.Force)
	if !wanted && err == nil && run.Meta.Mode == event.ModeRepos {
		var gone bool
		gone, err = e.cleanClones(ctx, stored.ID, run.Set.Members, o.Force)
		wanted = !gone
	}
	if err != nil || len(kept) > 0 || wanted {
		return errors.Join(err, input.RemoveDrafts(log.Dir), log.Close())
	}
	c.Runs++
	if e.Repo != nil {
		err = errors.Join(deliver.Forget(ctx, e.Repo, stored.ID, run), os.RemoveAll(filepath.Join(e.marks(), stored.ID)))
	}
	return errors.Join(err, log.Remove())
}
