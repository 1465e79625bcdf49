package pool

import (
	"context"
	"io/fs"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"swarm/internal/disk"
	"swarm/internal/filetree"
	"swarm/internal/overlay"
)

// addMoved adds the tracked files that were moved, without git, to where they are ignored. They stay
// tracked, as after git mv: otherwise renaming a folder would delete them. A file is one of those if:
//
//   - it has kept its name, and the first folder in which its old and new paths differ is not ignored; or
//   - it is untouched, and its old name was ignored too.
//
// So an ordinary file that is moved into an ignored folder, or to an ignored name, is none.
func (c *capture) addMoved(ctx context.Context) error {
	byStamp, byName := map[filetree.Stamp][]string{}, map[string][]string{}
	for name, was := range c.found.missing {
		if e, err := c.objects.Lookup(ctx, c.base, name); err != nil {
			return err
		} else if e.IsBlob() {
			was = c.identity(was)
			byStamp[was], byName[path.Base(name)] = append(byStamp[was], name), append(byName[path.Base(name)], name)
		}
	}
	if len(byStamp) == 0 {
		return nil
	}
	ifIgnored, unlessIgnored := map[string][]string{}, map[string]string{} // the paths that decide, by the new file
	var deciding []string
	c.walkLeftOut(func(name string) bool {
		now, _ := stampOf(c.path(name)) // what cannot be read has no origin
		for _, from := range byStamp[c.identity(now)] {
			if original := c.found.originals[from]; original == "" || overlay.IsCopy(c.path(name), original) {
				ifIgnored[name], deciding = append(ifIgnored[name], from), append(deciding, from)
			}
		}
		if dir := movedInto(byName[path.Base(name)], name); dir != "" {
			unlessIgnored[name], deciding = inside(dir), append(deciding, inside(dir))
		}
		return true
	})
	ignored, err := c.ignoredOf(ctx, deciding)
	for name, origins := range ifIgnored {
		if slices.ContainsFunc(origins, func(from string) bool { return ignored[from] }) {
			c.addNew(name)
		}
	}
	for name, dir := range unlessIgnored {
		if !ignored[dir] {
			c.addNew(name)
		}
	}
	return err
}

// identity is what a rename keeps of a stamp. An overlay copies a file to move it, so there the content has to tell.
func (c *capture) identity(s filetree.Stamp) filetree.Stamp {
	if s.Changed = 0; c.layers != nil {
		s.Inode = 0
	}
	return s
}

// movedInto returns what is left of a path without the longest end that it has in common with one of the origins, or "" if there are none.
func movedInto(origins []string, name string) (dir string) {
	for _, from := range origins {
		to := name
		for from != "." && to != "." && path.Base(from) == path.Base(to) {
			from, to = path.Dir(from), path.Dir(to)
		}
		if dir == "" || len(to) < len(dir) {
			dir = to
		}
	}
	return dir
}

// walkLeftOut visits the thread's new files that are not to be stored, until visit returns false.
func (c *capture) walkLeftOut(visit func(name string) bool) {
	more := true
	for _, root := range c.found.added {
		_ = filepath.WalkDir(c.path(root), func(full string, entry fs.DirEntry, err error) error {
			name := strings.TrimPrefix(full, c.root()+"/")
			switch _, kept := c.files[name]; {
			case !more:
				return fs.SkipAll
			case err != nil || kept:
			case entry.IsDir() && (entry.Name() == ".git" || !c.edits[name].Absent() || filetree.IsCache(full)): // the second is a new submodule
				return fs.SkipDir
			case disk.Storable(entry.Type()) && entry.Name() != ".git":
				more = visit(name)
			}
			return nil
		})
	}
}
