package agent

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"swarm/internal/policy"
	"swarm/internal/text"
)

// A fileChange is one file as a patch leaves it.
type fileChange struct {
	file    location
	content []byte
	mode    fs.FileMode // of a file that was moved here
	remove  bool
}

// planPatch asks whether each file of a patch may change, and works out how. It changes nothing.
func (t *toolbox) planPatch(ctx context.Context, patch string) (changes []fileChange, err error) {
	files, err := parsePatch(patch)
	if err != nil {
		return nil, err
	}
	for _, p := range files {
		planned, err := t.planFile(ctx, p)
		if err != nil {
			return nil, fmt.Errorf("no file was changed: %w", err)
		}
		for _, c := range planned {
			if slices.ContainsFunc(changes, func(earlier fileChange) bool { return earlier.file.path() == c.file.path() && !earlier.remove }) {
				return nil, fmt.Errorf("no file was changed: the patch names %s twice. Put all of a file's hunks together", c.file.given)
			}
			// To delete a file and add it again is to write over it.
			changes = append(slices.DeleteFunc(changes, func(earlier fileChange) bool { return earlier.file.path() == c.file.path() }), c)
		}
	}
	return changes, nil
}

func (t *toolbox) planFile(ctx context.Context, p filePatch) ([]fileChange, error) {
	if p.action == "Delete" {
		file, err := t.admitRemoval(ctx, p.path)
		return []fileChange{{file: file, remove: true}}, err
	}
	file, _, err := t.admitPath(ctx, policy.Call{Tool: "edit_file", Write: true}, p.path)
	if err != nil {
		return nil, err
	}
	c := fileChange{file: file}
	if p.action == "Add" {
		var lines []string
		for _, h := range p.hunks {
			lines = append(lines, h.side(" +")...)
		}
		c.content, err = overwritten(file, joinLines(lines))
	} else {
		var old textFile
		if old, err = readText(file); err != nil {
			return nil, err
		}
		c.content, err = old.patched(p.hunks)
	}
	if err != nil {
		return nil, t.unchanged(file, err)
	}
	if p.moveTo == "" || filepath.Clean(p.moveTo) == filepath.Clean(p.path) {
		return []fileChange{c}, nil
	}

	if c.file, _, err = t.admitPath(ctx, policy.Call{Tool: "write_file", Write: true}, p.moveTo); err != nil {
		return nil, err
	}
	if _, err := c.file.root.Lstat(c.file.name); err == nil {
		return nil, fmt.Errorf("%s exists, so %s cannot move there", p.moveTo, p.path)
	}
	info, err := file.root.Stat(file.name)
	if err != nil {
		return nil, fileError(p.path, err)
	}
	c.mode = info.Mode()
	source, err := t.admitRemoval(ctx, p.path)
	return []fileChange{c, {file: source, remove: true}}, err
}

// admitRemoval asks whether a file may be deleted, as rm would have to. Of a link it means the link itself.
func (t *toolbox) admitRemoval(ctx context.Context, path string) (location, error) {
	path = filepath.Clean(path)
	dir, _, err := t.admitPath(ctx, policy.Call{Tool: "edit_file", Write: true}, filepath.Dir(path))
	if err != nil {
		return location{}, err
	}
	file := location{dir.root, filepath.Join(dir.name, filepath.Base(path)), path}
	if info, err := file.root.Lstat(file.name); err != nil {
		return file, fileError(path, err)
	} else if info.IsDir() || strings.EqualFold(filepath.Base(path), ".git") {
		return file, fmt.Errorf("%s is not a file that a patch can delete", path)
	}
	_, err = t.job.Gate.Check(ctx, policy.Call{Tool: "execute_command", Command: text.ShellWords("rm", "--", t.policyPath(file)), Write: true})
	return file, err
}

// applyPatch deletes last, so that a patch which stops part of the way has lost nothing.
func (t *toolbox) applyPatch(ctx context.Context, in invocation) (string, error) {
	var done []string
	for _, removing := range []bool{false, true} {
		for _, c := range in.changes {
			if c.remove != removing {
				continue
			}
			var err error
			verb, note := "wrote ", ""
			if c.remove {
				verb, err = "deleted ", t.change(ctx, in.id, c.file, func() error { return c.file.root.Remove(c.file.name) })
			} else {
				note, err = t.store(ctx, in.id, c.file, c.content, c.mode)
			}
			if err != nil {
				return "", errors.Join(err, fmt.Errorf("the patch stopped there, after %d of its %d files\n%s", len(done), len(in.changes), strings.Join(done, "\n")))
			}
			done = append(done, verb+c.file.given+note)
		}
	}
	return strings.Join(done, "\n"), nil
}
