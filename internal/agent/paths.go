package agent

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"swarm/internal/disk"
	"swarm/internal/filetree"
)

// A location is a place inside one of the agent's folders, with no link left in its name.
type location struct {
	root *os.Root
	name string
	// given is the path as the model gave it.
	given string
}

func (l location) path() string { return filepath.Join(l.root.Name(), l.name) }

// offLimits is the error for a path that no grant opens to the file tools.
type offLimits string

func (e offLimits) Error() string { return string(e) }

func (t *toolbox) cwd() string { return filepath.Join(t.roots[0].Name(), t.job.Place.Cwd) }

// locate finds where a model's path really leads. The os.Root is what confines
// a tool; this keeps it out of .git, and lets policy judge the true name.
func (t *toolbox) locate(path string) (location, error) {
	full := t.job.Gate.OnHost(path)
	switch {
	case path == "~" || strings.HasPrefix(path, "~/"):
		return location{}, offLimits(path + " is outside the project")
	case !filepath.IsAbs(path):
		full = filepath.Join(t.cwd(), path)
	}
	full, err := resolve(filepath.Clean(full), 0)
	if err != nil {
		return location{}, err
	}
	root, name := t.roots.Find(full)
	if root == nil {
		return location{}, offLimits(path + " is outside the project")
	}
	if slices.ContainsFunc(strings.Split(name, "/"), func(part string) bool { return strings.EqualFold(part, ".git") }) {
		return location{}, offLimits(path + " is inside .git")
	}
	return location{root, name, path}, nil
}

// policyPath is a file's path as the rules take it.
func (t *toolbox) policyPath(file location) string {
	if file.root == t.roots[0] {
		return file.name
	}
	return file.path()
}

// startDir returns the folder in which a command is to start, from the top of the agent's own.
func (t *toolbox) startDir(given string) (string, error) {
	if given == "" {
		return t.job.Place.Cwd, nil
	}
	dir, err := t.locate(given)
	if err != nil {
		return "", err
	}
	if dir.root != t.roots[0] || !filetree.StampOf(dir.root.Lstat(dir.name)).Mode.IsDir() {
		return "", fmt.Errorf("cwd: %s is not a directory of the project", given)
	}
	return dir.name, nil
}

// resolve is disk.RealPath for a path whose end may not exist yet.
func resolve(path string, links int) (string, error) {
	if real, err := disk.RealPath(path); err == nil {
		return real, nil
	}
	const maxLinks = 40
	if links > maxLinks {
		return "", fmt.Errorf("%s: too many links", filepath.Base(path))
	}
	dir, err := resolve(filepath.Dir(path), links)
	if err != nil {
		return "", err
	}
	path = filepath.Join(dir, filepath.Base(path))
	target, err := os.Readlink(path)
	if err != nil {
		return path, nil //nolint:nilerr // it is no link
	}
	if !filepath.IsAbs(target) {
		target = filepath.Join(dir, target)
	}
	return resolve(target, links+1)
}

// modelPath is the path that the model should use for a file.
func (t *toolbox) modelPath(root *os.Root, name string) string {
	full := filepath.Join(root.Name(), name)
	if rel, err := filepath.Rel(t.cwd(), full); err == nil && root == t.roots[0] {
		return rel
	}
	return full
}

// fileError puts a file's error in the model's terms.
func fileError(path string, err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return fmt.Errorf("%s: %w", path, pathErr.Err)
	}
	return err
}
