package pool

import (
	"context"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"swarm/internal/disk"
	"swarm/internal/filetree"
	"swarm/internal/overlay"
	"swarm/internal/pathset"
	"swarm/worktree"
)

// addMoved adds the tracked files that were moved, without git, to where they are ignored. They stay
// tracked, as after git mv: otherwise renaming a folder would delete them. A file is one of those if:
//
//   - it has kept its name, and the first folder in which its old and new paths differ is not ignored; or
//   - it is untouched or has kept half of its lines, and its old name was ignored too.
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
	var deciding, leftOut []string
	c.walkLeftOut(filetree.IsCache, func(name string) bool {
		leftOut = append(leftOut, name)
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
	if err != nil || len(leftOut) == 0 {
		return err
	}
	return c.addMovedAndEdited(ctx, slices.Concat(slices.Collect(maps.Values(byName))...), leftOut)
}

// mostCompared bounds the pairs of files that are compared by their lines.
const mostCompared = 100_000

// addMovedAndEdited adds, for each tracked file under an ignore rule that has gone, the new file that is most like it.
// As for git, half of their lines in common make two files one. What an install or a build has put into another ignored folder is a copy.
func (c *capture) addMovedAndEdited(ctx context.Context, gone, leftOut []string) error {
	ignored, err := c.ignoredOf(ctx, gone)
	if err != nil || len(ignored) == 0 {
		return err
	}
	folders := pathset.Set{}
	for _, name := range leftOut {
		folders[inside(path.Dir(name))] = true
	}
	if folders, err = c.ignoredOf(ctx, slices.Collect(maps.Keys(folders))); err != nil {
		return err
	}
	root, err := os.OpenRoot(c.root())
	if err != nil {
		return err
	}
	defer root.Close() //nolint:errcheck // only read
	// Those that are kept anyway come last, and so win a tie.
	candidates, lines, compared := slices.Clone(leftOut), map[string]pathset.Set{}, 0
	for _, name := range slices.Sorted(maps.Keys(c.files)) {
		if c.files[name].Absent() {
			candidates = append(candidates, name)
		}
	}
	top := func(name string) string { first, _, _ := strings.Cut(name, "/"); return first }
	for _, from := range slices.Sorted(maps.Keys(ignored)) {
		blob, err := (*worktree.Objects)(c.objects).ReadFile(ctx, c.base, from)
		if err != nil {
			continue // it is a link
		}
		was, best, most := linesOf(blob), "", 0.5
		for _, name := range candidates {
			if path.Ext(name) != path.Ext(from) || folders[inside(path.Dir(name))] && top(name) != top(from) || compared == mostCompared {
				continue
			}
			if compared++; lines[name] == nil {
				content, _ := filetree.Read(root, name, maxKnown) // what cannot be read is like nothing
				lines[name] = linesOf(content)
			}
			if share := shareInCommon(was, lines[name]); share >= most {
				best, most = name, share
			}
		}
		if best != "" {
			c.addNew(best)
		}
	}
	return ctx.Err()
}

func linesOf(content []byte) pathset.Set {
	return pathset.Of(slices.Collect(strings.Lines(string(content))))
}

func shareInCommon(a, b pathset.Set) float64 {
	common := 0
	for line := range a {
		if b[line] {
			common++
		}
	}
	return float64(common) / float64(max(len(a), len(b), 1))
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

// walkLeftOut visits the thread's new files that are not to be stored, until visit returns false. It stays out of the folders that skip picks.
func (c *capture) walkLeftOut(skip func(dir string) bool, visit func(name string) bool) {
	more := true
	for _, root := range c.found.added {
		_ = filepath.WalkDir(c.path(root), func(full string, entry fs.DirEntry, err error) error {
			name := strings.TrimPrefix(full, c.root()+"/")
			switch _, kept := c.files[name]; {
			case !more:
				return fs.SkipAll
			case err != nil || kept:
			case entry.IsDir() && (entry.Name() == ".git" || !c.edits[name].Absent() || skip(full)): // the second is a new submodule
				return fs.SkipDir
			case disk.Storable(entry.Type()) && entry.Name() != ".git":
				more = visit(name)
			}
			return nil
		})
	}
}
