package overlay

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"

	"swarm/internal/disk"
	"swarm/internal/filetree"
)

// A folder that has a part in a lower layer cannot be renamed: the kernel says EXDEV, and git,
// Python and Node give up. So before a command's rename goes ahead, such a folder is replaced
// by one that is wholly in the top layer. Its files move to a draft, which then takes its name.
// That changes nothing that git could see, so it needs no leave from the sandbox.

// A move is recorded, in the mount's own folder, while files may be in a draft.
type move struct{ Folder, Draft string }

const moveFile = "move"

// AllowRename makes a folder one that the kernel can rename. If that fails, the files are where they were.
func (m *Mount) AllowRename(name string) error {
	return m.Still(func() error {
		parts, info, err := m.Find(name)
		if err != nil || !info.IsDir() || m.inTop(parts[len(parts)-1]) {
			return err
		}
		current := move{name, path.Join(path.Dir(name), ".swarm-"+rand.Text())}
		if err := disk.WriteJSON(filepath.Join(m.dir, moveFile), current); err != nil {
			return err
		}
		root, err := os.OpenRoot(m.Path)
		if err != nil {
			return err
		}
		defer root.Close() //nolint:errcheck // it buffers nothing
		return errors.Join(merge(root, current.Folder, current.Draft), m.settle())
	})
}

// Still runs do while no folder's files are between two names.
func (m *Mount) Still(do func() error) error {
	m.moving.Lock()
	defer m.moving.Unlock()
	if err := m.settle(); err != nil {
		return err
	}
	return do()
}

// settle gives the files in a draft their folder's name.
func (m *Mount) settle() error {
	return settleWith(m.dir, m.Path, func(root *os.Root, last move) error { return merge(root, last.Draft, last.Folder) })
}

// Recover puts back the files of a rename that was under way when swarm was killed. dir is the one given to Mount.
func (s Stack) Recover(dir string) error {
	return settleWith(dir, s[0], func(root *os.Root, last move) error { return mergeInLayer(root, last.Draft, last.Folder) })
}

func settleWith(dir, tree string, putBack func(*os.Root, move) error) error {
	record := filepath.Join(dir, moveFile)
	last, err := disk.ReadJSON[move](record)
	if last == nil || err != nil {
		return err
	}
	root, err := os.OpenRoot(tree)
	if err != nil {
		return err
	}
	defer root.Close() //nolint:errcheck // it buffers nothing
	if info, _ := disk.Lstat(tree, last.Draft); info != nil && info.IsDir() {
		if err := putBack(root, *last); err != nil {
			return fmt.Errorf("putting back the files of %s, which was being renamed: %w", last.Folder, err)
		}
	}
	return os.Remove(record)
}

// merge moves a file or a folder within a mount. A folder's entries join any that are there.
func merge(root *os.Root, from, to string) error {
	err := root.Rename(from, to)
	if err == nil {
		return nil
	}
	info, _ := root.Lstat(from)
	if info == nil || !info.IsDir() {
		return err
	}
	if err := root.Mkdir(to, 0o700); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	if info.Mode()&0o700 != 0o700 {
		_ = root.Chmod(from, info.Mode()|0o700) // if this fails, so does the next step
	}
	entries, err := filetree.List(root, from)
	for _, entry := range entries {
		if err == nil {
			err = merge(root, from+"/"+entry.Name(), to+"/"+entry.Name())
		}
	}
	if err == nil {
		err = root.Remove(from)
	}
	return errors.Join(err, root.Chmod(to, info.Mode()), root.Chtimes(to, time.Time{}, info.ModTime()))
}

// mergeInLayer is merge in the top layer of a stack that is not mounted.
func mergeInLayer(root *os.Root, from, to string) error {
	moved, err := root.Lstat(from)
	if err != nil {
		return err
	}
	there, _ := root.Lstat(to) // if it cannot be read, the rename fails
	if there == nil || !moved.IsDir() {
		return root.Rename(from, to)
	}
	if err := root.Chmod(from, moved.Mode()|0o700); err != nil {
		return err
	}
	if !there.IsDir() {
		// A whiteout: all of the folder had moved, so what is below it stays hidden.
		if err := unix.Lsetxattr(filepath.Join(root.Name(), from), opaqueMark, []byte("y"), 0); err != nil {
			return err
		}
		return errors.Join(root.Remove(to), root.Rename(from, to))
	}
	entries, err := filetree.List(root, from)
	for _, entry := range entries {
		if err == nil {
			err = mergeInLayer(root, from+"/"+entry.Name(), to+"/"+entry.Name())
		}
	}
	return errors.Join(err, root.Remove(from))
}
