package pool

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"syscall"

	"swarm/internal/filetree"
	"swarm/internal/overlay"
	"swarm/worktree/internal/object"
)

// What the slot of a base has beside its checkout. Its lock covers both.
const (
	layersFolder  = "layers"
	threadsFolder = "threads" // a folder for each overlayTree
)

// maxLayer is the number of changed files above which an idle base is moved to a
// commit, so that the layers of the commits that follow are small again.
const maxLayer = 300

// overlayBackend is the [Backend] that gives each lease an overlay on a shared base.
type overlayBackend struct {
	pool   *Pool
	holder *overlay.Holder
	// building is held, as a lock that can be given up on, to make a layer or to prepare a base.
	building chan struct{}

	mu     sync.Mutex
	bases  []*base
	layers map[string]*layer // by their trees
}

// A base is a prepared checkout that no thread writes to. It is changed only while no lease uses it.
type base struct {
	slot  *slot
	ready bool
	users int
}

// A layer is what turns a base into one tree. Each is made straight from the base, since more layers slow every look-up.
type layer struct {
	base  *base
	name  string // of its folder, from the slot's
	tree  string
	lower []string // the folders of files that make the tree, from the slot's
	users int
}

func (l *layer) file(name string) string { return l.base.slot.file(filepath.Join(l.name, name)) }

// index is the tree's, in the folder that lies below each command's git folder.
func (l *layer) index() string { return l.file(gitFolder + "/index") }

func (b *overlayBackend) Prepare(ctx context.Context, commit string) (Tree, error) {
	l, err := b.enter(ctx, commit)
	if err != nil {
		return nil, err
	}
	dir, err := newFolder(l.base.slot.file(threadsFolder))
	if err != nil {
		b.leave(l)
		return nil, err
	}
	return &overlayTree{workdir: b.pool.checkouts.workdir(dir), backend: b, layer: l}, nil
}

func newFolder(parent string) (string, error) {
	if err := os.MkdirAll(parent, 0o700); err != nil {
		return "", err
	}
	return os.MkdirTemp(parent, "")
}

// enter returns the layer of a commit, and counts the caller as its user.
func (b *overlayBackend) enter(ctx context.Context, commit string) (*layer, error) {
	tree, err := b.pool.objects.Tree(ctx, commit)
	if err != nil {
		return nil, err
	}
	if l := b.use(tree, nil); l != nil {
		return l, nil
	}
	select {
	case b.building <- struct{}{}:
		defer func() { <-b.building }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	if l := b.use(tree, nil); l != nil {
		return l, nil
	}
	from, changes, err := b.baseFor(ctx, commit, tree)
	if err != nil {
		return nil, err
	}
	l, err := from.newLayer(ctx, tree, changes)
	if err != nil {
		return nil, err
	}
	return b.use(tree, l), nil
}

// use counts a user of a tree's layer, if there is one. made, unless it is nil, is a new one.
func (b *overlayBackend) use(tree string, made *layer) *layer {
	b.mu.Lock()
	defer b.mu.Unlock()
	if made != nil {
		b.layers[tree] = made
	}
	l := b.layers[tree]
	if l != nil {
		l.users++
		l.base.users++
	}
	return l
}

func (b *overlayBackend) leave(l *layer) {
	b.mu.Lock()
	defer b.mu.Unlock()
	l.users--
	l.base.users--
}

// dropUnused deletes the layers that have no user, and returns the bases that have none. Only whoever holds b.building can give them one.
func (b *overlayBackend) dropUnused() (idle []*base) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for tree, l := range b.layers {
		if l.users == 0 {
			delete(b.layers, tree)
			b.pool.background.Go(func() error { return filetree.RemoveAll(l.file("")) })
		}
	}
	return slices.DeleteFunc(slices.Clone(b.bases), func(one *base) bool { return one.users > 0 })
}

// baseFor returns a base that differs from a tree only by files that a layer can hold, and those.
func (b *overlayBackend) baseFor(ctx context.Context, commit, tree string) (*base, []object.Change, error) {
	plan, err := b.pool.checkouts.planExtras(ctx, tree)
	if err != nil {
		return nil, nil, err
	}
	idle := b.dropUnused()
	for _, one := range b.bases {
		if !one.ready {
			continue
		}
		m := one.slot.tree.manifest
		changes, err := b.pool.objects.Diff(ctx, m.Tree, tree)
		switch {
		case err != nil:
			return nil, nil, err
		case m.PrepareKey != plan.key || changesAttributes(changes) || touches(object.Paths(changes), m.Prepared):
		case len(changes) > maxLayer && slices.Contains(idle, one):
			return one, nil, one.prepare(ctx, commit)
		default:
			return one, changes, nil
		}
	}
	if len(idle) == 0 {
		s, err := b.pool.takeForBase(ctx)
		if err != nil {
			return nil, nil, err
		}
		idle = []*base{{slot: s}}
		b.mu.Lock()
		b.bases = append(b.bases, idle[0])
		b.mu.Unlock()
	}
	last := idle[len(idle)-1]
	return last, nil, last.prepare(ctx, commit)
}

func (b *base) prepare(ctx context.Context, commit string) error {
	t := b.slot.tree
	// An overlay cannot write to the files of another group, which are there after newgrp.
	if info, err := os.Stat(t.root()); err == nil && int(info.Sys().(*syscall.Stat_t).Gid) != os.Getegid() {
		t.manifest = nil
	}
	err := errors.Join(t.Prepare(ctx, commit), b.slot.touch())
	b.ready = err == nil
	return err
}

// newLayer makes the layer that holds these changes to the base.
func (b *base) newLayer(ctx context.Context, tree string, changes []object.Change) (l *layer, err error) {
	dir, err := newFolder(b.slot.file(layersFolder))
	if err != nil {
		return nil, err
	}
	l = &layer{base: b, name: layersFolder + "/" + filepath.Base(dir), tree: tree, lower: []string{treeFolder}}
	t := b.slot.tree.checkouts.workdir(dir)
	if len(changes) == 0 {
		return l, shareIndex(b.slot.file(indexFile), l.index())
	}
	l.lower, t.layers = []string{l.name + "/" + treeFolder, treeFolder}, overlay.Stack{t.root(), b.slot.tree.root()}
	if err := errors.Join(os.Mkdir(t.root(), 0o777), filetree.CopyFile(b.slot.file(indexFile), t.file(indexFile))); err != nil {
		return nil, err
	}
	files, err := t.hide(ctx, tree, object.Paths(changes))
	if err != nil {
		return nil, err
	}
	if err := t.update(ctx, changes, files); err != nil {
		return nil, err
	}
	return l, shareIndex(t.file(indexFile), l.index())
}

// close unlocks the bases. Every lease has ended, and the pool's work in the background too.
func (b *overlayBackend) close() (err error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, one := range b.bases {
		if one.users == 0 {
			err = errors.Join(err, one.slot.removeOverlays())
		}
		err = errors.Join(err, one.slot.lock.Close())
	}
	b.bases = nil
	clear(b.layers)
	return err
}
