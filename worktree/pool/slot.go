package pool

import (
	"errors"
	"io/fs"
	"iter"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"github.com/gofrs/flock"

	"swarm/internal/disk"
	"swarm/internal/filetree"
)

// The pool's own files in a slot's folder.
const (
	lockFile  = "held"  // locked by the process that uses the slot; its time is the last use
	leaseFile = "lease" // there while the files may hold work that is on no branch
	// purposeFile tells apart the slots of pools that share a folder, and differ in their setup.
	purposeFile = "purpose"
)

// A slot is one worktree's folder in a pool, locked by this process.
type slot struct {
	dir   string
	lock  *flock.Flock
	tree  *manifestTree // nil until it is opened
	taken time.Time     // when its lease began
}

func (s *slot) file(name string) string { return filepath.Join(s.dir, name) }

// newSlot makes an empty slot.
func newSlot(pool string) (*slot, error) {
	for tries := 0; ; tries++ {
		if err := os.MkdirAll(pool, 0o700); err != nil {
			return nil, err
		}
		dir, err := os.MkdirTemp(pool, "")
		if err == nil {
			var s *slot
			if s, err = lockSlot(dir, os.O_CREATE); s != nil {
				return s, nil
			}
		}
		// Another process may take a folder that is not locked yet for an abandoned one, and remove it.
		if err != nil && (!errors.Is(err, fs.ErrNotExist) || tries > 10) {
			return nil, err
		}
	}
}

// lockSlot returns nil if the slot is in use, or has just been removed.
func lockSlot(dir string, create int) (*slot, error) {
	s := &slot{dir: dir}
	s.lock = flock.New(s.file(lockFile), flock.SetFlag(os.O_RDWR|create))
	locked, err := s.lock.TryLock()
	if err != nil || !locked {
		return nil, err
	}
	if !disk.Exists(s.file(lockFile)) {
		return nil, s.lock.Close()
	}
	return s, nil
}

// freeSlots yields each slot of a pool that no process is using, locked.
func freeSlots(pool string) iter.Seq[*slot] {
	return func(yield func(*slot) bool) {
		entries, _ := os.ReadDir(pool) // a pool that is not there has none
		for _, entry := range entries {
			dir := filepath.Join(pool, entry.Name())
			s, err := lockSlot(dir, 0)
			if errors.Is(err, fs.ErrNotExist) {
				_ = syscall.Rmdir(dir) // only if it is empty
			}
			if s != nil && !yield(s) {
				return
			}
		}
	}
}

// overlays lists the folders of the overlays on the slot's checkout.
func (s *slot) overlays() (dirs []string) {
	entries, _ := os.ReadDir(s.file(threadsFolder)) // most have none
	for _, entry := range entries {
		dirs = append(dirs, filepath.Join(s.file(threadsFolder), entry.Name()))
	}
	return dirs
}

func (s *slot) removeOverlays() error {
	return errors.Join(filetree.RemoveAll(s.file(threadsFolder)), filetree.RemoveAll(s.file(layersFolder)))
}

func isLeased(dir string) bool { return disk.Exists(filepath.Join(dir, leaseFile)) }

// holdsWork reports whether the slot, or an overlay on it, may hold work that is on no branch.
func (s *slot) holdsWork() bool {
	return isLeased(s.dir) || slices.ContainsFunc(s.overlays(), isLeased)
}

// touch makes this moment the slot's last use.
func (s *slot) touch() error { return os.Chtimes(s.file(lockFile), time.Now(), time.Now()) }

// lastUse is when the slot was last handed out.
func (s *slot) lastUse() time.Time {
	info, err := os.Stat(s.file(lockFile))
	if err != nil {
		return time.Time{}
	}
	return info.ModTime()
}

// remove deletes the slot, and its lock last.
func (s *slot) remove() error {
	err := invalidate(s.dir)
	entries, _ := os.ReadDir(s.dir) // RemoveAll below reports what matters
	for _, entry := range entries {
		if err == nil && entry.Name() != lockFile {
			err = filetree.RemoveAll(s.file(entry.Name()))
		}
	}
	if err == nil {
		err = os.RemoveAll(s.dir)
	}
	return errors.Join(err, s.lock.Close())
}
