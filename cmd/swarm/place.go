package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"swarm/internal/config"
	"swarm/internal/runlog"
	"swarm/protocol/event"
	"swarm/worktree"
	"swarm/worktree/checkout"
)

// place is where a command works: a repository, or a plain folder.
type place struct {
	folder string
	repo   *worktree.Repo // nil outside a repository
	noRepo error          // why
	dirs   config.Dirs
	store  runlog.Store
}

// root is the repository's root, or "".
func (p *place) root() string {
	if p.repo == nil {
		return ""
	}
	return p.repo.Root
}

func (p *place) poolDir() string { return filepath.Join(p.dirs.Cache, "worktrees") }

// here opens the place that the command was started in.
func (a *app) here(ctx context.Context) (*place, error) { return a.placeAt(ctx, ".") }

// placeAt opens the place that holds dir, and mends a landing that was cut short there.
func (a *app) placeAt(ctx context.Context, dir string) (p *place, err error) {
	p = &place{}
	if p.dirs, err = config.FindDirs(os.Getenv); err != nil {
		return nil, err
	}
	p.repo, err = worktree.Open(ctx, dir)
	if errors.Is(err, worktree.ErrNoRepository) || errors.Is(err, worktree.ErrNoGit) {
		p.noRepo = err
		p.folder, err = filepath.Abs(dir)
		p.store = runlog.NewStore(p.dirs.State, p.folder)
		return p, err
	}
	if err != nil {
		return nil, err
	}
	p.folder, p.store = p.repo.Root, runlog.NewStore(p.dirs.State, p.repo.Key)

	recovery, err := checkout.Of(p.repo).Recover(ctx)
	if err != nil {
		return nil, fmt.Errorf("mending a landing that was cut short: %w", err)
	}
	if recovery != nil {
		a.say(describeRecovery(recovery))
	}
	return p, nil
}

func describeRecovery(r *checkout.Recovery) string {
	text := "rolled back a landing that was cut short"
	if r.Finished {
		text = "finished a landing that was cut short"
	}
	if len(r.Kept) > 0 {
		text += "; your later edits in " + strings.Join(r.Kept, ", ") + " are as you left them"
	}
	return text
}

// store returns the runs of this place.
func (a *app) store(ctx context.Context) (runlog.Store, error) {
	p, err := a.here(ctx)
	if err != nil {
		return runlog.Store{}, err
	}
	return p.store, nil
}

// findRun returns the run that args name, or this place's latest.
func (a *app) findRun(ctx context.Context, args []string) (runlog.Run, error) {
	store, err := a.store(ctx)
	if err != nil {
		return runlog.Run{}, err
	}
	if len(args) == 0 {
		return store.Find("")
	}
	return store.Find(args[0])
}

// placeOf opens the place where a run began, and returns its latest Meta.
func (a *app) placeOf(ctx context.Context, run runlog.Run, events []event.Event) (*place, *event.Meta, error) {
	meta := last[*event.Meta](events)
	if meta == nil {
		return nil, nil, fmt.Errorf("run %s ended before it began, and holds nothing", run.ID)
	}
	if _, err := os.Stat(meta.Folder); err != nil {
		return nil, nil, fmt.Errorf("run %s worked in a folder that is gone: %w", run.ID, err)
	}
	p, err := a.placeAt(ctx, meta.Folder)
	return p, meta, err
}

// last returns the latest event of a type, or nil.
func last[T event.Body](events []event.Event) (found T) {
	for _, e := range events {
		if b, ok := e.Body.(T); ok {
			found = b
		}
	}
	return found
}

// buildCache is where the commands of this repository's threads keep what they compile.
func (p *place) buildCache() string {
	if p.repo == nil {
		return ""
	}
	return filepath.Join(p.dirs.Cache, "builds", p.repo.Key)
}
