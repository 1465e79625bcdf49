// Package filetree reads and writes a folder that a command may have tampered
// with. It stays inside an os.Root, and never blocks on a pipe or a device.
package filetree

import (
	"bytes"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"syscall"

	"github.com/go-git/go-git/v5/plumbing/format/gitignore"
)

// Open opens a regular file for reading.
func Open(root *os.Root, name string) (*os.File, fs.FileInfo, error) {
	f, err := root.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, nil, err
	}
	info, err := f.Stat()
	switch {
	case err != nil:
	case info.IsDir():
		err = fmt.Errorf("%s is a directory", name)
	case !info.Mode().IsRegular():
		err = fmt.Errorf("%s is not a regular file", name)
	default:
		return f, info, nil
	}
	return nil, nil, errors.Join(err, f.Close())
}

// Read returns a regular file's content, unless it is over limit bytes.
func Read(root *os.Root, name string, limit int64) ([]byte, error) {
	f, info, err := Open(root, name)
	if err != nil {
		return nil, err
	}
	defer f.Close() //nolint:errcheck // only read
	if info.Size() > limit {
		return nil, fmt.Errorf("%s is %d bytes, over the limit of %d", name, info.Size(), limit)
	}
	content := bytes.NewBuffer(make([]byte, 0, info.Size()+bytes.MinRead))
	_, err = content.ReadFrom(io.LimitReader(f, limit))
	return content.Bytes(), err
}

// Write puts a file in place whole or not at all, making its folders. With
// fs.ModeSymlink in mode, content is a link's target. A mode of 0 is that of a new file.
func Write(root *os.Root, name string, content io.Reader, mode fs.FileMode) error {
	if err := root.MkdirAll(path.Dir(name), 0o777); err != nil {
		return err
	}
	draft := path.Join(path.Dir(name), ".swarm-"+rand.Text())
	err := create(root, draft, content, mode)
	if err == nil {
		keepOwner(root, name, draft)
		err = root.Rename(draft, name)
	}
	if err != nil {
		_ = root.Remove(draft) // it may never have been made
		return fmt.Errorf("writing %s: %w", name, err)
	}
	return nil
}

func create(root *os.Root, name string, content io.Reader, mode fs.FileMode) error {
	if mode&fs.ModeSymlink != 0 {
		target, err := io.ReadAll(content)
		if err != nil {
			return err
		}
		return root.Symlink(string(target), name)
	}
	f, err := root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return err
	}
	if mode != 0 {
		err = f.Chmod(mode)
	}
	if err == nil {
		_, err = io.Copy(f, content)
	}
	return errors.Join(err, f.Close())
}

// keepOwner matters when root works on another user's files. No one else may give a file away.
func keepOwner(root *os.Root, old, draft string) {
	if info, err := root.Lstat(old); err == nil {
		stat := info.Sys().(*syscall.Stat_t)
		_ = root.Lchown(draft, int(stat.Uid), int(stat.Gid))
	}
}

// A Visitor sees one entry, and whether a .gitignore names it. For a folder it may return fs.SkipDir.
type Visitor func(name string, d fs.DirEntry, ignored bool) error

// Walk visits what is under the folder start, in order. It follows no link, and
// leaves out every .git and every folder that cannot be read.
func Walk(root *os.Root, start string, visit Visitor) error {
	var rules []gitignore.Pattern
	parts := split(start)
	for i := range parts {
		rules = readRules(root, parts[:i], rules)
		if gitignore.NewMatcher(rules).Match(parts[:i+1], true) {
			rules = nil // whoever names an ignored folder wants what is in it
		}
	}
	return walk(root, parts, rules, visit)
}

func walk(root *os.Root, dir []string, rules []gitignore.Pattern, visit Visitor) error {
	entries := list(root, join(dir))
	if slices.ContainsFunc(entries, func(d fs.DirEntry) bool { return d.Name() == ".gitignore" }) {
		rules = readRules(root, dir, rules)
	}
	matcher := gitignore.NewMatcher(rules)
	for _, d := range entries {
		if d.Name() == ".git" {
			continue
		}
		parts := append(slices.Clip(dir), d.Name())
		err := visit(join(parts), d, matcher.Match(parts, d.IsDir()))
		if err == nil && d.IsDir() {
			err = walk(root, parts, rules, visit)
		}
		if err != nil && !errors.Is(err, fs.SkipDir) {
			return err
		}
	}
	return nil
}

func list(root *os.Root, dir string) []fs.DirEntry {
	entries, _ := List(root, dir) // Walk passes over what it cannot read
	return entries
}

// List returns a folder's entries, sorted.
func List(root *os.Root, dir string) ([]fs.DirEntry, error) {
	f, err := root.OpenFile(dir, os.O_RDONLY|syscall.O_DIRECTORY, 0)
	if err != nil {
		return nil, err
	}
	defer f.Close() //nolint:errcheck // only read
	entries, err := f.ReadDir(-1)
	slices.SortFunc(entries, func(a, b fs.DirEntry) int { return strings.Compare(a.Name(), b.Name()) })
	return entries, err
}

func readRules(root *os.Root, dir []string, rules []gitignore.Pattern) []gitignore.Pattern {
	text, _ := Read(root, path.Join(join(dir), ".gitignore"), 1<<20) // most folders have none
	rules = slices.Clip(rules)
	for line := range strings.Lines(strings.TrimPrefix(string(text), "\ufeff")) {
		if line = strings.TrimRight(line, "\r\n"); strings.TrimSpace(line) != "" && line[0] != '#' {
			rules = append(rules, gitignore.ParsePattern(line, dir))
		}
	}
	return rules
}

func split(name string) []string {
	if name = path.Clean(name); name == "." {
		return nil
	}
	return strings.Split(name, "/")
}

func join(parts []string) string {
	if len(parts) == 0 {
		return "."
	}
	return strings.Join(parts, "/")
}
