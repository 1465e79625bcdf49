package worktree

import (
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"
)

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

// removeAll is os.RemoveAll that also gets past folders without write permission.
func removeAll(path string) error {
	if os.RemoveAll(path) == nil {
		return nil
	}
	_ = filepath.WalkDir(path, func(name string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() {
			_ = os.Chmod(name, 0o700) // the second removal reports what is still wrong
		}
		return nil
	})
	return os.RemoveAll(path)
}

// copyFile copies a regular file with its permissions and modification time.
// Git needs an index's time to tell which entries it can trust.
func copyFile(from, to string) error {
	in, err := os.Open(from)
	if err != nil {
		return err
	}
	defer in.Close() //nolint:errcheck // only read
	info, err := in.Stat()
	if err != nil {
		return err
	}
	out, err := os.OpenFile(to, os.O_WRONLY|os.O_CREATE|os.O_EXCL, info.Mode().Perm())
	if err != nil {
		return err
	}
	_, err = io.Copy(out, in)
	return errors.Join(err, out.Chmod(info.Mode().Perm()), out.Close(), os.Chtimes(to, time.Time{}, info.ModTime()))
}

// replaceFile writes a file so that a kill leaves the old content or the new.
func replaceFile(path string, content []byte) error {
	if err := os.WriteFile(path+".new", content, 0o600); err != nil {
		return err
	}
	return os.Rename(path+".new", path)
}

func writeJSON[T any](path string, value T) error {
	content, err := json.Marshal(value)
	if err != nil {
		return err
	}
	return replaceFile(path, content)
}

// readJSON returns nil if there is no such file, or a power cut left it empty.
func readJSON[T any](path string) (*T, error) {
	content, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) || err == nil && len(content) == 0 {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	value := new(T)
	return value, json.Unmarshal(content, value)
}

// storable reports whether git can hold a file of this kind.
func storable(mode fs.FileMode) bool { return mode.IsRegular() || mode&fs.ModeSymlink != 0 }

// blocked reports whether a file or link stands where a folder above the path should.
func blocked(root, name string) bool {
	return slices.ContainsFunc(parents(name), func(dir string) bool {
		info, err := os.Lstat(filepath.Join(root, dir))
		return err == nil && !info.IsDir()
	})
}

// lstatInside is os.Lstat that finds nothing beyond a symbolic link.
func lstatInside(root, name string) (fs.FileInfo, error) {
	if blocked(root, name) {
		return nil, fs.ErrNotExist
	}
	return os.Lstat(filepath.Join(root, name))
}

// pruneFolders removes the empty folders above a path.
func pruneFolders(root, name string) {
	for _, dir := range parents(name) {
		if info, err := lstatInside(root, dir); err == nil && (!info.IsDir() || os.Remove(filepath.Join(root, dir)) != nil) {
			return
		}
	}
}
