package inplace

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"swarm/internal/disk"
	"swarm/internal/filetree"
	"swarm/internal/text"
	"swarm/protocol"
	"swarm/protocol/event"
	"swarm/worktree"
)

// Options say what an UndoLog watches, and where it keeps things.
type Options struct {
	// Folder and ExtraDirs are watched. Their paths are as [ResolvePaths] leaves them.
	Folder    string
	ExtraDirs []string
	// SwarmDirs hold swarm's state and cache, which are not the user's work even if they lie in Folder.
	SwarmDirs []string
	// Repo is the repository at Folder, or nil.
	Repo *worktree.Repo

	// RunDir takes the saved copies, and Events the changes. Earlier is what the run has logged so far.
	RunDir  string
	Events  event.Sink
	Earlier []event.Event
}

// An UndoLog is the file changes of one run. It is not safe for concurrent use.
type UndoLog struct {
	History
	// Kept is the folder that holds what Undo has replaced, or "".
	Kept string

	dirs, skip []string
	roots      filetree.Roots // of dirs
	repo       *worktree.Repo
	events     event.Sink
	store      store
	// snapshotPath exists from the start of a call until its changes are logged.
	snapshotPath string
	last         *snapshot // of the last command, whose copies serve the next
}

// Open opens a run's undo log, and logs the changes of a call that a kill cut short. Call Close.
func Open(ctx context.Context, o Options) (u *UndoLog, err error) {
	u = &UndoLog{
		History: HistoryOf(o.Earlier), dirs: append([]string{o.Folder}, o.ExtraDirs...), repo: o.Repo, events: o.Events,
		store:        store{dir: filepath.Join(o.RunDir, "files"), packed: map[string]*extent{}, kept: map[string]bool{}},
		snapshotPath: filepath.Join(o.RunDir, "watching.json"),
	}
	for _, dir := range o.SwarmDirs {
		u.skip = append(u.skip, realPath(dir))
	}
	for _, c := range u.Changes {
		u.store.kept[c.Before.Content], u.store.kept[c.After.Content] = true, true
	}
	if u.store.pack, err = os.OpenFile(filepath.Join(o.RunDir, "watching.pack"), os.O_RDWR|os.O_CREATE, 0o600); err != nil {
		return nil, err
	}
	u.roots, err = filetree.OpenRoots(u.dirs)
	if err = errors.Join(err, os.MkdirAll(u.store.dir, 0o700)); err == nil {
		err = u.recover(ctx)
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("opening the record of file changes: %w", err), u.Close())
	}
	return u, nil
}

// Close deletes the pack, unless a call's changes are still to be logged from it.
func (u *UndoLog) Close() error {
	err := errors.Join(u.store.pack.Close(), u.roots.Close())
	if !disk.Exists(u.snapshotPath) {
		err = errors.Join(err, os.Remove(u.store.pack.Name()), os.RemoveAll(u.journalPath()))
	}
	return err
}

// heartbeat is how often the snapshot is touched while a call runs. After a kill,
// its time tells the call's changes from the user's later ones.
const heartbeat = 100 * time.Millisecond

// announcer takes the absolute path of a file that is about to be changed or, with all below it, moved.
type announcer = func(path string, move bool)

// watch runs do, and logs what it changed. only is the absolute path of the one file that it can change,
// or "" for a command, which can change any. If announces is set, do tells its argument of each change beforehand.
func (u *UndoLog) watch(ctx context.Context, call, only string, announces bool, do func(announcer)) (err error) {
	before, err := u.takeSnapshot(ctx, call, only)
	if err != nil {
		return err
	}
	w := u.newWrites(before)
	if before.Announced = announces; announces {
		if w.journal, err = os.OpenFile(u.journalPath(), os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600); err != nil {
			return err
		}
		defer func() { err = errors.Join(err, w.err, w.journal.Close()) }()
	}
	if err := u.writeSnapshot(before); err != nil {
		return fmt.Errorf("nothing was changed, since it could not be recorded: %w", err)
	}
	done := make(chan struct{})
	var beats sync.WaitGroup
	beats.Go(func() {
		for tick := time.Tick(heartbeat); ; { // the first is at once, since the syncs may have taken long
			_ = os.Chtimes(u.snapshotPath, time.Time{}, time.Now()) // after a missed one, recover leaves more changes to the user
			select {
			case <-done:
				return
			case <-tick:
				w.settle()
			}
		}
	})
	do(w.announce)
	close(done)
	beats.Wait()
	// An interrupted command has changed files too.
	return u.record(context.WithoutCancel(ctx), w, time.Time{})
}

// writeSnapshot returns once a snapshot, its copies and the log so far are on disk.
func (u *UndoLog) writeSnapshot(s *snapshot) error {
	data, err := protocol.Marshal(s)
	dir, draft := filepath.Dir(u.snapshotPath), u.snapshotPath+".new"
	if err := errors.Join(err, u.store.pack.Sync(), u.events.Sync(), os.WriteFile(draft, data, 0o600), disk.Sync(dir, filepath.Base(draft))); err != nil {
		return err
	}
	return errors.Join(os.Rename(draft, u.snapshotPath), disk.Sync(dir))
}

// recover logs the changes of a call that was running when swarm was killed, if there was one.
func (u *UndoLog) recover(ctx context.Context) error {
	info, err := os.Stat(u.snapshotPath)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	var before snapshot
	data, err := os.ReadFile(u.snapshotPath)
	if err := cmp.Or(err, protocol.Unmarshal(data, &before)); err != nil {
		return err
	}
	w := u.newWrites(&before)
	if before.Announced {
		if err := w.readJournal(); err != nil {
			return err
		}
	}
	for _, f := range before.Files {
		if at := f.Packed; at != nil {
			u.store.packed[f.Version.Content], u.store.end = at, max(u.store.end, at.Offset+at.Size)
		}
	}
	return u.record(ctx, w, info.ModTime().Add(2*heartbeat))
}

// record logs how a call has made the files differ from its snapshot, less those changed after until, if that is set.
func (u *UndoLog) record(ctx context.Context, w *writes, until time.Time) error {
	before := w.before
	now, err := u.scan(before.Only, slices.Collect(maps.Keys(before.Files)))
	if err != nil {
		return err
	}
	logged := map[string]bool{} // by a process that was killed while it did this
	for _, c := range u.Changes[min(before.Changes, len(u.Changes)):] {
		logged[c.Path] = true
	}
	var changes []*event.FileChanged
	var others []string
	for _, path := range before.differences(now) {
		stamp := now.Files[path].Stamp
		if logged[path] || !until.IsZero() && stamp.Changed > until.UnixNano() {
			continue
		}
		if before.Announced && !w.covers(path, stamp) {
			others = append(others, path)
			continue
		}
		c := &event.FileChanged{Change: len(u.Changes) + len(changes) + 1, Call: before.Call, Path: path, Ignored: before.skips(path) && before.Files[path].Late}
		c.SameFile = stamp.Mode.IsRegular() && stamp.Inode == before.Files[path].Inode
		if c.Before, err = u.savedVersion(ctx, before, path); err != nil {
			return err
		}
		if left, finished := w.left[path]; finished {
			c.After = left.Version
		} else if c.After, err = u.save(path, stamp); err != nil {
			return err
		}
		if c.Before == c.After {
			continue
		}
		for dir := filepath.Dir(path); dir != filepath.Dir(dir) && !before.Files[dir].Mode.IsDir() && !slices.Contains(u.dirs, dir); dir = filepath.Dir(dir) {
			c.NewDirs++
		}
		changes = append(changes, c)
	}
	// An event must not reach the disk before the copies that it refers to.
	if err := u.store.keep(changes); err != nil {
		return fmt.Errorf("keeping a copy of a file, for undo: %w", err)
	}
	for _, c := range changes {
		c.Diff = u.store.diff(c.Path, c.Before, c.After)
		u.Changes = append(u.Changes, c)
		u.events.Emit(c)
	}
	if len(others) > 0 {
		u.events.Emit(&event.Notice{Text: "changed while a command ran, and not by it: " + text.List(others, 10)})
	}
	if err := u.events.Sync(); err != nil {
		return err
	}
	// Nor may the snapshot come back once the pack has gone.
	return errors.Join(os.Remove(u.snapshotPath), disk.Sync(filepath.Dir(u.snapshotPath)))
}

// locate returns the root that holds a path, and its name there. A relative path is in the run's folder.
func (u *UndoLog) locate(path string) (*os.Root, string) {
	root, name := u.roots.Find(path)
	return cmp.Or(root, u.roots[0]), name
}

// logPath is the inverse of locate: a file's path as the log holds it.
func (u *UndoLog) logPath(root *os.Root, name string) string {
	if root == u.roots[0] {
		return name
	}
	return filepath.Join(root.Name(), name)
}

func (u *UndoLog) stamp(path string) filetree.Stamp {
	root, name := u.locate(path)
	return filetree.StampOf(root.Lstat(name))
}
