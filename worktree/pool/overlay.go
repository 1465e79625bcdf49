package pool

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"swarm/internal/disk"
	"swarm/internal/filetree"
	"swarm/internal/overlay"
	"swarm/internal/pathset"
	"swarm/worktree/internal/object"
)

// What an overlayTree has in its folder, beside a workdir's.
const (
	recordFile = "below"     // its overlayRecord
	treeMount  = "mount"     // for the overlay of the files
	gitMount   = "git-mount" // for the overlay of the git folder, which spares a copy of the index
)

// An overlayRecord is what another process needs to read an overlayTree.
type overlayRecord struct {
	Lower []string // the layers below the thread's, from the slot's folder
}

// overlayTree is the [Tree] of an overlayBackend: a top layer for one lease, in a folder inside its base's slot.
type overlayTree struct {
	workdir
	trackedOnly bool // see Lease

	// The rest is nil in a tree that is only salvaged.
	backend      *overlayBackend
	layer        *layer
	files, index *overlay.Mount
}

// openOverlay returns the tree that a killed process left in a folder. After a restart it
// returns nil for one that had not all reached the disk.
func (p *Pool) openOverlay(s *slot, dir string, restarted bool) (*overlayTree, error) {
	t := &overlayTree{workdir: p.checkouts.workdir(dir)}
	record, err := disk.ReadJSON[overlayRecord](t.file(recordFile))
	if record == nil || err != nil {
		return nil, err
	}
	t.layers = overlay.Stack{t.root()}
	for _, name := range record.Lower {
		if _, err := os.Stat(s.file(name)); err != nil && restarted {
			return nil, nil
		} else if err != nil {
			return nil, err
		}
		t.layers = append(t.layers, s.file(name))
	}
	t.lift = t.layers.Lift
	return t, t.layers.Recover(t.file(treeMount))
}

func (t *overlayTree) Folder() string { return t.dir }

func (t *overlayTree) Dirs() Dirs {
	dirs := Dirs{Path: t.root(), GitDir: t.file(gitFolder), CommonDir: t.git.CommonDir}
	if t.files != nil {
		dirs.Path, dirs.SandboxedGitDir = t.files.Path, t.index.Path
	}
	return dirs
}

func (t *overlayTree) Begin(ctx context.Context, lease Lease) (err error) {
	l, git := t.layer, t.file(gitFolder)
	t.known, t.trackedOnly, t.layers = knownFiles{}, lease.TrackedOnly, overlay.Stack{t.root()}
	for _, name := range l.lower {
		t.layers = append(t.layers, l.base.slot.file(name))
	}
	t.lift = t.layers.Lift
	err = errors.Join(os.Mkdir(t.root(), 0o777), os.MkdirAll(git+"/"+sandboxedFolder, 0o700), os.WriteFile(git+"/HEAD", []byte(lease.Base+"\n"), 0o600),
		shareIndex(l.index(), t.file(indexFile)), disk.WriteJSON(t.file(recordFile), overlayRecord{l.lower}))
	if err == nil && lease.Checkpoint != "" {
		err = t.resume(ctx, lease.Checkpoint)
	}
	if err != nil {
		return err
	}
	files, err := t.backend.holder.Mount(t.file(treeMount), t.layers)
	if err != nil {
		return err
	}
	if t.index, err = t.backend.holder.Mount(t.file(gitMount), overlay.Stack{git + "/" + sandboxedFolder, l.file(gitFolder)}); err != nil {
		return errors.Join(err, files.Close())
	}
	t.files, t.lift = files, files.Lift
	return nil
}

// resume writes a checkpoint into the top layers, which are not mounted yet.
func (t *overlayTree) resume(ctx context.Context, checkpoint string) error {
	// Commands will write to this index, so it must be a copy.
	index := t.file(gitFolder + "/" + sandboxedFolder + "/index")
	if err := filetree.CopyFile(t.file(indexFile), index); err != nil {
		return err
	}
	return t.writeCheckpoint(ctx, t.layer.tree, checkpoint, index, t.hide)
}

// hide is the clearer of a top layer that is empty, and not mounted.
func (t *workdir) hide(ctx context.Context, tree string, paths []string) (files []string, err error) {
	emptied := pathset.Set{}
	for _, name := range paths {
		// The nearest of the path and its folders that the tree has.
		var nearest object.Entry
		var absent []string
		for _, at := range append([]string{name}, pathset.Parents(name)...) {
			if nearest, err = t.objects.Lookup(ctx, tree, at); err != nil {
				return nil, err
			} else if !nearest.Absent() {
				break
			}
			absent = append(absent, at)
		}
		switch {
		case len(absent) == 0 && !nearest.IsTree():
			files = append(files, name)
		case len(absent) == 0 || nearest.IsBlob(): // the folder or file that takes its place hides it
		default:
			if err := t.layers.Hide(name); err != nil {
				return nil, err
			}
			maps.Copy(emptied, pathset.Of(absent[1:]))
		}
	}
	for _, dir := range slices.Backward(slices.Sorted(maps.Keys(emptied))) {
		if err := t.layers.HideIfEmpty(dir); err != nil {
			return nil, err
		}
	}
	return files, nil
}

// Capture reads the top layer, and stores what differs from those below.
func (t *overlayTree) Capture(ctx context.Context, base string, _ bool) (captured Captured, err error) {
	tree, err := t.objects.Tree(ctx, base)
	if err != nil {
		return Captured{}, err
	}
	capture := func() error {
		found, err := t.scan()
		if err == nil {
			captured, err = t.storeFindings(ctx, tree, found, t.trackedOnly)
		}
		return err
	}
	if t.files == nil {
		err = capture()
		return captured, err
	}
	// A process that is still running may delete a file meanwhile. Git takes what is left of that for a device, and fails.
	for range 3 {
		if err = t.files.Still(capture); err == nil {
			break
		}
	}
	return captured, err
}

func (t *overlayTree) scan() (*findings, error) {
	changes, err := t.layers.Changes()
	if err != nil {
		return nil, fmt.Errorf("reading the worktree's top layer: %w", err)
	}
	found := &findings{altered: changes.Altered, added: changes.Added, missing: map[string]filetree.Stamp{}, originals: changes.Gone}
	for _, name := range slices.Sorted(maps.Keys(changes.Gone)) {
		if found.missing[name], err = stampOf(changes.Gone[name]); err != nil {
			return nil, err
		}
		found.altered = append(found.altered, name)
	}
	return found, nil
}

// Release unmounts the tree. One that holds unsaved work stays on disk, and keeps its layers as they are.
func (t *overlayTree) Release(saved bool) {
	var err error
	if t.files != nil {
		err = errors.Join(t.files.Close(), t.index.Close())
	}
	if saved {
		t.backend.leave(t.layer)
		t.backend.pool.background.Go(func() error { return errors.Join(err, filetree.RemoveAll(t.dir)) })
	}
}

// shareIndex puts an index of the host's in a second place. Git replaces an
// index and never writes into it, so a link is as good as a copy.
func shareIndex(from, to string) error {
	if err := os.MkdirAll(filepath.Dir(to), 0o700); err != nil || os.Link(from, to) == nil {
		return err
	}
	return filetree.CopyFile(from, to)
}
