package orchestrator

// This file ties runs to their repository, which may be renamed or copied.
//
// A run is stored under the path that its repository had when it began. It notes
// the folder that it last worked in, its home, and leaves a mark in the git
// folder there. A copy has the mark too, so the home keeps the run for as long as
// it has the mark. After that, a checkout with the mark is the same one, moved.
// The first release left no mark: its runs go by their branches and their base.

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"swarm/internal/disk"
	"swarm/internal/runlog"
	"swarm/internal/sandbox"
	"swarm/orchestrator/internal/deliver"
	"swarm/orchestrator/state"
	"swarm/protocol/event"
	"swarm/worktree"
	"swarm/worktree/pool"
)

func (e *Engine) marks() string { return filepath.Join(e.Repo.CommonDir, "swarm", "runs") }

// checkoutName tells a repository's linked worktrees apart, wherever they move. It is a mark's content.
func (e *Engine) checkoutName() string { return strings.TrimPrefix(e.Repo.GitDir, e.Repo.CommonDir) }

// mark makes this place a run's home. A repository that cannot be written to can still be asked about.
func (e *Engine) mark(run runlog.Run) error {
	if e.Repo == nil || os.MkdirAll(e.marks(), 0o777) != nil || disk.Replace(filepath.Join(e.marks(), run.ID), []byte(e.checkoutName())) != nil {
		return nil
	}
	return run.SetHome(e.Folder)
}

// markOf returns the checkout that a run's mark in this repository names, if it has one.
func (e *Engine) markOf(id string) (checkout string, found bool) {
	if e == nil || e.Repo == nil {
		return "", false
	}
	content, err := os.ReadFile(filepath.Join(e.marks(), id))
	return string(content), err == nil
}

// hasMark reports whether this very checkout has a run's mark.
func (e *Engine) hasMark(id string) bool {
	checkout, found := e.markOf(id)
	return found && checkout == e.checkoutName()
}

// at returns the place at a folder where a run once worked, or nil if that is gone.
func (e *Engine) at(ctx context.Context, folder string) (*Engine, error) {
	real, gone := filepath.EvalSymlinks(folder)
	if gone != nil {
		return nil, nil //nolint:nilerr // being gone is an answer
	}
	there, err := locate(ctx, folder, e.Config)
	if err == nil && there.Repo != nil && there.Folder != real { // it only lies in a repository
		there.Folder, there.Repo, there.NoRepo = folder, nil, worktree.ErrNoRepository
	}
	return there, err
}

// withMovedRuns returns this place's store, with the runs that its repository made under another name.
func (e *Engine) withMovedRuns(ctx context.Context) (runlog.Store, error) {
	store, ids, homes := e.store, map[string]bool{}, map[string]*Engine{}
	if e.Repo == nil {
		return store, nil
	}
	marks, _ := os.ReadDir(e.marks()) // there may be none
	for _, mark := range marks {
		ids[mark.Name()] = true
	}
	branches, err := e.Repo.Refs.Branches(ctx, deliver.AllBranches)
	for _, b := range branches {
		id, _, _ := strings.Cut(strings.TrimPrefix(b.Name, deliver.AllBranches), "/")
		ids[id] = true
	}
	for id := range ids {
		run, found := e.store.Elsewhere(id)
		if !found {
			continue
		}
		folder, marked := run.Home()
		if _, seen := homes[folder]; !seen {
			homes[folder], _ = e.at(ctx, folder) // a place that cannot be read has no claim
		}
		there := homes[folder]
		checkout, ours := e.markOf(id)
		switch gone := there == nil || there.Repo == nil; {
		case !gone && there.Repo.Key == e.Repo.Key, !marked && gone, ours && !there.hasMark(id) && disk.Exists(e.Repo.CommonDir+checkout):
			store.Adopted = append(store.Adopted, run)
		}
	}
	return store, err
}

// errElsewhere is the error of changing a run from another repository, which may be a copy or a clone of its own.
var errElsewhere = errors.New("this is a copy or another repository, so nothing was changed")

// home returns the place to work on a run in. With errElsewhere it returns that place too.
func (e *Engine) home(ctx context.Context, stored runlog.Run, run *state.Run) (*Engine, error) {
	folder, marked := stored.Home()
	switch {
	case run.Attempts == 0:
		return nil, fmt.Errorf("run %s ended before it began, and holds nothing", stored.ID)
	case run.Meta.Mode == event.ModeRepos:
		return nil, fmt.Errorf("run %[1]s is a set of runs, one for each repository. Name one of them, with -C and its folder: swarm show %[1]s --json lists both", stored.ID)
	case folder == e.Folder:
		return e, nil
	}
	there, err := e.at(ctx, folder)
	if err != nil {
		return nil, err
	}
	stays, movedHere := there.hasMark(stored.ID), e.hasMark(stored.ID) || e.inherits(stored, run)
	if !marked {
		stays = there != nil && (!run.Meta.Git || there.Repo != nil && (run.Origin == nil || there.hasBase(ctx, run)))
		movedHere = e.hasBase(ctx, run)
	}
	switch {
	case !stays && movedHere:
		return e, nil
	case !stays:
		return nil, fmt.Errorf("run %s worked in %s, which is gone. If that was moved, run this again where it is now", stored.ID, folder)
	case e.Repo != nil && there.Repo != nil && there.Repo.Key != e.Repo.Key:
		return there, fmt.Errorf("run %s belongs to %s, and %w. To work on the run there, add: -C %[2]s", stored.ID, folder, errElsewhere)
	}
	return there, there.recover(ctx)
}

// inherits reports whether a run of this repository has outlived its linked worktree. Its work is on branches, unless it is exec's.
func (e *Engine) inherits(stored runlog.Run, run *state.Run) bool {
	checkout, found := e.markOf(stored.ID)
	_, foreign := e.store.Elsewhere(stored.ID)
	return found && !foreign && !disk.Exists(e.Repo.CommonDir+checkout) && run.Meta.Mode != event.ModeExec
}

func (e *Engine) hasBase(ctx context.Context, run *state.Run) bool {
	if e.Repo == nil || run.Origin == nil {
		return false
	}
	has, _ := e.Repo.Objects.Has(ctx, run.Origin.Base) // if it cannot be read, it is not here
	return has
}

// moved returns where a path is, now that the run's folder is here.
func (e *Engine) moved(path, folder string) string {
	if rel, err := filepath.Rel(folder, path); err == nil && filepath.IsLocal(rel) {
		return filepath.Join(e.Folder, rel)
	}
	return path
}

// cleanPool commits what killed threads left in a pool's worktrees, removes the idle ones, and counts those.
// The build cache under the same key goes too.
func (e *Engine) cleanPool(ctx context.Context, key string) (int, error) {
	p := pool.New(e.Repo, filepath.Join(e.dirs.Worktrees(), key), pool.Options{})
	removed, err := p.Clean(ctx)
	cacheErr := sandbox.RemoveCache(filepath.Join(e.dirs.Builds(), key))
	if errors.Is(cacheErr, sandbox.ErrCacheInUse) {
		e.Say("kept the build cache: " + cacheErr.Error())
		cacheErr = nil
	}
	return removed, errors.Join(err, cacheErr, p.Close())
}

// cleanFormerPool is cleanPool for the worktrees that the repository had while it was at folder, if it has moved.
func (e *Engine) cleanFormerPool(ctx context.Context, folder string) (int, error) {
	gitDir := filepath.Join(folder, ".git")
	if _, err := os.Stat(gitDir); err == nil || e.Repo == nil {
		return 0, nil
	}
	return e.cleanPool(ctx, worktree.KeyOf(gitDir))
}
