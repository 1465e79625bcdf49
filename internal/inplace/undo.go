package inplace

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"swarm/internal/disk"
	"swarm/internal/filetree"
	"swarm/protocol/event"
)

// Undo takes back the numbered changes or, given none, all that still stand,
// and returns the files that it restored. If that would overwrite any edit that
// came later, it touches nothing. An undo that was cut short can be run again.
//
// What counts as a command's change may hold a save of the user's, which no record can always
// rule out. So all that is replaced is first copied to a folder in keepIn, which is Kept.
func (u *UndoLog) Undo(keepIn string, numbers ...int) ([]string, error) {
	changes, err := u.choose(numbers)
	if err != nil {
		return nil, err
	}
	files := byFile(changes)
	var todo, refusals []string
	for _, path := range slices.Sorted(maps.Keys(files)) {
		c := files[path]
		now, err := u.current(path)
		switch {
		case err != nil:
			return nil, err
		case now == c.first().Before:
		case c.first().Before.Lost:
			refusals = append(refusals, path+" was too large to keep, or could not be read")
		case c.first().Ignored && len(numbers) == 0 && (now != c.last().After || !c.unbroken()): // it was built again, which must not hold up the rest
			changes = slices.DeleteFunc(changes, func(other *event.FileChanged) bool { return other.Path == path })
		case now != c.last().After || !c.unbroken() || c.first().Before.Content != "" && u.obstructed(path, files):
			refusals = append(refusals, path+" has a later edit"+u.laterChange(c.last()))
		default:
			todo = append(todo, path)
		}
	}
	if len(refusals) > 0 {
		return nil, fmt.Errorf("nothing was undone: %s.\nTo undo only some changes, find their numbers with --list, and name them with --change", strings.Join(refusals, "; "))
	}

	if err := u.keep(keepIn, todo); err != nil {
		return nil, fmt.Errorf("nothing was undone, since the files could not be kept as they are now: %w", err)
	}

	// Removals come first: a file may have taken a folder's place, or a folder a file's.
	for _, removing := range []bool{true, false} {
		for _, path := range todo {
			if c := files[path]; removing == (c.first().Before.Content == "") {
				if err := u.revert(c); err != nil {
					return nil, fmt.Errorf("the undo stopped part of the way; run it again to finish: %w", err)
				}
			}
		}
	}
	// The log must not call a change undone that a power cut would bring back.
	restored := map[*os.Root][]string{}
	for _, path := range todo {
		root, name := u.locate(path)
		restored[root] = append(restored[root], name)
	}
	for root, names := range restored {
		if err := disk.Sync(root.Name(), names...); err != nil {
			return nil, err
		}
	}
	undone := &event.ChangesUndone{}
	for _, c := range changes {
		u.Undone[c.Change] = true
		undone.Changes = append(undone.Changes, c.Change)
	}
	u.events.Emit(undone)
	return todo, u.events.Sync()
}

// keep copies those of the files that exist to a new folder in parent, and syncs them.
func (u *UndoLog) keep(parent string, paths []string) (err error) {
	paths = slices.DeleteFunc(slices.Clone(paths), func(path string) bool { return !u.stamp(path).IsFile() || filetree.FileAbove(u.locate(path)) != "" })
	if len(paths) == 0 {
		return nil
	}
	if err := os.MkdirAll(parent, 0o700); err != nil {
		return err
	}
	if u.Kept, err = os.MkdirTemp(parent, ""); err != nil {
		return err
	}
	kept, err := os.OpenRoot(u.Kept)
	if err != nil {
		return err
	}
	defer kept.Close() //nolint:errcheck // it buffers nothing
	for i, path := range paths {
		root, name := u.locate(path)
		mode := u.stamp(path).Mode
		content, err := filetree.Content(root, name, mode)
		if err != nil {
			return err
		}
		paths[i] = strings.TrimPrefix(path, "/")
		if err := errors.Join(filetree.Write(kept, paths[i], content, mode), content.Close()); err != nil {
			return err
		}
	}
	return disk.Sync(u.Kept, paths...)
}

func (u *UndoLog) choose(numbers []int) ([]*event.FileChanged, error) {
	for _, n := range numbers {
		if n < 1 || n > len(u.Changes) {
			return nil, fmt.Errorf("there is no change %d: the run made %d. See them with --list", n, len(u.Changes))
		}
	}
	changes := slices.DeleteFunc(u.Standing(), func(c *event.FileChanged) bool {
		return len(numbers) > 0 && !slices.Contains(numbers, c.Change)
	})
	switch {
	case len(u.Changes) == 0:
		return nil, errors.New("nothing to undo: the run changed no file")
	case len(changes) == 0:
		return nil, errors.New("nothing to undo: that has been undone already")
	}
	return changes, nil
}

func (u *UndoLog) laterChange(c *event.FileChanged) string {
	if last := byFile(u.Standing())[c.Path].last(); last != c {
		return fmt.Sprintf(" (the run's change %d)", last.Change)
	}
	return ""
}

// current returns a file as it is now. If a link has replaced one of its folders, the file is gone.
func (u *UndoLog) current(path string) (event.FileVersion, error) {
	if filetree.FileAbove(u.locate(path)) != "" {
		return event.FileVersion{}, nil
	}
	return u.save(path, u.stamp(path))
}

// obstructed reports whether a file that the undo will not remove keeps path from being written.
func (u *UndoLog) obstructed(path string, undoing map[string]chain) bool {
	root, name := u.locate(path)
	if above := filetree.FileAbove(root, name); above != "" {
		return undoing[u.logPath(root, above)] == nil
	}
	return u.stamp(path).Mode.IsDir() && filetree.Walk(root, name, filetree.Excludes{}, func(name string, d fs.DirEntry, _ bool) error {
		if !d.IsDir() && undoing[u.logPath(root, name)] == nil {
			return fs.ErrExist
		}
		return nil
	}) != nil
}

func (u *UndoLog) revert(changes chain) error {
	c := changes.first()
	root, name := u.locate(c.Path)
	if c.Before.Content == "" {
		err := root.Remove(name)
		for range c.NewDirs {
			name = filepath.Dir(name)
			_ = root.Remove(name) // it stays if it holds anything else
		}
		return err
	}
	content, err := os.Open(u.store.path(c.Before.Content))
	if err != nil {
		return err
	}
	if u.stamp(c.Path).Mode.IsDir() {
		removeEmpty(root, name)
	}
	write := filetree.Rewrite
	if slices.ContainsFunc(changes, func(c *event.FileChanged) bool { return !c.SameFile }) {
		write = filetree.Write // what is there now may be a hard link to another file, which must stay as it is
	}
	return errors.Join(write(root, name, content, c.Before.Mode), content.Close())
}

// removeEmpty removes a folder that holds only folders. Any other stays, and writing in its place fails.
func removeEmpty(root *os.Root, dir string) {
	entries, _ := filetree.List(root, dir)
	for _, d := range entries {
		if d.IsDir() {
			removeEmpty(root, filepath.Join(dir, d.Name()))
		}
	}
	_ = root.Remove(dir)
}
