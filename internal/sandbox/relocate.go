package sandbox

import (
	_ "embed"
	"encoding/json"
	"os"
	"path/filepath"
	"strings"

	"github.com/pelletier/go-toml/v2"
	"mvdan.cc/sh/v3/syntax"

	"swarm/internal/policy"
)

// Without mounts a worktree cannot stand at the checkout's path. This file then
// leads what points at the checkout to the worktree, so that a test never
// passes on the user's files in place of the worktree's.

// siteVariable holds the folder of the hook that redirects Python's imports, with a colon before it.
const siteVariable = "SWARM_PYTHON_SITE"

var (
	//go:embed python/imports.py
	importsHook string
	//go:embed python/locks.py
	locksHook string
	//go:embed python/site.py
	siteHook string
)

// relocates reports whether the command's tree stands in for the checkout, at another path.
func (v *view) relocates() bool {
	return v.project.Checkout != "" && !v.command.UserTree && v.root != v.project.Checkout
}

// addPythonHook makes the module that redirects Python's imports, whose editable
// installs name the checkout, and under Landlock gives multiprocessing its locks.
func (v *view) addPythonHook() error {
	var hook string
	if v.relocates() {
		paths, _ := json.Marshal([]string{v.project.Checkout, v.root}) // strings can be encoded
		hook = "CHECKOUT, WORKTREE = " + string(paths) + "\n" + importsHook
	}
	if v.level == Landlock {
		hook += locksHook
	}
	if hook == "" {
		return nil
	}
	site := filepath.Join(v.scratch, "site")
	if v.site = v.add(site, "/swarm/site", false); exists(filepath.Join(site, "sitecustomize.py")) {
		return nil
	}
	return seed(site, map[string]string{"sitecustomize.py": hook + siteHook})
}

// relocate points the variables that name the checkout at the worktree.
func (v *view) relocate(env map[string]string) {
	for name, value := range env {
		paths := filepath.SplitList(value)
		for i, path := range paths {
			if policy.Within(path, v.project.Checkout) && !policy.Within(path, v.root) && name != "HOME" {
				paths[i] = v.root + strings.TrimPrefix(path, v.project.Checkout)
			}
		}
		env[name] = strings.Join(paths, ":")
	}
	if chosen := v.host.rustupOverride(v.project.Checkout); chosen != "" && env["RUSTUP_TOOLCHAIN"] == "" {
		env["RUSTUP_TOOLCHAIN"] = chosen
	}
}

// keepRelocation keeps the hook on a PYTHONPATH that a script sets.
func keepRelocation(assign *syntax.Assign) []insertion {
	if assign.Name == nil || assign.Name.Value != "PYTHONPATH" || assign.Value == nil {
		return nil
	}
	return []insertion{{assign.Value.End().Offset(), `"${` + siteVariable + `-}"`}}
}

// rustupOverride returns the toolchain that rustup override has set for a folder.
func (h *host) rustupOverride(dir string) string {
	var settings struct{ Overrides map[string]string }
	text, _ := os.ReadFile(h.locate(".rustup/settings.toml")) // most have none
	_ = toml.Unmarshal(text, &settings)
	return settings.Overrides[dir]
}

// addVersionFiles shows the files above the checkout by which tools pick a version.
// If the worktree is elsewhere they go in the folder above it, which is swarm's.
func (v *view) addVersionFiles() error {
	nearest := map[string]bool{}
	for _, path := range v.host.versionFiles {
		text, err := os.ReadFile(path)
		if err != nil {
			continue
		}
		source, err := v.standIn(v.host.withoutCredentials(string(text)))
		if err != nil {
			return err
		}
		if v.level == Namespaces {
			v.add(source, path, false)
		} else if name := filepath.Base(path); !nearest[name] && v.relocates() {
			nearest[name] = true
			above := filepath.Dir(v.root)
			v.add(filepath.Join(above, name), "", false)
			if err := seed(above, map[string]string{name: v.host.withoutCredentials(string(text))}); err != nil {
				return err
			}
		}
	}
	return nil
}
