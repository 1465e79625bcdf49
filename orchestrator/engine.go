// Package orchestrator is swarm's engine, and the only place that wires its parts together.
//
// An [Engine] is the runs of one repository or folder. It starts, resumes or
// lands a run by making a [Session], which is one attempt. A session has a
// driver: a plan, a model's loop, a client's calls, or the agent of `swarm exec`.
// The driver asks for threads, queries and merges; when it ends, the session
// judges the attempt and delivers its result.
//
//	state              what the events add up to, and the verdict
//	internal/recorder  the lock under which an event is logged and applied
//	internal/schedule  threads and queries: slots, caps, keys and replay
//	internal/mergeq    merging, verify and repair
//	internal/commits   a result as a straight line of commits, with their messages
//	internal/deliver   the run's branches, landing and undo
//	plan, loop         the drivers that run Go code
//
// # Resume
//
// Every answer is in the log, synced, before the driver sees it. A resume runs
// the driver again from the top, on the state that the log leads to. A call
// finds its earlier answer by its key, and runs again only if it has none.
package orchestrator

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"swarm/internal/config"
	"swarm/internal/runlog"
	"swarm/worktree"
	"swarm/worktree/checkout"
)

// Config is what an engine needs from its program.
type Config struct {
	// Version is swarm's, for the log.
	Version string
	// Say tells the user of something that happened outside any run.
	Say func(message string)
}

// Engine is the runs of one repository, or of a plain folder.
type Engine struct {
	Config
	// Folder is the repository's root or, outside one, the folder that was opened.
	Folder string
	// Repo is nil outside a repository, and NoRepo then says why.
	Repo   *worktree.Repo
	NoRepo error

	dirs  config.Dirs
	store runlog.Store
}

// Open opens the repository or folder that holds dir, and mends a landing that was cut short there. It loads no settings.
func Open(ctx context.Context, dir string, c Config) (*Engine, error) {
	e, err := locate(ctx, dir, c)
	if err != nil {
		return nil, err
	}
	return e, e.recover(ctx)
}

func locate(ctx context.Context, dir string, c Config) (e *Engine, err error) {
	e = &Engine{Config: c}
	if e.dirs, err = config.FindDirs(os.Getenv); err != nil {
		return nil, err
	}
	repo, err := worktree.Open(ctx, dir)
	switch {
	case err == nil:
		e.use(repo)
	case errors.Is(err, worktree.ErrNoRepository) || errors.Is(err, worktree.ErrNoGit):
		e.NoRepo = err
		e.Folder, err = filepath.Abs(dir)
		e.store = runlog.NewStore(e.dirs.State, e.Folder)
	}
	return e, err
}

func (e *Engine) use(repo *worktree.Repo) {
	e.Repo, e.Folder, e.store = repo, repo.Root, runlog.NewStore(e.dirs.State, repo.Key)
}

func (e *Engine) recover(ctx context.Context) error {
	if e.Repo == nil {
		return nil
	}
	recovery, err := checkout.Of(e.Repo).Recover(ctx)
	if err != nil {
		return fmt.Errorf("mending a landing that was cut short: %w", err)
	}
	if recovery == nil {
		return nil
	}
	text := "rolled back a landing that was cut short"
	if recovery.Finished {
		text = "finished a landing that was cut short"
	}
	if len(recovery.Kept) > 0 {
		text += "; your later edits in " + strings.Join(recovery.Kept, ", ") + " are as you left them"
	}
	e.Say(text)
	return nil
}

// Settings resolves the settings that a run with these flags would have here.
func (e *Engine) Settings(flags []string) (config.Settings, error) { return e.settings(flags, nil) }

func (e *Engine) settings(flags []string, instead map[string][]byte) (config.Settings, error) {
	sources := config.Sources{UserFile: e.dirs.Config, Getenv: os.Getenv, Flags: flags, Instead: instead}
	if e.Repo != nil {
		sources.RepoRoot = e.Repo.Root
	}
	settings, err := config.Load(sources)
	if settings.NoSandbox {
		settings.Notices = append(settings.Notices, "the sandbox is OFF: commands run with all of your own access to files, secrets and the network")
	}
	return settings, err
}

// Runs returns the runs of this place, newest first.
func (e *Engine) Runs(ctx context.Context) ([]runlog.Run, error) {
	store, err := e.withMovedRuns(ctx)
	if err != nil {
		return nil, err
	}
	return store.List()
}

// Find returns the run with this ID, wherever it ran, or for "" this place's latest.
func (e *Engine) Find(ctx context.Context, id string) (runlog.Run, error) {
	store, err := e.withMovedRuns(ctx)
	if err != nil {
		return runlog.Run{}, err
	}
	return store.Find(id)
}
