package deps

import (
	"bytes"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
	"github.com/pelletier/go-toml/v2"

	"swarm/internal/disk"
	"swarm/internal/filetree"
	"swarm/internal/text"
)

// Reinstall is how a tree gets the dependencies that its own manifests ask for.
type Reinstall struct {
	Changed []string // the manifests that differ from the checkout's; none if the copies will do
	// Prepare comes before setup or Install, and Activate at the start of those and of verify. All are scripts.
	Prepare, Activate string
	Install           string // for a project with no setup command
}

// ownEnvironment stands in, in a worktree, for a virtual environment outside the checkout.
const ownEnvironment = ".swarm-venv"

// Reinstall removes the folders in a worktree that no longer fit its manifests, and
// says how to install them again. tracked are the tree's files that match [Set.Globs].
func (s *Set) Reinstall(tree string, tracked []string) (r Reinstall, err error) {
	root, err := os.OpenRoot(tree)
	if err != nil {
		return r, err
	}
	defer root.Close() //nolint:errcheck // it buffers nothing
	absent := func(name string) bool { _, err := root.Lstat(name); return err != nil }
	node, python := slices.DeleteFunc(slices.Clone(s.node), absent), slices.DeleteFunc(slices.Clone(s.python), absent)
	manifests := slices.Compact(slices.Sorted(slices.Values(slices.Concat(s.tracked, tracked))))
	var installs []string

	if changed := s.changed(root, manifests, nodeManifests); len(node) > 0 && len(changed) > 0 {
		r.Changed = changed
		for _, name := range node {
			err = errors.Join(err, root.RemoveAll(name))
			dir, _, _ := strings.Cut(name, ".yarn/")
			installs = append(installs, installNode(root.FS(), path.Dir(dir)))
		}
	}
	recompile := slices.DeleteFunc(s.changed(root, manifests, sources), func(file string) bool {
		return doublestar.MatchUnvalidated("**/{example,sample,test,doc,bench,benchmark,tool,script}{,s}/**", file)
	})
	if changed := append(s.changed(root, manifests, pythonManifests), recompile...); (len(python) > 0 || s.active != "") && len(changed) > 0 {
		r.Changed = append(r.Changed, changed...)
		if len(python) == 0 {
			r.Prepare = text.ShellWords(s.active+"/bin/python") + " -m venv " + ownEnvironment + "\n"
			r.Activate = ". " + ownEnvironment + `/bin/activate; export UV_PROJECT_ENVIRONMENT="$VIRTUAL_ENV"; `
			installs = append(installs, installPython(root.FS(), ".", ownEnvironment))
		}
		for _, name := range python {
			if dir := path.Dir(name); has(root.FS(), dir, "uv.lock") || disk.Blocked(tree, name+"/bin") { // a link leads to the user's own
				err = errors.Join(err, root.RemoveAll(name))
			}
			if !has(root.FS(), path.Dir(name), "uv.lock") {
				r.Prepare += text.ShellWords(s.checkoutPython(name)) + " -m venv --clear " + text.ShellWords(name) + "\n"
			}
			installs = append(installs, installPython(root.FS(), path.Dir(name), path.Base(name)))
		}
	}
	for _, name := range s.built {
		if len(recompile) > 0 && path.Ext(name) == ".so" {
			err = errors.Join(err, root.RemoveAll(name))
		}
	}
	r.Install = strings.Join(slices.Compact(slices.Sorted(slices.Values(installs))), "\n")
	return r, err
}

// checkoutPython returns the interpreter that one of the checkout's virtual environments was made from.
func (s *Set) checkoutPython(environment string) string {
	python, err := filepath.EvalSymlinks(filepath.Join(s.checkout, environment, "bin/python"))
	if err != nil || strings.HasPrefix(python, s.checkout+"/") {
		return "python3"
	}
	return python
}

// changed lists the manifests of a kind that ask for other things in the tree than in the checkout.
func (s *Set) changed(tree *os.Root, files []string, kind string) (changed []string) {
	for _, name := range files {
		if !matches(kind, name) || isSample(name) {
			continue
		}
		// A file that is missing asks for nothing.
		before, _ := os.ReadFile(filepath.Join(s.checkout, name))
		after, _ := filetree.Read(tree, name, 1<<30)
		if !bytes.Equal(before, after) && !reflect.DeepEqual(demands(name, before), demands(name, after)) {
			changed = append(changed, name)
		}
	}
	return changed
}

func isSample(file string) bool {
	return slices.ContainsFunc(strings.Split(file, "/"), func(part string) bool {
		return slices.Contains([]string{"testdata", "fixtures", "__fixtures__", "node_modules"}, part)
	})
}

// demands returns the part of a manifest that decides what is installed. A change to a test script or a linter's settings does not.
func demands(name string, text []byte) any {
	var pkg struct {
		Name, Dependencies, DevDependencies, OptionalDependencies, PeerDependencies any
		Overrides, Resolutions, Pnpm, Workspaces, PackageManager, Bin               any
		Scripts                                                                     struct{ Preinstall, Install, Postinstall, Prepare any }
	}
	var project struct {
		Build   any `toml:"build-system"`
		Groups  any `toml:"dependency-groups"`
		Project struct {
			Name, Dependencies, Scripts any
			Optional                    any `toml:"optional-dependencies"`
			EntryPoints                 any `toml:"entry-points"`
		}
		Tool struct{ Uv, Poetry, Setuptools any }
	}
	switch name = path.Base(name); {
	case name == "package.json" && json.Unmarshal(text, &pkg) == nil:
		return pkg
	case name == "pyproject.toml" && toml.Unmarshal(text, &project) == nil:
		return project
	}
	return strings.ReplaceAll(string(text), "\r\n", "\n")
}

// InstallCommand returns the command that installs what a lock file in dir names, or "" if there is none.
func InstallCommand(tree fs.FS, dir string) string {
	for _, lock := range [][2]string{
		{"pnpm-lock.yaml", "pnpm install --frozen-lockfile"},
		{"yarn.lock", "yarn install --frozen-lockfile"},
		{"bun.lock*", "bun install --frozen-lockfile"},
		{"package-lock.json", "npm ci"},
		{"npm-shrinkwrap.json", "npm ci"},
	} {
		if has(tree, dir, lock[0]) {
			return lock[1]
		}
	}
	return ""
}

// installNode installs the workspace that dir belongs to.
func installNode(tree fs.FS, dir string) string {
	for above := dir; ; above = path.Dir(above) {
		if command := InstallCommand(tree, above); command != "" {
			return inFolder(above, command)
		} else if above == "." {
			return inFolder(dir, "npm install")
		}
	}
}

// installPython fills an empty virtual environment, named from dir.
func installPython(tree fs.FS, dir, environment string) string {
	activate := ". " + text.ShellWords(environment+"/bin/activate") + " && "
	switch {
	case has(tree, dir, "uv.lock"):
		return inFolder(dir, "UV_PROJECT_ENVIRONMENT="+text.ShellWords(environment)+" uv sync --locked")
	case has(tree, dir, "poetry.lock"):
		return inFolder(dir, activate+"poetry install")
	}
	command := activate + "python -m pip install"
	files, _ := fs.Glob(tree, path.Join(dir, "requirements*.txt")) // the pattern is well formed
	for _, file := range files {
		command += " -r " + text.ShellWords(path.Base(file))
	}
	if has(tree, dir, "pyproject.toml") && len(files) == 0 || has(tree, dir, "setup.py") || holds(tree, path.Join(dir, "pyproject.toml"), "[project]") {
		command += " -e '.[test,tests,dev]'" // pip passes over an extra that is not there
	}
	return inFolder(dir, command)
}

func has(tree fs.FS, dir, glob string) bool {
	sub, err := fs.Sub(tree, dir)
	if err != nil {
		return false
	}
	found, _ := fs.Glob(sub, glob) // the patterns are well formed
	return len(found) > 0
}

func holds(tree fs.FS, name, text string) bool {
	content, _ := fs.ReadFile(tree, name) // what cannot be read holds nothing
	return bytes.Contains(content, []byte(text))
}

func inFolder(dir, command string) string {
	return "(cd " + text.ShellWords("./"+dir) + " && " + command + ")"
}
