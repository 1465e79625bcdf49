package filetree

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"syscall"
)

// Write puts a new file in place whole or not at all, making its folders. With
// fs.ModeSymlink in mode, content is a link's target. A mode of 0 is that of a new file.
func Write(root *os.Root, name string, content io.Reader, mode fs.FileMode) error {
	return viaDraft(root, name, content, mode, func(draft string) error { return root.Rename(draft, name) })
}

// Rewrite is Write for an edit: a regular file that is there keeps its hard
// links, owner, ACL and attributes. A rename would drop those, so a file that
// has any is written over. All others are renamed, which no kill can cut short.
func Rewrite(root *os.Root, name string, content io.Reader, mode fs.FileMode) error {
	return viaDraft(root, name, content, mode, func(draft string) error {
		if canStandIn(root, draft, name) {
			return root.Rename(draft, name)
		}
		// The draft has shown that there is room, even on a file system that copies on write.
		data, err := root.ReadFile(draft)
		if err := errors.Join(err, root.Remove(draft)); err != nil {
			return err
		}
		return writeOver(root, name, data, mode)
	})
}

// viaDraft writes the content beside name, and has finish take it from there.
func viaDraft(root *os.Root, name string, content io.Reader, mode fs.FileMode, finish func(draft string) error) error {
	if err := root.MkdirAll(path.Dir(name), 0o777); err != nil {
		return err
	}
	draft := path.Join(path.Dir(name), ".swarm-"+rand.Text())
	err := create(root, draft, content, mode)
	if err == nil {
		keepOwner(root, name, draft)
		err = finish(draft)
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

// canStandIn reports whether renaming draft to name would lose nothing but the content there.
func canStandIn(root *os.Root, draft, name string) bool {
	old, err := root.Lstat(name)
	next, nextErr := root.Lstat(draft)
	if err != nil || nextErr != nil || !old.Mode().IsRegular() || !next.Mode().IsRegular() {
		return true
	}
	a, b := old.Sys().(*syscall.Stat_t), next.Sys().(*syscall.Stat_t)
	return a.Nlink == 1 && a.Uid == b.Uid && a.Gid == b.Gid && sameAttributes(root, draft, name)
}

// writeOver changes the content of a file itself. If that fails, it puts the old content back.
func writeOver(root *os.Root, name string, content []byte, mode fs.FileMode) (err error) {
	info, err := root.Lstat(name)
	if err != nil {
		return err
	}
	if info.Mode()&0o200 == 0 {
		_ = root.Chmod(name, info.Mode()|0o200) // as a rename would need no leave; if it is another's, opening it decides
	}
	defer func() {
		if err != nil || mode == 0 {
			mode = info.Mode()
		}
		if StampOf(root.Lstat(name)).Mode != mode {
			err = errors.Join(err, root.Chmod(name, mode))
		}
	}()
	f, err := root.OpenFile(name, os.O_RDWR|syscall.O_NONBLOCK, 0)
	if err != nil {
		return err
	}
	put := func(data []byte) error {
		if _, err := f.WriteAt(data, 0); err != nil {
			return err
		}
		return f.Truncate(int64(len(data)))
	}
	old, err := io.ReadAll(io.LimitReader(f, info.Size()))
	if err == nil {
		if err = put(content); err != nil {
			err = errors.Join(err, put(old))
		}
	}
	return errors.Join(err, f.Close())
}
