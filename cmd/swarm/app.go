package main

import (
	"fmt"
	"os"
	"path/filepath"

	"swarm/internal/config"
)

// app is what every command starts with.
type app struct {
	stdin, stdout, stderr *os.File

	dir     string // -C
	started string // the working directory before -C

	json, quiet bool // see addOutputFlags

	cluster clusterFlags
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

// settings resolves the settings for a repository's root, or for "" outside one.
func (a *app) settings(repoRoot string, flags []string) (config.Settings, config.Dirs, error) {
	dirs, err := config.FindDirs(os.Getenv)
	if err != nil {
		return config.Settings{}, config.Dirs{}, err
	}
	settings, err := config.Load(config.Sources{UserFile: dirs.Config, RepoRoot: repoRoot, Getenv: os.Getenv, Flags: flags})
	return settings, dirs, err
}
