package pool

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"swarm/internal/filetree"
	"swarm/internal/pathset"
	"swarm/worktree/internal/gitcmd"
	"swarm/worktree/internal/object"
)

// Prepare resets the files if it can, and otherwise checks them out anew. It may be called again after a failure.
func (t *manifestTree) Prepare(ctx context.Context, base string) error {
	started := time.Now()
	tree, err := t.objects.Tree(ctx, base)
	if err != nil {
		return err
	}
	plan, err := t.checkouts.planExtras(ctx, tree)
	if err != nil {
		return err
	}
	// A reset is short, and stopping halfway would cost the whole worktree.
	reused := t.manifest != nil && t.reset(context.WithoutCancel(ctx), tree, plan.key) == nil
	if !reused {
		if err := t.checkOut(ctx, tree); err != nil {
			return err
		}
	}
	t.found = nil
	if t.manifest.PrepareKey != plan.key {
		if err := t.addExtras(ctx, base, plan); err != nil {
			return err
		}
	}
	if !reused {
		t.manifest.Cost = time.Since(started)
	}
	if !reusable(t.dir) {
		if err := t.manifest.save(t.dir); err != nil {
			return err
		}
	}
	t.found = &findings{}
	return nil
}

// checkOut fills a slot from nothing.
func (t *manifestTree) checkOut(ctx context.Context, tree string) error {
	t.manifest = nil
	m := &manifest{Tree: tree, Settings: t.checkoutSettings()}
	err := errors.Join(invalidate(t.dir), filetree.RemoveAll(t.root()), gitcmd.RemoveIndex(t.file(indexFile)))
	if err != nil {
		return err
	}
	if err := os.Mkdir(t.root(), 0o777); err != nil {
		return err
	}
	if err := t.command("read-tree", "--reset", "-u", tree).Do(ctx); err != nil {
		return err
	}
	if err := os.WriteFile(t.path(".git"), t.gitLink(), 0o666); err != nil {
		return err
	}
	if m.Files, err = m.record(t.root()); err != nil {
		return err
	}
	t.manifest = m
	return nil
}

// checkoutSettings sums up what, beside the tree, decides the bytes that git writes.
func (t *manifestTree) checkoutSettings() string {
	c := t.git.Config
	sum := sha256.New()
	for _, key := range slices.Sorted(maps.Keys(c)) {
		if strings.HasPrefix(key, "filter.") || slices.Contains([]string{"core.autocrlf", "core.eol", "core.symlinks", "core.attributesfile"}, key) {
			fmt.Fprintf(sum, "%s=%s\x00", key, c[key])
		}
	}
	attributes, _ := os.ReadFile(filepath.Join(t.git.CommonDir, "info", "attributes")) // usually absent
	sum.Write(attributes)
	return string(sum.Sum(nil))
}

var errNeedsCheckout = errors.New("the worktree needs a fresh checkout")

// reset takes a used worktree to the tree, touching only the paths that differ.
// What addExtras added stays if it is untouched and was made from the same key.
func (t *manifestTree) reset(ctx context.Context, tree, key string) (err error) {
	m, found := t.manifest, t.found
	if found == nil {
		if found, err = m.scan(t.root()); err != nil {
			return err
		}
	}
	changes, err := t.objects.Diff(ctx, m.Tree, tree)
	if err != nil {
		return err
	}
	if t.checkoutSettings() != m.Settings || changesAttributes(changes) {
		return errNeedsCheckout
	}
	stale := slices.Concat(found.added, found.altered, object.Paths(changes))
	if m.PrepareKey != key || touches(slices.Concat(found.altered, object.Paths(changes)), m.Prepared) {
		stale = append(stale, m.Prepared...)
		m.Prepared, m.PrepareKey = nil, ""
	}
	if m.Tree != tree || m.PrepareKey != key {
		if err := invalidate(t.dir); err != nil {
			return err
		}
	}
	m.Tree = tree
	return t.restore(ctx, stale, changes, found.folders)
}

// changesAttributes reports whether the changes may alter how git writes other files.
func changesAttributes(changes []object.Change) bool {
	return slices.ContainsFunc(changes, func(c object.Change) bool { return path.Base(c.Path) == ".gitattributes" })
}

// touches reports whether any of the paths is one of the roots, or inside or above one.
func touches(paths, roots []string) bool {
	if len(roots) == 0 {
		return false
	}
	inside, above := pathset.Of(roots), pathset.Of(paths)
	return slices.ContainsFunc(paths, inside.Covers) || slices.ContainsFunc(roots, above.Covers)
}

// restore makes the stale paths as the manifest's tree has them, makes the
// changes to the index, gives the folders their modes back, and records it all.
func (t *manifestTree) restore(ctx context.Context, stale []string, changes []object.Change, folders map[string]fs.FileMode) error {
	for dir, mode := range folders {
		if err := os.Chmod(t.path(dir), mode); err != nil {
			return err
		}
	}
	files, err := t.clear(ctx, t.manifest.Tree, stale)
	if err != nil {
		return err
	}
	if err := t.update(ctx, changes, files); err != nil {
		return err
	}
	if slices.Contains(stale, ".git") {
		if err := os.WriteFile(t.path(".git"), t.gitLink(), 0o666); err != nil {
			return err
		}
	}
	return t.manifest.update(t.root(), slices.AppendSeq(stale, maps.Keys(folders)))
}

// update makes the changes in the host's index, and writes the files as that has them.
func (t *workdir) update(ctx context.Context, changes []object.Change, files []string) error {
	// Git reads again every file that is as young as its index, which after a
	// checkout is thousands. They are known to be unchanged.
	trustIndex := func() error {
		return errors.Join(os.RemoveAll(t.file(indexFile+".lock")), os.Chtimes(t.file(indexFile), time.Time{}, time.Now().Add(time.Minute)))
	}
	if len(changes) > 0 {
		if err := errors.Join(trustIndex(), t.objects.Stage(ctx, t.command(), changes)); err != nil {
			return err
		}
	}
	if len(files) > 0 {
		if err := errors.Join(trustIndex(), checkOutFiles(ctx, t.command(), files)); err != nil {
			return err
		}
	}
	return nil
}

func checkOutFiles(ctx context.Context, git gitcmd.Command, files []string) error {
	return git.With("checkout-index", "--force", "--index", "-z", "--stdin").Feed(files, "\x00").Do(ctx)
}

// clear is the clearer of a checkout.
func (t *manifestTree) clear(ctx context.Context, tree string, paths []string) (files []string, err error) {
	// A folder sorts before its content, so a link in a folder's place is
	// gone before anything could be removed through it.
	paths = slices.Compact(slices.Sorted(slices.Values(paths)))
	for _, name := range paths {
		if err := filetree.RemoveAll(t.path(name)); err != nil {
			return nil, err
		}
	}
	for _, name := range paths {
		e, err := t.objects.Lookup(ctx, tree, name)
		if err != nil {
			return nil, err
		}
		if !e.Leaf().Absent() {
			files = append(files, name)
			continue
		}
		for _, dir := range pathset.Parents(name) {
			if e, err := t.objects.Lookup(ctx, tree, dir); err != nil {
				return nil, err
			} else if e.IsTree() || e.Mode == object.ModeSubmodule || unix.Rmdir(t.path(dir)) == unix.ENOTEMPTY {
				break
			}
		}
	}
	return files, nil
}
