// Package disk looks at files without following links, and keeps what must
// outlive a killed process or a power cut.
package disk

import (
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"syscall"

	"golang.org/x/sync/errgroup"

	"swarm/internal/pathset"
)

// Exists reports whether anything is at the path, even a link that leads nowhere.
func Exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

// Replace writes a file so that a kill leaves the old content or the new.
func Replace(path string, content []byte) error {
	if err := os.WriteFile(path+".new", content, 0o600); err != nil {
		return err
	}
	return os.Rename(path+".new", path)
}

// WriteJSON is Replace for a value.
func WriteJSON[T any](path string, value T) error {
	content, err := json.Marshal(value)
	if err != nil {
		return err
	}
	return Replace(path, content)
}

// ReadJSON returns nil if there is no such file, or a power cut left it empty.
func ReadJSON[T any](path string) (*T, error) {
	content, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) || err == nil && len(content) == 0 {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	value := new(T)
	return value, json.Unmarshal(content, value)
}

// Storable reports whether git can hold a file of this kind.
func Storable(mode fs.FileMode) bool { return mode.IsRegular() || mode&fs.ModeSymlink != 0 }

// Blocked reports whether a file or link stands where a folder above the path should.
func Blocked(root, name string) bool {
	return slices.ContainsFunc(pathset.Parents(name), func(dir string) bool {
		info, err := os.Lstat(filepath.Join(root, dir))
		return err == nil && !info.IsDir()
	})
}

// Lstat is os.Lstat for a path below root, and finds nothing beyond a symbolic link.
func Lstat(root, name string) (fs.FileInfo, error) {
	if Blocked(root, name) {
		return nil, fs.ErrNotExist
	}
	return os.Lstat(filepath.Join(root, name))
}

// Sync makes files below root, and the folders that lead to them, survive a power cut.
// It passes over links and what is gone: for those, syncing the folder is enough.
func Sync(root string, names ...string) error {
	// On macOS only File.Sync empties the drive's cache, and it is too slow to call for each.
	quick := func(f *os.File) error { return syscall.Fsync(int(f.Fd())) }
	var group errgroup.Group
	group.SetLimit(32) // a file system serves the syncs that wait together with one write
	for name := range pathset.WithParents(names) {
		if info, err := Lstat(root, name); err == nil && (info.IsDir() || info.Mode().IsRegular()) {
			group.Go(func() error { return syncWith(filepath.Join(root, name), quick) })
		}
	}
	return errors.Join(group.Wait(), syncWith(root, (*os.File).Sync))
}

func syncWith(path string, sync func(*os.File) error) error {
	f, err := os.Open(path)
	if err == nil {
		err = errors.Join(sync(f), f.Close())
	}
	// Git may have packed an object meanwhile, and some file systems cannot sync a folder.
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.EINVAL) || errors.Is(err, errors.ErrUnsupported) {
		return nil
	}
	return err
}
