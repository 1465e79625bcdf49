package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"

	"swarm/internal/cluster"
	"swarm/internal/config"
	"swarm/internal/runlog"
	"swarm/orchestrator"
	"swarm/protocol/event"
)

// app is what every command starts with.
type app struct {
	stdin, stdout, stderr *os.File

	dir     string // -C
	started string // the working directory before -C

	json, quiet bool // see addOutputFlags
	yes         bool

	sample  int
	rebase  bool
	context string // --context
	cluster cluster.Address

	repos     string // --repos
	publishes bool   // --pr, or the command pr
	pulls     event.PullOptions
}

// enter applies -C.
func (a *app) enter() (err error) {
	if a.started, err = os.Getwd(); err != nil {
		return fmt.Errorf("finding the working directory: %w", err)
	}
	if a.dir == "" {
		return nil
	}
	if err := os.Chdir(a.dir); err != nil {
		return fmt.Errorf("-C: %w", err)
	}
	return nil
}

// input locates a file that the user named. As in git, a path is relative to
// -C; one that is only where the command was typed is taken from there.
func (a *app) input(path string) string {
	if _, err := os.Lstat(path); err == nil || filepath.IsAbs(path) {
		return path
	}
	typed := filepath.Join(a.started, path)
	if _, err := os.Lstat(typed); err == nil {
		return typed
	}
	return path
}

// engine opens the repository or folder that the command was started in.
func (a *app) engine(ctx context.Context) (*orchestrator.Engine, error) {
	return orchestrator.Open(ctx, ".", orchestrator.Config{Version: version(), Say: a.say})
}

// runID is the run that a command's arguments name, or "" for the latest.
func runID(args []string) string {
	if len(args) == 0 {
		return ""
	}
	return args[0]
}

func (a *app) findRun(ctx context.Context, args []string) (runlog.Run, error) {
	e, err := a.engine(ctx)
	if err != nil {
		return runlog.Run{}, err
	}
	return e.Find(ctx, runID(args))
}

func (a *app) runs(ctx context.Context) ([]runlog.Run, error) {
	e, err := a.engine(ctx)
	if err != nil {
		return nil, err
	}
	return e.Runs(ctx)
}

// userSettings resolves the settings that hold outside any repository.
func userSettings(flags []string) (config.Settings, config.Dirs, error) {
	dirs, err := config.FindDirs(os.Getenv)
	if err != nil {
		return config.Settings{}, config.Dirs{}, err
	}
	settings, err := config.Load(config.Sources{UserFile: dirs.Config, Getenv: os.Getenv, Flags: flags})
	return settings, dirs, err
}
