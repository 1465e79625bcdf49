// Package pathset tells which relative paths lie inside which others.
package pathset

import (
	"path"
	"slices"
)

// A Set holds paths, or other names.
type Set map[string]bool

// Of returns the set of the names.
func Of(names []string) Set {
	set := make(Set, len(names))
	for _, name := range names {
		set[name] = true
	}
	return set
}

// WithParents returns the set of the paths and of the folders above them.
func WithParents(paths []string) Set {
	set := Of(paths)
	for _, name := range paths {
		for _, dir := range Parents(name) {
			set[dir] = true
		}
	}
	return set
}

// Covers reports whether a path, or a folder above it, is in the set.
func (s Set) Covers(name string) bool {
	return s[name] || slices.ContainsFunc(Parents(name), func(dir string) bool { return s[dir] })
}

// Parents returns the folders above a path, nearest first.
func Parents(name string) []string {
	var dirs []string
	for dir := path.Dir(name); dir != "." && dir != "/"; dir = path.Dir(dir) {
		dirs = append(dirs, dir)
	}
	return dirs
}
