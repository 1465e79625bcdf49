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
	"time"

	"golang.org/x/sync/errgroup"

	"swarm/internal/filetree"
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
		store: store(filepath.Join(o.RunDir, "files")), snapshotPath: filepath.Join(o.RunDir, "watching.json"),
	}
	for _, dir := range o.SwarmDirs {
		u.skip = append(u.skip, realPath(dir))
	}
	u.roots, err = filetree.OpenRoots(u.dirs...)
	if err = errors.Join(err, os.MkdirAll(string(u.store), 0o700)); err == nil {
		err = u.recover(ctx)
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("opening the record of file changes: %w", err), u.roots.Close())
	}
	return u, nil
}

// Close deletes the copies of files that did not change.
func (u *UndoLog) Close() error {
	if _, err := os.Stat(u.snapshotPath); err == nil {
		return u.roots.Close() // a call's changes are not logged yet, and need the copies
	}
	needed := map[string]bool{}
	for _, c := range u.Changes {
		needed[c.Before.Content], needed[c.After.Content] = true, true
	}
	return errors.Join(u.store.keepOnly(needed), u.roots.Close())
}

// heartbeat is how often the snapshot is touched while a call runs. After a kill,
// its time tells the call's changes from the user's later ones.
const heartbeat = 100 * time.Millisecond

// watch runs do, and logs what it changed. only is the absolute path of the one
// file that it can change, or "" for a command, which can change any.
func (u *UndoLog) watch(ctx context.Context, call, only string, do func()) error {
	before, err := u.takeSnapshot(ctx, call, only)
	if err != nil {
		return err
	}
	data, err := protocol.Marshal(before)
	if err == nil {
		err = errors.Join(os.WriteFile(u.snapshotPath+".new", data, 0o600), u.events.Sync())
	}
	if err == nil {
		err = os.Rename(u.snapshotPath+".new", u.snapshotPath)
	}
	if err != nil {
		return fmt.Errorf("nothing was changed, since it could not be recorded: %w", err)
	}

	done := make(chan struct{})
	var beat errgroup.Group
	beat.Go(func() error {
		for tick := time.Tick(heartbeat); ; {
			select {
			case <-done:
				return nil
			case now := <-tick:
				_ = os.Chtimes(u.snapshotPath, now, now) // after a missed beat, recover leaves more changes to the user
			}
		}
	})
	do()
	close(done)
	// An interrupted command has changed files too.
	return errors.Join(beat.Wait(), u.record(context.WithoutCancel(ctx), before, time.Time{}))
}

// recover logs the changes of a call that was running when swarm was killed, if there was one.
func (u *UndoLog) recover(ctx context.Context) error {
	info, err := os.Stat(u.snapshotPath)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	data, err := os.ReadFile(u.snapshotPath)
	if err != nil {
		return err
	}
	var before snapshot
	if err := protocol.Unmarshal(data, &before); err != nil {
		return err
	}
	return u.record(ctx, &before, info.ModTime().Add(2*heartbeat))
}

// record logs how the files differ from a snapshot, less those changed after until, if that is set.
func (u *UndoLog) record(ctx context.Context, before *snapshot, until time.Time) error {
	now, err := u.scan(before.Only, slices.Collect(maps.Keys(before.Files)))
	if err != nil {
		return err
	}
	logged := map[string]bool{} // by a process that was killed while it did this
	for _, c := range u.Changes[min(before.Changes, len(u.Changes)):] {
		logged[c.Path] = true
	}
	for _, path := range before.differences(now) {
		stamp := now.Files[path].Stamp
		if logged[path] || !until.IsZero() && stamp.Changed > until.UnixNano() {
			continue
		}
		c := &event.FileChanged{Change: len(u.Changes) + 1, Call: before.Call, Path: path}
		if c.Before, err = u.savedVersion(ctx, before, path); err != nil {
			return err
		}
		if c.After, err = u.save(path, stamp); err != nil {
			return err
		}
		if c.Before == c.After {
			continue
		}
		for dir := filepath.Dir(path); dir != filepath.Dir(dir) && !before.Files[dir].Mode.IsDir() && !slices.Contains(u.dirs, dir); dir = filepath.Dir(dir) {
			c.NewDirs++
		}
		c.Diff = u.store.diff(path, c.Before, c.After)
		u.Changes = append(u.Changes, c)
		u.events.Emit(c)
	}
	if err := u.events.Sync(); err != nil {
		return err
	}
	return os.Remove(u.snapshotPath)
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
