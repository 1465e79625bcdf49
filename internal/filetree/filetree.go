// Package filetree reads and writes a folder that a command may have tampered
// with. It stays inside an os.Root, but for the ignore files that Walk reads,
// and never blocks on a pipe or a device.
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
