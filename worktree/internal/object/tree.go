package object

import (
	"bytes"
	"cmp"
	"context"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"
	"sync"
)

// Modes, as a tree spells them.
const (
	ModeTree      = "40000"
	ModeFile      = "100644"
	ModeSymlink   = "120000"
	ModeSubmodule = "160000"
)

// An Entry is what a tree holds under one name. The zero Entry is nothing.
type Entry struct{ Mode, ID string }

// Absent reports whether the entry is nothing.
func (e Entry) Absent() bool { return e.Mode == "" }

// IsTree reports whether the entry is a folder.
func (e Entry) IsTree() bool { return e.Mode == ModeTree }

// IsBlob reports whether the entry is a file or a link.
func (e Entry) IsBlob() bool { return !e.Absent() && !e.IsTree() && e.Mode != ModeSubmodule }

// subtree is the entry's ID if it is a tree, else "", which reads as an empty tree.
func (e Entry) subtree() string {
	if e.IsTree() {
		return e.ID
	}
	return ""
}

// Leaf is the entry unless it is a tree.
func (e Entry) Leaf() Entry {
	if e.IsTree() {
		return Entry{}
	}
	return e
}

// A tree is one folder's entries by name. Those from the cache are never changed.
type tree map[string]Entry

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
func (s *Store) readTrees(ctx context.Context, ids ...string) ([]tree, error) {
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
	return trees, s.ReadAll(ctx, missing, func(i int, o Object) error {
		t, ok := parseTree(o.Data, len(missing[i])/2)
		if !ok || o.Kind != "tree" {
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
		t[name] = Entry{strings.TrimLeft(mode, "0"), hex.EncodeToString(rest[:hashSize])}
		data = rest[hashSize:]
	}
	return t, true
}

func (s *Store) writeTree(ctx context.Context, t tree) (string, error) {
	keys := make([]string, 0, len(t))
	for name, e := range t {
		if e.IsTree() {
			name += "/" // git sorts folders as if so named
		}
		keys = append(keys, name)
	}
	slices.Sort(keys)
	data := make([]byte, 0, 64*len(t))
	for _, key := range keys {
		name := strings.TrimSuffix(key, "/")
		e := t[name]
		data = append(append(append(append(data, e.Mode...), ' '), name...), 0)
		var err error
		if data, err = hex.AppendDecode(data, []byte(e.ID)); err != nil {
			return "", err
		}
	}
	id, err := s.Write(ctx, "tree", data)
	if err == nil {
		s.trees.put(id, t)
	}
	return id, err
}

// put sets a name in a tree that is being built, or removes it.
func (t tree) put(name string, e Entry) {
	if e.Absent() {
		delete(t, name)
	} else {
		t[name] = e
	}
}

// folder stores a tree and returns its entry. An empty folder is no entry.
func (s *Store) folder(ctx context.Context, t tree) (Entry, error) {
	if len(t) == 0 {
		return Entry{}, nil
	}
	id, err := s.writeTree(ctx, t)
	return Entry{ModeTree, id}, err
}

// Lookup returns what a tree holds at a path.
func (s *Store) Lookup(ctx context.Context, root, name string) (Entry, error) {
	e := Entry{ModeTree, root}
	for part := range strings.SplitSeq(name, "/") {
		trees, err := s.readTrees(ctx, e.subtree())
		if err != nil {
			return Entry{}, err
		}
		e = trees[0][part]
	}
	return e, nil
}

// A Change is a file, link or submodule that differs between two trees.
type Change struct {
	Path     string
	From, To Entry
}

// Paths returns the changes' paths.
func Paths(changes []Change) []string {
	paths := make([]string, len(changes))
	for i, c := range changes {
		paths[i] = c.Path
	}
	return paths
}

// Diff lists the changes between two commits or trees, sorted by path. It reads
// only the folders that differ, a level at a time.
func (s *Store) Diff(ctx context.Context, from, to string) ([]Change, error) {
	ids, err := s.TreesOf(ctx, from, to)
	if err != nil {
		return nil, err
	}
	var changes []Change
	for dirs := []string{""}; len(dirs) > 0; {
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
				if a.Leaf() != b.Leaf() {
					changes = append(changes, Change{dir + name, a.Leaf(), b.Leaf()})
				}
				if a.IsTree() || b.IsTree() {
					dirs, ids = append(dirs, dir+name+"/"), append(ids, a.subtree(), b.subtree())
				}
			}
		}
	}
	slices.SortFunc(changes, func(a, b Change) int { return cmp.Compare(a.Path, b.Path) })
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
		if b[name].Absent() {
			names = append(names, name)
		}
	}
	return names
}

// listingCache holds the last tree that was listed whole.
type listingCache struct {
	mu    sync.Mutex
	tree  string
	files []Change
}

// List returns every file, link and submodule in a commit, sorted, as changes from nothing. The slice is shared.
func (s *Store) List(ctx context.Context, commit string) ([]Change, error) {
	root, err := s.Tree(ctx, commit)
	if err != nil {
		return nil, err
	}
	s.listing.mu.Lock()
	defer s.listing.mu.Unlock()
	if s.listing.tree != root {
		files, err := s.Diff(ctx, "", root)
		if err != nil {
			return nil, err
		}
		s.listing.tree, s.listing.files = root, files
	}
	return s.listing.files, nil
}
