package journal

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"swarm/internal/filetree"
	"swarm/protocol/event"
)

// Undo takes back the numbered changes or, given none, all that still stand,
// and returns the files that it restored. If that would overwrite any edit that
// came later, it touches nothing. An undo that was cut short can be run again.
func (j *Journal) Undo(numbers ...int) ([]string, error) {
	changes, err := j.choose(numbers)
	if err != nil {
		return nil, err
	}
	files := byFile(changes)
	var todo, refusals []string
	for _, path := range slices.Sorted(maps.Keys(files)) {
		c := files[path]
		now, err := j.current(path)
		switch {
		case err != nil:
			return nil, err
		case now == c.first().Before:
		case c.first().Before.Lost:
			refusals = append(refusals, path+" was too large to keep, or could not be read")
		case now != c.last().After || !c.unbroken() || c.first().Before.Content != "" && j.inTheWay(path, files):
			refusals = append(refusals, path+" has a later edit"+j.laterChange(c.last()))
		default:
			todo = append(todo, path)
		}
	}
	if len(refusals) > 0 {
		return nil, fmt.Errorf("nothing was undone: %s.\nTo undo only some changes, find their numbers with --list, and name them with --change", strings.Join(refusals, "; "))
	}

	// Removals come first: a file may have taken a folder's place, or a folder a file's.
	for _, removing := range []bool{true, false} {
		for _, path := range todo {
			if c := files[path].first(); removing == (c.Before.Content == "") {
				if err := j.revert(c); err != nil {
					return nil, fmt.Errorf("the undo stopped part of the way; run it again to finish: %w", err)
				}
			}
		}
	}
	undone := &event.ChangesUndone{}
	for _, c := range changes {
		j.Undone[c.Change] = true
		undone.Changes = append(undone.Changes, c.Change)
	}
	j.Events.Emit(undone)
	return todo, j.Events.Sync()
}

func (j *Journal) choose(numbers []int) ([]*event.FileChanged, error) {
	for _, n := range numbers {
		if n < 1 || n > len(j.Changes) {
			return nil, fmt.Errorf("there is no change %d: the run made %d. See them with --list", n, len(j.Changes))
		}
	}
	changes := slices.DeleteFunc(j.Standing(), func(c *event.FileChanged) bool {
		return len(numbers) > 0 && !slices.Contains(numbers, c.Change)
	})
	switch {
	case len(j.Changes) == 0:
		return nil, errors.New("nothing to undo: the run changed no file")
	case len(changes) == 0:
		return nil, errors.New("nothing to undo: that has been undone already")
	}
	return changes, nil
}

func (j *Journal) laterChange(c *event.FileChanged) string {
	if last := byFile(j.Standing())[c.Path].last(); last != c {
		return fmt.Sprintf(" (the run's change %d)", last.Change)
	}
	return ""
}

// current returns a file as it is now. What lies behind a link is not that file.
func (j *Journal) current(path string) (event.FileVersion, error) {
	if filetree.FileAbove(j.locate(path)) != "" {
		return event.FileVersion{}, nil
	}
	return j.keep(path, j.stamp(path))
}

// inTheWay reports whether a file that the undo will not remove keeps path from being written.
func (j *Journal) inTheWay(path string, undoing map[string]chain) bool {
	root, name := j.locate(path)
	if above := filetree.FileAbove(root, name); above != "" {
		return undoing[j.spell(root, above)] == nil
	}
	return j.stamp(path).Mode.IsDir() && filetree.Walk(root, name, func(name string, d fs.DirEntry, _ bool) error {
		if !d.IsDir() && undoing[j.spell(root, name)] == nil {
			return fs.ErrExist
		}
		return nil
	}) != nil
}

func (j *Journal) revert(c *event.FileChanged) error {
	root, name := j.locate(c.Path)
	if c.Before.Content == "" {
		err := root.Remove(name)
		for range c.NewDirs {
			name = filepath.Dir(name)
			_ = root.Remove(name) // it stays if it holds anything else
		}
		return err
	}
	content, err := os.Open(j.store.path(c.Before.Content))
	if err != nil {
		return err
	}
	if j.stamp(c.Path).Mode.IsDir() {
		removeEmpty(root, name)
	}
	return errors.Join(filetree.Write(root, name, content, c.Before.Mode), content.Close())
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
