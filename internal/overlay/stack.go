// Package overlay gives a thread a copy-on-write view of a prepared folder, with
// Linux's overlay file system and no privilege.
//
// A [Stack] is the layers as they lie on disk. Its top one takes all that is written,
// so reading that layer tells what has changed, at a cost that the layers below do not
// add to (changes.go). That needs no mount, and works after a kill or on another kernel.
//
// A [Holder] is a process with a mount namespace of its own, in which it mounts stacks.
// A [Mount] is reached through a descriptor: by swarm at a path from disk.Through, and
// by each command as a copy of the one mount. Two mounts of one stack would disagree.
// The kernel refuses to rename a folder that a lower layer has a part in. rename.go cures that.
//
// The lower layers must not change while they are mounted, or while the top one is of use.
package overlay

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"swarm/internal/filetree"
)

// A Stack is folders that are seen as one, the top one first.
type Stack []string

// opaqueMark is on a folder that hides those below it.
const opaqueMark = "user.overlay.opaque"

// isWhiteout reports whether a file stands for one that was deleted.
func isWhiteout(info fs.FileInfo) bool {
	return info.Mode()&fs.ModeCharDevice != 0 && info.Sys().(*syscall.Stat_t).Rdev == 0
}

func isOpaque(dir string) (bool, error) {
	var mark [1]byte
	_, err := unix.Lgetxattr(dir, opaqueMark, mark[:])
	if err != nil && !errors.Is(err, unix.ENODATA) {
		return false, &fs.PathError{Op: "read the mark of", Path: dir, Err: err}
	}
	return mark[0] == 'y', nil
}

// enter returns what is seen under one name: the parts of a folder, or one file. If it is nothing, both are nil.
func (s Stack) enter(name string) (parts Stack, top fs.FileInfo, err error) {
	for i, dir := range s {
		path := dir + "/" + name
		info, err := os.Lstat(path)
		switch {
		case errors.Is(err, fs.ErrNotExist):
			continue
		case err != nil:
			return nil, nil, err
		case isWhiteout(info) || top != nil && !info.IsDir():
			return parts, top, nil
		case top == nil:
			top = info
		}
		if parts = append(parts, path); !info.IsDir() || i == len(s)-1 {
			break
		}
		if opaque, err := isOpaque(path); opaque || err != nil {
			return parts, top, err
		}
	}
	return parts, top, nil
}

// Find returns the parts of what is seen at a path, and the top one's Lstat. It follows no link.
func (s Stack) Find(name string) (parts Stack, top fs.FileInfo, err error) {
	parts = s
	for part := range strings.SplitSeq(name, "/") {
		if top != nil && !top.IsDir() {
			return nil, nil, fs.ErrNotExist
		}
		if parts, top, err = parts.enter(part); err != nil {
			return nil, nil, err
		} else if top == nil {
			return nil, nil, fs.ErrNotExist
		}
	}
	return parts, top, nil
}

// inTop reports whether a path that Find returned is in the top layer.
func (s Stack) inTop(path string) bool { return strings.HasPrefix(path, s[0]+"/") }

// names lists the names in any layer, those that were deleted too.
func (s Stack) names() (names []string, err error) {
	for _, dir := range s {
		entries, err := os.ReadDir(dir)
		if err != nil {
			return nil, err
		}
		for _, entry := range entries {
			names = append(names, entry.Name())
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(names))), nil
}

// Hide deletes a file or folder from the view of a stack that is not mounted.
func (s Stack) Hide(name string) error {
	path := filepath.Join(s[0], name)
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o777), os.RemoveAll(path)); err != nil {
		return err
	}
	return os.NewSyscallError("marking a file as deleted", unix.Mknod(path, unix.S_IFCHR, 0))
}

// HideIfEmpty is Hide for a folder in which nothing is seen.
func (s Stack) HideIfEmpty(name string) error {
	parts, info, err := s.Find(name)
	if errors.Is(err, fs.ErrNotExist) || err == nil && !info.IsDir() {
		return nil
	} else if err != nil {
		return err
	}
	names, err := parts.names()
	if err != nil {
		return err
	}
	for _, inside := range names {
		if _, info, err := parts.enter(inside); info != nil || err != nil {
			return err
		}
	}
	return s.Hide(name)
}

// Lift brings a file into the top layer of a stack that is not mounted, if a lower one has it.
func (s Stack) Lift(name string) error {
	return s.lift(name, func(from string, info fs.FileInfo) error {
		to, draft := filepath.Join(s[0], name), s[0]+".draft"
		err := errors.Join(os.MkdirAll(filepath.Dir(to), 0o777), os.RemoveAll(draft))
		if err != nil {
			return err
		}
		if info.Mode().IsRegular() {
			err = filetree.CopyFile(from, draft)
		} else if from, err = os.Readlink(from); err == nil {
			err = os.Symlink(from, draft)
		}
		if err != nil {
			return err
		}
		return os.Rename(draft, to)
	})
}

// lift calls bring if name is a regular file or a link in a lower layer.
func (s Stack) lift(name string, bring func(from string, info fs.FileInfo) error) error {
	parts, info, err := s.Find(name)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil
	case err != nil || s.inTop(parts[0]) || info.Mode().Type()&^fs.ModeSymlink != 0:
		return err
	}
	return bring(parts[0], info)
}
