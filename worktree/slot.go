package worktree

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"github.com/gofrs/flock"
)

// What a slot's folder holds, beside the manifest.
const (
	lockFile   = "held"  // locked by the process that uses the slot; its time is the last use
	leaseFile  = "lease" // there while the files may hold work that is on no branch
	indexFile  = "index" // the host's index of the manifest's tree
	treeFolder = "tree"  // the worktree
	gitFolder  = "git"   // a git dir for the commands that run there
)

// A slot is one worktree's folder in a pool, locked by this process.
type slot struct {
	dir      string
	lock     *flock.Flock
	manifest *manifest // nil if the files cannot be reused
	found    *findings // the last scan, while nothing can have changed since
	taken    time.Time // when its lease began
}

func (s *slot) file(name string) string { return filepath.Join(s.dir, name) }
func (s *slot) root() string            { return s.file(treeFolder) }

// path returns where a path of the worktree is on disk.
func (s *slot) path(rel string) string { return filepath.Join(s.dir, treeFolder, rel) }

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
		// Another process may take a folder that is not locked yet for litter.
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
	if !exists(s.file(lockFile)) {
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

// lastUse is when the slot was last handed out.
func (s *slot) lastUse() time.Time {
	info, err := os.Stat(s.file(lockFile))
	if err != nil {
		return time.Time{}
	}
	return info.ModTime()
}

// invalidate marks the files on disk as not to be reused, until the manifest is saved again.
func (s *slot) invalidate() error { return os.RemoveAll(s.file(manifestFile)) }

// remove deletes the slot, and its lock last.
func (s *slot) remove() error {
	err := s.invalidate()
	entries, _ := os.ReadDir(s.dir) // RemoveAll below reports what matters
	for _, entry := range entries {
		if err == nil && entry.Name() != lockFile {
			err = removeAll(s.file(entry.Name()))
		}
	}
	if err == nil {
		err = os.RemoveAll(s.dir)
	}
	return errors.Join(err, s.lock.Close())
}

// scan returns how the files differ from the manifest.
func (s *slot) scan() (*findings, error) {
	if s.found != nil {
		return s.found, nil
	}
	return s.manifest.scan(s.root())
}

// gitLink is the content of the worktree's .git file.
func (s *slot) gitLink() []byte { return []byte("gitdir: " + s.file(gitFolder) + "\n") }

// writeGitDir makes the git dir that commands find from the worktree: a
// repository of its own, at the base, that borrows the user's objects. Whatever
// a command does to it is thrown away, and the host's git never reads it.
func (s *slot) writeGitDir(ctx context.Context, r *Repo, base string) error {
	c, err := r.settings(ctx)
	if err != nil {
		return err
	}
	text := "[core]\n\trepositoryformatversion = 1\n"
	for _, key := range []string{"filemode", "symlinks", "ignorecase", "precomposeunicode", "autocrlf", "eol"} {
		if value, set := c["core."+key]; set {
			text += fmt.Sprintf("\t%s = %q\n", key, value)
		}
	}
	text += "[extensions]\n\tobjectformat = " + r.Format + "\n[gc]\n\tauto = 0\n"

	dir := s.file(gitFolder)
	if err := removeAll(dir); err != nil {
		return err
	}
	err = errors.Join(
		os.MkdirAll(dir+"/objects/info", 0o700),
		os.Mkdir(dir+"/refs", 0o700),
		os.WriteFile(dir+"/objects/info/alternates", []byte(filepath.Join(r.CommonDir, "objects")+"\n"), 0o600),
		os.WriteFile(dir+"/HEAD", []byte(base+"\n"), 0o600),
		os.WriteFile(dir+"/config", []byte(text), 0o600),
	)
	if shallow := filepath.Join(r.CommonDir, "shallow"); exists(shallow) {
		err = errors.Join(err, copyFile(shallow, dir+"/shallow"))
	}
	// Git replaces an index and never writes into it, so a link is as good as a copy.
	if os.Link(s.file(indexFile), dir+"/index") != nil {
		err = errors.Join(err, copyFile(s.file(indexFile), dir+"/index"))
	}
	return err
}
