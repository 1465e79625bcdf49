package worktree

import (
	"bytes"
	"cmp"
	"context"
	"encoding/hex"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
	"sync"
)

// Modes, as a tree spells them.
const (
	modeTree       = "40000"
	modeFile       = "100644"
	modeExecutable = "100755"
	modeSymlink    = "120000"
	modeSubmodule  = "160000"
)

// An entry is what a tree holds under one name. The zero entry is nothing.
type entry struct{ mode, id string }

func (e entry) absent() bool { return e.mode == "" }
func (e entry) isTree() bool { return e.mode == modeTree }
func (e entry) isBlob() bool { return !e.absent() && !e.isTree() && e.mode != modeSubmodule }

// subtree is the entry's ID if it is a tree, else "", which reads as an empty tree.
func (e entry) subtree() string {
	if e.isTree() {
		return e.id
	}
	return ""
}

// leaf is the entry unless it is a tree.
func (e entry) leaf() entry {
	if e.isTree() {
		return entry{}
	}
	return e
}

// A tree is one folder's entries by name. Those from the cache are never changed.
type tree map[string]entry

// treeCache holds recent trees, and starts afresh when it is full.
type treeCache struct {
	mu      sync.Mutex
	trees   map[string]tree
	entries int
}

func (c *treeCache) get(id string) (tree, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	t, ok := c.trees[id]
	return t, ok || id == ""
}

func (c *treeCache) put(id string, t tree) {
	const maxEntries = 100_000
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.trees == nil || c.entries > maxEntries {
		c.trees, c.entries = map[string]tree{}, 0
	}
	c.trees[id] = t
	c.entries += len(t) + 8
}

// readTrees returns the trees with the given IDs, in order.
func (s *objectStore) readTrees(ctx context.Context, ids ...string) ([]tree, error) {
	trees := make([]tree, len(ids))
	var missing []string
	var places []int
	for i, id := range ids {
		var cached bool
		if trees[i], cached = s.trees.get(id); !cached {
			missing, places = append(missing, id), append(places, i)
		}
	}
	if len(missing) == 0 {
		return trees, nil
	}
	return trees, s.readAll(ctx, missing, func(i int, o object) error {
		t, ok := parseTree(o.data, len(missing[i])/2)
		if !ok || o.kind != "tree" {
			return fmt.Errorf("object %s is not a well-formed tree", missing[i])
		}
		s.trees.put(missing[i], t)
		trees[places[i]] = t
		return nil
	})
}

func parseTree(data []byte, hashSize int) (tree, bool) {
	t := tree{}
	for len(data) > 0 {
		head, rest, _ := bytes.Cut(data, []byte{0})
		mode, name, ok := strings.Cut(string(head), " ")
		if !ok || len(rest) < hashSize || name == "" || name == "." || name == ".." || strings.Contains(name, "/") {
			return nil, false
		}
		t[name] = entry{strings.TrimLeft(mode, "0"), hex.EncodeToString(rest[:hashSize])}
		data = rest[hashSize:]
	}
	return t, true
}

func (s *objectStore) writeTree(ctx context.Context, t tree) (string, error) {
	keys := make([]string, 0, len(t))
	for name, e := range t {
		if e.isTree() {
			name += "/" // git sorts folders as if so named
		}
		keys = append(keys, name)
	}
	slices.Sort(keys)
	data := make([]byte, 0, 64*len(t))
	for _, key := range keys {
		name := strings.TrimSuffix(key, "/")
		e := t[name]
		data = append(append(append(append(data, e.mode...), ' '), name...), 0)
		var err error
		if data, err = hex.AppendDecode(data, []byte(e.id)); err != nil {
			return "", err
		}
	}
	id, err := s.write(ctx, "tree", data)
	if err == nil {
		s.trees.put(id, t)
	}
	return id, err
}

// put sets a name in a tree that is being built, or removes it.
func (t tree) put(name string, e entry) {
	if e.absent() {
		delete(t, name)
	} else {
		t[name] = e
	}
}

// folder stores a tree and returns its entry. An empty folder is no entry.
func (s *objectStore) folder(ctx context.Context, t tree) (entry, error) {
	if len(t) == 0 {
		return entry{}, nil
	}
	id, err := s.writeTree(ctx, t)
	return entry{modeTree, id}, err
}

// lookup returns what a tree holds at a path.
func (s *objectStore) lookup(ctx context.Context, root, name string) (entry, error) {
	e := entry{modeTree, root}
	for part := range strings.SplitSeq(name, "/") {
		trees, err := s.readTrees(ctx, e.subtree())
		if err != nil {
			return entry{}, err
		}
		e = trees[0][part]
	}
	return e, nil
}

// A change is a file, link or submodule that differs between two trees.
type change struct {
	path     string
	from, to entry
}

func pathsOf(changes []change) []string {
	paths := make([]string, len(changes))
	for i, c := range changes {
		paths[i] = c.path
	}
	return paths
}

// diffTrees lists the changes between two trees, sorted by path. It reads only
// the folders that differ, a level at a time. From "", it lists a whole tree.
func (s *objectStore) diffTrees(ctx context.Context, from, to string) ([]change, error) {
	var changes []change
	for dirs, ids := []string{""}, []string{from, to}; len(dirs) > 0; {
		trees, err := s.readTrees(ctx, ids...)
		if err != nil {
			return nil, err
		}
		level := dirs
		dirs, ids = nil, nil
		for i, dir := range level {
			before, after := trees[2*i], trees[2*i+1]
			for _, name := range differing(before, after) {
				a, b := before[name], after[name]
				if a.leaf() != b.leaf() {
					changes = append(changes, change{dir + name, a.leaf(), b.leaf()})
				}
				if a.isTree() || b.isTree() {
					dirs, ids = append(dirs, dir+name+"/"), append(ids, a.subtree(), b.subtree())
				}
			}
		}
	}
	slices.SortFunc(changes, func(a, b change) int { return cmp.Compare(a.path, b.path) })
	return changes, nil
}

// differing returns the names whose entries are not the same in both trees.
func differing(a, b tree) []string {
	var names []string
	for name, e := range b {
		if a[name] != e {
			names = append(names, name)
		}
	}
	for name := range a {
		if b[name].absent() {
			names = append(names, name)
		}
	}
	return names
}

// editTree returns the tree with the given paths set or, for zero entries, removed.
func (s *objectStore) editTree(ctx context.Context, root string, edits map[string]entry) (string, error) {
	t, err := s.edited(ctx, root, edits)
	if err != nil {
		return "", err
	}
	return s.writeTree(ctx, t)
}

func (s *objectStore) edited(ctx context.Context, id string, edits map[string]entry) (tree, error) {
	trees, err := s.readTrees(ctx, id)
	if err != nil {
		return nil, err
	}
	result := make(tree, len(trees[0]))
	maps.Copy(result, trees[0])
	below := map[string]map[string]entry{}
	for name, e := range edits {
		dir, rest, nested := strings.Cut(name, "/")
		if !nested {
			result.put(name, e)
			continue
		}
		if below[dir] == nil {
			below[dir] = map[string]entry{}
		}
		below[dir][rest] = e
	}
	for dir, inside := range below {
		if !edits[dir].absent() {
			continue // a file took the folder's place
		}
		t, err := s.edited(ctx, trees[0][dir].subtree(), inside)
		if err != nil {
			return nil, err
		}
		e, err := s.folder(ctx, t)
		if err != nil {
			return nil, err
		}
		result.put(dir, e)
	}
	return result, nil
}

// parents returns the folders above a path, nearest first.
func parents(name string) []string {
	var dirs []string
	for dir := path.Dir(name); dir != "." && dir != "/"; dir = path.Dir(dir) {
		dirs = append(dirs, dir)
	}
	return dirs
}

// within reports whether a path, or a folder above it, is in the set.
func within(name string, set map[string]bool) bool {
	return set[name] || slices.ContainsFunc(parents(name), func(dir string) bool { return set[dir] })
}

func setOf(names []string) map[string]bool {
	set := make(map[string]bool, len(names))
	for _, name := range names {
		set[name] = true
	}
	return set
}
