package worktree

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/bmatcuk/doublestar/v4"
)

// Tree returns a commit's tree. Given a tree, it returns that tree.
func (r *Repo) Tree(ctx context.Context, commit string) (string, error) {
	if _, cached := r.objects.trees.get(commit); cached {
		return commit, nil
	}
	if root, known := r.objects.roots.Load(commit); known {
		return root.(string), nil
	}
	o, err := r.objects.read(ctx, commit)
	if err != nil {
		return "", err
	}
	if o.kind == "tree" {
		return commit, nil
	}
	line, _, _ := bytes.Cut(o.data, []byte("\n"))
	id, ok := strings.CutPrefix(string(line), "tree ")
	if !ok || o.kind != "commit" {
		return "", fmt.Errorf("object %s is not a commit", commit)
	}
	if len(commit) == len(id) { // an ID, not a name that may move
		r.objects.roots.Store(commit, id)
	}
	return id, nil
}

// Has reports whether the repository holds the commit.
func (r *Repo) Has(ctx context.Context, commit string) (bool, error) {
	_, err := r.objects.read(ctx, commit)
	if missing := new(*missingObject); errors.As(err, missing) {
		return false, nil
	}
	return err == nil, err
}

// listingCache holds the last tree that was listed whole.
type listingCache struct {
	mu    sync.Mutex
	tree  string
	files []change
}

// list returns every file, link and submodule in a commit, sorted. The slice is shared.
func (r *Repo) list(ctx context.Context, commit string) ([]change, error) {
	root, err := r.Tree(ctx, commit)
	if err != nil {
		return nil, err
	}
	r.listing.mu.Lock()
	defer r.listing.mu.Unlock()
	if r.listing.tree != root {
		files, err := r.objects.diffTrees(ctx, "", root)
		if err != nil {
			return nil, err
		}
		r.listing.tree, r.listing.files = root, files
	}
	return r.listing.files, nil
}

// matching returns the files and links of a commit that match any of the globs.
func (r *Repo) matching(ctx context.Context, commit string, globs []string) ([]change, error) {
	patterns := make([]string, len(globs))
	for i, glob := range globs {
		if !doublestar.ValidatePattern(glob) {
			return nil, fmt.Errorf("glob %q: %w", glob, doublestar.ErrBadPattern)
		}
		patterns[i] = path.Clean(glob)
		if strings.HasSuffix(glob, "/") || glob == "." {
			patterns[i] = path.Join(glob, "**")
		}
	}
	all, err := r.list(ctx, commit)
	var found []change
	for _, file := range all {
		matches := func(pattern string) bool {
			// A name such as "[id].tsx" also stands for itself.
			return pattern == file.path || doublestar.MatchUnvalidated(pattern, file.path)
		}
		if file.to.isBlob() && (len(globs) == 0 || slices.ContainsFunc(patterns, matches)) {
			found = append(found, file)
		}
	}
	return found, err
}

// Files returns the sorted paths in a commit that match any of the doublestar
// globs, or all of them if there are none. "dir/" means all that is in dir.
func (r *Repo) Files(ctx context.Context, commit string, globs []string) ([]string, error) {
	found, err := r.matching(ctx, commit, globs)
	return pathsOf(found), err
}

// ReadFile returns a file's content in a commit, following symbolic links
// that stay inside it. A missing file is an [fs.ErrNotExist].
func (r *Repo) ReadFile(ctx context.Context, commit, name string) ([]byte, error) {
	root, err := r.Tree(ctx, commit)
	if err != nil {
		return nil, err
	}
	fail := func(err error) ([]byte, error) { return nil, &fs.PathError{Op: "read", Path: name, Err: err} }
	const maxLinks = 40
	rest, done := path.Clean(name), ""
	for links := 0; links < maxLinks; {
		if path.IsAbs(rest) || rest == ".." || strings.HasPrefix(rest, "../") {
			return fail(errors.New("outside the repository: paths are relative to its root"))
		}
		var part string
		part, rest, _ = strings.Cut(rest, "/")
		e, err := r.objects.lookup(ctx, root, path.Join(done, part))
		switch {
		case err != nil:
			return nil, err
		case part == "." || e.isTree() && rest == "":
			return fail(errors.New("is a folder"))
		case e.isTree():
			done = path.Join(done, part)
			continue
		case e.mode == modeSubmodule:
			return fail(fmt.Errorf("%s is a submodule, which only a thread can read", path.Join(done, part)))
		case e.absent() || e.mode != modeSymlink && rest != "":
			return fail(fs.ErrNotExist)
		}
		blob, err := r.objects.read(ctx, e.id)
		if err != nil || e.mode != modeSymlink {
			return blob.data, err
		}
		if path.IsAbs(string(blob.data)) {
			done = ""
		}
		rest, done = path.Join(done, string(blob.data), rest), ""
		links++
	}
	return fail(errors.New("too many symbolic links"))
}

// SameIn reports whether each path has the same content and mode in both commits.
func (r *Repo) SameIn(ctx context.Context, a, b string, paths []string) (bool, error) {
	changes, err := r.diff(ctx, a, b)
	asked := setOf(paths)
	return err == nil && !slices.ContainsFunc(changes, func(c change) bool { return within(c.path, asked) }), err
}

// HasMarkers returns those of the paths that hold a conflict marker in the commit.
func (r *Repo) HasMarkers(ctx context.Context, commit string, paths []string) ([]string, error) {
	root, err := r.Tree(ctx, commit)
	if err != nil {
		return nil, err
	}
	var marked []string
	for _, name := range paths {
		text, err := r.textAt(ctx, root, name)
		if err != nil {
			return nil, err
		}
		for line := range strings.Lines(text) {
			if isMarker(line, '<') || isMarker(line, '>') {
				marked = append(marked, name)
				break
			}
		}
	}
	return marked, nil
}

// textAt returns the text of a file in a tree, or "" for anything else.
func (r *Repo) textAt(ctx context.Context, root, name string) (string, error) {
	e, err := r.objects.lookup(ctx, root, name)
	if err != nil || !e.isBlob() {
		return "", err
	}
	blob, err := r.objects.read(ctx, e.id)
	if err != nil || isBinary(blob.data) {
		return "", err
	}
	return string(blob.data), nil
}

// isMarker reports whether a line opens or closes a conflict: seven or more of
// the sign, then a label.
func isMarker(line string, sign rune) bool {
	rest := strings.TrimLeft(line, string(sign))
	return len(line)-len(rest) >= 7 && strings.HasPrefix(rest, " ")
}

// isBinary is git's rule: a NUL near the start.
func isBinary(data []byte) bool { return bytes.IndexByte(data[:min(len(data), 8000)], 0) >= 0 }
