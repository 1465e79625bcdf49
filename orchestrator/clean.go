package orchestrator

import (
	"context"
	"errors"
	"strings"
	"time"

	"swarm/internal/runlog"
	"swarm/protocol/event"
	"swarm/worktree"
	"swarm/worktree/checkout"
)

// CleanOptions say what Clean may remove.
type CleanOptions struct {
	// Before spares the logs of runs that were worked on after it.
	Before time.Time
	// Force removes unmerged work and unfinished runs too.
	Force bool
}

// Cleaned is what became of one run.
type Cleaned struct {
	Deleted, Kept []string // branches
	Removed       bool     // the run's log
	Active        bool     // another process has the run, so nothing was touched
}

// Clean deletes the branches of a run that the user's branch holds. If none is
// left and the run is finished and old, it removes the log. repo may be nil.
func Clean(ctx context.Context, repo *worktree.Repo, run runlog.Run, o CleanOptions) (c Cleaned, err error) {
	log, events, err := run.Open()
	if errors.Is(err, runlog.ErrActive) {
		return Cleaned{Active: true}, nil
	}
	if err != nil {
		return Cleaned{}, err
	}
	past := fold(events, &event.Meta{})
	if repo != nil {
		if c, err = cleanBranches(ctx, repo, run.ID, past, o.Force); err != nil {
			return c, errors.Join(err, log.Close())
		}
	}
	old := len(events) == 0 || events[len(events)-1].Time.Before(o.Before)
	// An unfinished run's log holds answers that have been paid for.
	finished := past.last != nil && !strings.HasPrefix(past.last.Next, "swarm resume")
	if c.Removed = old && len(c.Kept) == 0 && (finished || o.Force); !c.Removed {
		return c, log.Close()
	}
	if repo != nil && past.origin != nil {
		err = checkout.Of(repo).Forget(ctx, startOf(past.origin))
	}
	return c, errors.Join(err, log.Remove())
}

func cleanBranches(ctx context.Context, repo *worktree.Repo, run string, past *history, force bool) (c Cleaned, err error) {
	branches, err := repo.Refs.Branches(ctx, BranchPrefix(run))
	if len(branches) == 0 || err != nil {
		return c, err
	}
	user, err := usersCommit(ctx, repo, past)
	if err != nil {
		return c, err
	}
	if user != "" || force {
		if c.Deleted, err = repo.Refs.DeleteBranches(ctx, branchNames(branches), user, force); err != nil {
			return c, err
		}
	}
	branches, err = repo.Refs.Branches(ctx, BranchPrefix(run))
	c.Kept = branchNames(branches)
	return c, err
}

// usersCommit is the tip of the branch that a run was for or, if that is gone,
// of the one that the user is on. A checkout of the run's own work to look at
// it does not count. "" means that there is none.
func usersCommit(ctx context.Context, repo *worktree.Repo, past *history) (string, error) {
	if past.origin != nil && past.origin.Branch != "" {
		if tip, err := repo.Refs.Resolve(ctx, "refs/heads/"+past.origin.Branch); tip != "" || err != nil {
			return tip, err
		}
	}
	branch, tip, err := repo.Refs.Head(ctx)
	if (branch == "" || strings.HasPrefix(branch, "swarm/")) && past.lastLanding() == nil {
		return "", err
	}
	return tip, err
}
