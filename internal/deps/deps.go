// Package deps knows the dependency folders of a checkout, such as node_modules
// and .venv, which git ignores and tests need.
//
// Each worktree gets a copy of them (copy.go). A copy was installed from the
// checkout's manifests, so it stands for a fresh install only while a tree's
// manifests ask for the same things. Otherwise it is installed again (stale.go).
package deps

import (
	"os"
	"path"
	"path/filepath"
	"slices"

	"github.com/bmatcuk/doublestar/v4"

	"swarm/internal/disk"
	"swarm/internal/policy"
)

// The names of files, as globs.
const (
	nodeManifests   = "{package.json,package-lock.json,npm-shrinkwrap.json,pnpm-lock.yaml,pnpm-workspace.yaml,yarn.lock,bun.lock,bun.lockb,*+[0-9]*.patch}" // the last are patch-package's
	pythonManifests = "{pyproject.toml,setup.py,setup.cfg,requirements*.txt,uv.lock,poetry.lock,Pipfile.lock}"
	// builtFiles are what an editable install writes into a Python package, and sources what it compiles them from.
	builtFiles = "{*.so,_version.py}"
	sources    = "*.{c,cc,cpp,h,hpp,pyx,pxd,rs}"
	// versionFiles pick a toolchain's version, and are often ignored.
	versionFiles = "{.python-version,.node-version,.nvmrc,.tool-versions,.java-version,.ruby-version}"
)

// nodeFolders are what Node's package managers install beside a manifest.
var nodeFolders = []string{"node_modules", ".pnp.cjs", ".pnp.loader.mjs", ".yarn/cache", ".yarn/unplugged", ".yarn/install-state.gz"}

// Globs match the tracked files that [Find] needs to know of.
func Globs() []string {
	return []string{"**/" + nodeManifests, "**/" + pythonManifests, "**/" + versionFiles, "**/" + builtFiles, "**/node_modules/**", "**/.pnp.*", "**/.yarn/**", "**/pyvenv.cfg"}
}

// Globs adds to the package's the sources of the set's compiled files.
func (s *Set) Globs() []string {
	if slices.ContainsFunc(s.built, func(name string) bool { return path.Ext(name) == ".so" }) {
		return append(Globs(), "**/"+sources)
	}
	return Globs()
}

// A Set is what a checkout has installed. Its paths are relative to the checkout.
type Set struct {
	checkout string
	tracked  []string

	node, python, built []string
	// active is a virtual environment that the user has activated, if it is outside the checkout.
	active string
	// copied is what each worktree gets.
	copied []string
}

// Find looks beside each manifest of a checkout. tracked are its files that match [Globs].
// If the checkout has a .worktreeinclude, that says what is copied, and only an active environment is added.
func Find(checkout string, tracked []string) *Set {
	s := &Set{checkout: checkout, tracked: tracked}
	dirs := []string{"."}
	for _, file := range tracked {
		if matches(nodeManifests, file) || matches(pythonManifests, file) {
			dirs = append(dirs, path.Dir(file))
		}
	}
	var versions []string
	for _, dir := range slices.Compact(slices.Sorted(slices.Values(dirs))) {
		for _, name := range nodeFolders {
			s.add(&s.node, path.Join(dir, name))
		}
		entries, _ := os.ReadDir(filepath.Join(checkout, dir)) // the user may have removed it
		for _, e := range entries {
			if name := path.Join(dir, e.Name()); matches(versionFiles, name) {
				s.add(&versions, name)
			} else if !e.Type().IsRegular() && disk.Exists(filepath.Join(checkout, name, "pyvenv.cfg")) {
				s.add(&s.python, name)
			}
		}
	}
	for _, file := range tracked {
		if matches("{pyproject.toml,setup.py}", file) {
			s.findBuilt(path.Dir(file))
			s.findBuilt(path.Join(path.Dir(file), "src"))
		}
	}
	if !disk.Exists(filepath.Join(checkout, ".worktreeinclude")) {
		s.copied = slices.Concat(s.node, s.python, s.built, versions)
	}
	for _, variable := range []string{"VIRTUAL_ENV", "CONDA_PREFIX"} {
		active, err := filepath.EvalSymlinks(os.Getenv(variable))
		if err != nil || !filepath.IsAbs(active) {
			continue
		}
		if name, _ := filepath.Rel(checkout, active); filepath.IsLocal(name) && name != "." {
			s.add(&s.copied, name)
		} else if variable == "VIRTUAL_ENV" {
			s.active = active
		}
	}
	return s
}

// findBuilt looks through the Python packages in a folder.
func (s *Set) findBuilt(dir string) {
	entries, _ := os.ReadDir(filepath.Join(s.checkout, dir)) // it may be absent
	inPackage := disk.Exists(filepath.Join(s.checkout, dir, "__init__.py"))
	for _, e := range entries {
		if name := path.Join(dir, e.Name()); e.IsDir() && disk.Exists(filepath.Join(s.checkout, name, "__init__.py")) {
			s.findBuilt(name)
		} else if inPackage && e.Type().IsRegular() && matches(builtFiles, name) {
			s.add(&s.built, name)
		}
	}
}

// add lists what is in the checkout, unless git holds some of it.
func (s *Set) add(list *[]string, name string) {
	if !disk.Exists(filepath.Join(s.checkout, name)) || slices.Contains(*list, name) {
		return
	}
	if !slices.ContainsFunc(s.tracked, func(file string) bool { return policy.Within(file, name) }) {
		*list = append(*list, name)
	}
}

// IsEmpty reports whether a worktree needs nothing of [Set.Copy].
func (s *Set) IsEmpty() bool { return len(s.copied)+len(s.node)+len(s.python) == 0 }

// CanGoStale reports whether [Set.Reinstall] could find anything to do.
func (s *Set) CanGoStale() bool { return len(s.node)+len(s.python)+len(s.built) > 0 || s.active != "" }

func matches(glob, file string) bool { return doublestar.MatchUnvalidated(glob, path.Base(file)) }
