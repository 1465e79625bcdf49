package orchestrator

// This file ties runs to their repository, which may be renamed or copied.
//
// A run is stored under the path that its repository had. The repository holds
// traces of it: its branches, and an empty file in the git folder for a run that
// has none. A run belongs where it ran, unless another repository has a stronger
// trace of it: that is the same one, moved.

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"swarm/internal/runlog"
	"swarm/orchestrator/internal/deliver"
	"swarm/orchestrator/state"
	"swarm/worktree"
	"swarm/worktree/pool"
)

func (e *Engine) marks() string { return filepath.Join(e.Repo.CommonDir, "swarm", "runs") }

// mark leaves a run's trace in the repository. One that cannot be written to can still be asked about.
func (e *Engine) mark(id string) {
	if e.Repo != nil && os.MkdirAll(e.marks(), 0o777) == nil {
		_ = os.WriteFile(filepath.Join(e.marks(), id), nil, 0o666)
	}
}

// A trace is how strongly a repository shows that a run worked in it.
type trace int

const (
	noTrace     trace = iota
	branchTrace       // a clone can fetch a branch
	markTrace
)

// traces returns those that runs have left here, by ID.
func (e *Engine) traces(ctx context.Context) (map[string]trace, error) {
	ids := map[string]trace{}
	if e == nil || e.Repo == nil {
		return ids, nil
	}
	marks, _ := os.ReadDir(e.marks()) // there may be none
	for _, mark := range marks {
		ids[mark.Name()] = markTrace
	}
	branches, err := e.Repo.Refs.Branches(ctx, deliver.AllBranches)
	for _, b := range branches {
		id, _, _ := strings.Cut(strings.TrimPrefix(b.Name, deliver.AllBranches), "/")
		ids[id] = max(ids[id], branchTrace)
	}
	return ids, err
}

// at returns the place at a folder where a run once worked, and the traces there. The place is nil if it is gone.
func (e *Engine) at(ctx context.Context, folder string) (there *Engine, traces map[string]trace, err error) {
	if _, gone := os.Stat(folder); gone == nil {
		if there, err = locate(ctx, folder, e.Config); err != nil {
			return nil, nil, err
		}
	}
	traces, err = there.traces(ctx)
	return there, traces, err
}

// withMovedRuns returns this place's store, with the runs that its repository made under another name.
func (e *Engine) withMovedRuns(ctx context.Context) (runlog.Store, error) {
	ids, err := e.traces(ctx)
	store, elsewhere := e.store, map[string]map[string]trace{}
	for id, ours := range ids {
		run, found := e.store.Elsewhere(id)
		if !found {
			continue
		}
		if _, seen := elsewhere[run.Folder]; !seen {
			_, elsewhere[run.Folder], _ = e.at(ctx, run.Folder) // a place that cannot be read has no claim
		}
		if ours > elsewhere[run.Folder][id] {
			store.Adopted = append(store.Adopted, run)
		}
	}
	return store, err
}

// errCopy is the error of changing a run from a copy or a clone of its repository.
var errCopy = errors.New("this is a copy of that repository, so nothing was changed")

// home returns the place to work on a run in. With errCopy it returns the original too.
func (e *Engine) home(ctx context.Context, id string, run *state.Run) (*Engine, error) {
	folder := run.Meta.Folder
	switch {
	case run.Attempts == 0:
		return nil, fmt.Errorf("run %s ended before it began, and holds nothing", id)
	case folder == e.Folder:
		return e, nil
	}
	there, theirs, err := e.at(ctx, folder)
	if err != nil {
		return nil, err
	}
	ours, err := e.traces(ctx)
	if err != nil {
		return nil, err
	}
	related := ours[id] > noTrace
	if !related && e.Repo != nil && run.Origin != nil {
		related, _ = e.Repo.Objects.Has(ctx, run.Origin.Base) // if it cannot be read, it is not here
	}
	switch {
	case related && (there == nil || there.Repo == nil), ours[id] > theirs[id]:
		return e, nil
	case there == nil:
		return nil, fmt.Errorf("run %s worked in %s, which is gone. If that was moved, run this again where it is now", id, folder)
	case related && there.Repo.Key != e.Repo.Key:
		return there, fmt.Errorf("run %s belongs to %s, and %w. To work on the run there, add: -C %[2]s", id, folder, errCopy)
	}
	return there, there.recover(ctx)
}

// moved returns where a path is, now that the run's folder is here.
func (e *Engine) moved(path, folder string) string {
	if rel, err := filepath.Rel(folder, path); err == nil && filepath.IsLocal(rel) {
		return filepath.Join(e.Folder, rel)
	}
	return path
}

func (e *Engine) poolDir() string { return filepath.Join(e.dirs.Cache, "worktrees") }

// cleanPool commits what killed threads left in a pool's worktrees, removes the idle ones, and counts those.
func (e *Engine) cleanPool(ctx context.Context, key string) (int, error) {
	p := pool.New(e.Repo, filepath.Join(e.poolDir(), key), pool.Options{})
	removed, err := p.Clean(ctx)
	return removed, errors.Join(err, p.Close())
}

// cleanFormerPool is cleanPool for the worktrees that the repository had while it was at folder, if it has moved.
func (e *Engine) cleanFormerPool(ctx context.Context, folder string) (int, error) {
	gitDir := filepath.Join(folder, ".git")
	if _, err := os.Stat(gitDir); err == nil || e.Repo == nil {
		return 0, nil
	}
	return e.cleanPool(ctx, worktree.KeyOf(gitDir))
}
