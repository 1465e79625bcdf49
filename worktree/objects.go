package worktree

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"swarm/worktree/internal/object"
)

// Objects reads what commits hold, and makes new ones.
//
// It is an object.Store with fewer methods. Packages pool and checkout convert
// it back, which no package outside this folder can.
type Objects object.Store

func (o *Objects) store() *object.Store { return (*object.Store)(o) }

// Has reports whether the repository holds the commit.
func (o *Objects) Has(ctx context.Context, commit string) (bool, error) {
	_, err := o.store().Read(ctx, commit)
	if errors.Is(err, object.ErrMissing) {
		return false, nil
	}
	return err == nil, err
}

// SameTree reports whether a commit from the past is still there, and holds the same files as another.
func (o *Objects) SameTree(ctx context.Context, old, commit string) (bool, error) {
	if has, err := o.Has(ctx, old); !has || old == commit || err != nil {
		return has, err
	}
	before, err := o.Tree(ctx, old)
	if err != nil {
		return false, err
	}
	now, err := o.Tree(ctx, commit)
	return before == now, err
}

// Sync makes every object that has been stored survive a power cut. Moving a branch does so too.
func (o *Objects) Sync() error { return o.store().Sync() }

// Tree returns a commit's tree. Given a tree, it returns that tree.
func (o *Objects) Tree(ctx context.Context, commit string) (string, error) {
	return o.store().Tree(ctx, commit)
}

// Commit stores a commit of a tree (or of another commit's tree) and returns
// it. It moves no branch, needs no git identity, and signs if commit.gpgsign is set.
func (o *Objects) Commit(ctx context.Context, tree string, parents []string, message string) (string, error) {
	tree, err := o.Tree(ctx, tree)
	if err != nil {
		return "", err
	}
	return o.store().Commit(ctx, tree, parents, message)
}

// Committer returns the name and address that commits carry.
func (o *Objects) Committer(ctx context.Context) (name, email string, err error) {
	return o.store().Committer(ctx)
}

// SignOff adds the user's Signed-off-by to a commit message.
func (o *Objects) SignOff(ctx context.Context, message string) (string, error) {
	return o.store().SignOff(ctx, message)
}

// matching returns the files and links of a commit that match any of the globs.
func matching(ctx context.Context, objects *object.Store, commit string, globs []string) ([]object.Change, error) {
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
	all, err := objects.List(ctx, commit)
	var found []object.Change
	for _, file := range all {
		matches := func(pattern string) bool {
			// A name such as "[id].tsx" also stands for itself.
			return pattern == file.Path || doublestar.MatchUnvalidated(pattern, file.Path)
		}
		if file.To.IsBlob() && (len(globs) == 0 || slices.ContainsFunc(patterns, matches)) {
			found = append(found, file)
		}
	}
	return found, err
}

// Files returns the sorted paths in a commit that match any of the doublestar
// globs, or all of them if there are none. "dir/" means all that is in dir.
func (o *Objects) Files(ctx context.Context, commit string, globs []string) ([]string, error) {
	found, err := matching(ctx, o.store(), commit, globs)
	return object.Paths(found), err
}

// ReadFile returns a file's content in a commit, following symbolic links
// that stay inside it. A missing file is an [fs.ErrNotExist].
func (o *Objects) ReadFile(ctx context.Context, commit, name string) ([]byte, error) {
	_, content, err := o.Follow(ctx, commit, name)
	return content, err
}

// Follow is ReadFile that also returns the path which any links led to.
func (o *Objects) Follow(ctx context.Context, commit, name string) (string, []byte, error) {
	root, err := o.Tree(ctx, commit)
	if err != nil {
		return "", nil, err
	}
	fail := func(err error) (string, []byte, error) {
		return "", nil, &fs.PathError{Op: "read", Path: name, Err: err}
	}
	const maxLinks = 40
	rest, done := path.Clean(name), ""
	for links := 0; links < maxLinks; {
		if path.IsAbs(rest) || rest == ".." || strings.HasPrefix(rest, "../") {
			return fail(errors.New("outside the repository: paths are relative to its root"))
		}
		var part string
		part, rest, _ = strings.Cut(rest, "/")
		e, err := o.store().Lookup(ctx, root, path.Join(done, part))
		switch {
		case err != nil:
			return "", nil, err
		case part == "." || e.IsTree() && rest == "":
			return fail(errors.New("is a folder"))
		case e.IsTree():
			done = path.Join(done, part)
			continue
		case e.Mode == object.ModeSubmodule:
			return fail(fmt.Errorf("%s is a submodule, which only a thread can read", path.Join(done, part)))
		case e.Absent() || e.Mode != object.ModeSymlink && rest != "":
			return fail(fs.ErrNotExist)
		}
		blob, err := o.store().Read(ctx, e.ID)
		if err != nil || e.Mode != object.ModeSymlink {
			return path.Join(done, part), blob.Data, err
		}
		if path.IsAbs(string(blob.Data)) {
			done = ""
		}
		rest, done = path.Join(done, string(blob.Data), rest), ""
		links++
	}
	return fail(errors.New("too many symbolic links"))
}
