package config

import (
	"errors"
	"path/filepath"
)

// Dirs are the places where swarm keeps things. None is in a checkout.
type Dirs struct {
	State  string // runs
	Cache  string // worktrees and build caches
	Config string // the user's config file; "" if there is no home
}

// Worktrees holds each repository's pool, under the repository's key.
func (d Dirs) Worktrees() string { return filepath.Join(d.Cache, "worktrees") }

// Builds holds each repository's downloads, builds and copy of history, under its key.
func (d Dirs) Builds() string { return filepath.Join(d.Cache, "builds") }

// FindDirs follows the XDG variables. SWARM_HOME moves State and Cache.
func FindDirs(getenv func(string) string) (Dirs, error) {
	xdg := func(variable, underHome, name string) string {
		if dir := getenv(variable); filepath.IsAbs(dir) {
			return filepath.Join(dir, "swarm", name)
		}
		if home := getenv("HOME"); filepath.IsAbs(home) {
			return filepath.Join(home, underHome, "swarm", name)
		}
		return ""
	}
	dirs := Dirs{
		State:  xdg("XDG_STATE_HOME", ".local/state", ""),
		Cache:  xdg("XDG_CACHE_HOME", ".cache", ""),
		Config: xdg("XDG_CONFIG_HOME", ".config", "config.toml"),
	}
	if home := getenv("SWARM_HOME"); home != "" {
		home, err := filepath.Abs(home)
		if err != nil {
			return Dirs{}, err
		}
		dirs.State, dirs.Cache = filepath.Join(home, "state"), filepath.Join(home, "cache")
	}
	if dirs.State == "" || dirs.Cache == "" {
		return Dirs{}, errors.New("there is nowhere to keep runs: set HOME or SWARM_HOME")
	}
	return dirs, nil
}
