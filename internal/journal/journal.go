// Package journal records what an agent does to the user's own files, and takes it back.
//
// [Journal.Watch] brackets one tool call: it notes how the files stand, lets
// the call run, and logs each difference as an event.FileChanged. Only what
// happens inside a bracket is the agent's, so an edit that the user makes while
// the model thinks is never undone. The note is on disk for as long as the call
// runs, so a run that is killed in the middle of one loses no record.
//
// A file's former content has to be in hand before a command overwrites it. For
// files that git's HEAD holds, it is read from there when needed; all others
// are copied first. Nothing is written to the repository. Folders that a
// .gitignore names are not watched, but for the files in them that git tracks
// or that a file tool has written.
package journal

import (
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

// Options say what a Journal watches, and where it keeps things.
type Options struct {
	// Dirs are the watched folders, with no link in their paths. The first is the run's own.
	Dirs []string
	// Skip are swarm's own folders, which may lie within Dirs.
	Skip []string
	// Repo is the repository at Dirs[0], or nil.
	Repo *worktree.Repo

	RunDir  string
	Events  event.Sink
	Earlier []event.Event
}

// A Journal is the file changes of one run. It is not safe for concurrent use.
type Journal struct {
	Options
	History
	roots []*os.Root
	store store
	last  *note // of the last command, whose copies serve the next
}

// Open opens a run's journal, and records the changes of a call that a kill cut short.
func Open(ctx context.Context, o Options) (*Journal, error) {
	j := &Journal{Options: o, History: HistoryOf(o.Earlier), store: store(filepath.Join(o.RunDir, "files"))}
	err := os.MkdirAll(string(j.store), 0o700)
	for _, dir := range o.Dirs {
		root, openErr := os.OpenRoot(dir)
		if err = errors.Join(err, openErr); openErr == nil {
			j.roots = append(j.roots, root)
		}
	}
	if err == nil {
		err = j.recover(ctx)
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("opening the record of file changes: %w", err), j.closeRoots())
	}
	return j, nil
}

// Close deletes the copies of files that did not change.
func (j *Journal) Close() error {
	if _, err := os.Stat(j.notePath()); err == nil {
		return j.closeRoots() // a call is not yet recorded, and needs them
	}
	needed := map[string]bool{}
	for _, c := range j.Changes {
		needed[c.Before.Content], needed[c.After.Content] = true, true
	}
	return errors.Join(j.store.keepOnly(needed), j.closeRoots())
}

func (j *Journal) closeRoots() (err error) {
	for _, root := range j.roots {
		err = errors.Join(err, root.Close())
	}
	return err
}

func (j *Journal) notePath() string { return filepath.Join(j.RunDir, "watching.json") }

// heartbeat is how often the note is touched while a call runs. After a kill,
// its time tells the call's changes from the user's later ones.
const heartbeat = 100 * time.Millisecond

// Watch runs do, and records what it changed: in the one file at the absolute
// path only or, if that is "", anywhere.
func (j *Journal) Watch(ctx context.Context, call, only string, do func()) error {
	before, err := j.takeNote(ctx, call, only)
	if err != nil {
		return err
	}
	data, err := protocol.Marshal(before)
	if err == nil {
		err = errors.Join(os.WriteFile(j.notePath()+".new", data, 0o600), j.Events.Sync())
	}
	if err == nil {
		err = os.Rename(j.notePath()+".new", j.notePath())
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
				_ = os.Chtimes(j.notePath(), now, now) // a missed beat only makes a recovery claim less
			}
		}
	})
	do()
	close(done)
	// An interrupted command has changed files too.
	return errors.Join(beat.Wait(), j.record(context.WithoutCancel(ctx), before, time.Time{}))
}

func (j *Journal) recover(ctx context.Context) error {
	info, err := os.Stat(j.notePath())
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	data, err := os.ReadFile(j.notePath())
	if err != nil {
		return err
	}
	var before note
	if err := protocol.Unmarshal(data, &before); err != nil {
		return err
	}
	return j.record(ctx, &before, info.ModTime().Add(2*heartbeat))
}

// record logs how the files differ from a note, less those changed after until, if that is set.
func (j *Journal) record(ctx context.Context, before *note, until time.Time) error {
	now, err := j.look(before.Only, slices.Collect(maps.Keys(before.Files)))
	if err != nil {
		return err
	}
	logged := map[string]bool{} // by an earlier try at this note
	for _, c := range j.Changes[min(before.Changes, len(j.Changes)):] {
		logged[c.Path] = true
	}
	for _, path := range before.differences(now) {
		stamp := now.Files[path].Stamp
		if logged[path] || !until.IsZero() && stamp.Changed > until.UnixNano() {
			continue
		}
		c := &event.FileChanged{Change: len(j.Changes) + 1, Call: before.Call, Path: path}
		if c.Before, err = j.former(ctx, before, path); err != nil {
			return err
		}
		if c.After, err = j.keep(path, stamp); err != nil {
			return err
		}
		if c.Before == c.After {
			continue
		}
		for dir := filepath.Dir(path); dir != filepath.Dir(dir) && !before.Files[dir].Mode.IsDir() && !slices.Contains(j.Dirs, dir); dir = filepath.Dir(dir) {
			c.NewDirs++
		}
		c.Diff = j.store.diff(path, c.Before, c.After)
		j.Changes = append(j.Changes, c)
		j.Events.Emit(c)
	}
	if err := j.Events.Sync(); err != nil {
		return err
	}
	return os.Remove(j.notePath())
}

// locate returns the root that holds a path as the log spells it, and its name there.
func (j *Journal) locate(path string) (*os.Root, string) {
	for _, root := range j.roots {
		if name, err := filepath.Rel(root.Name(), path); err == nil && filepath.IsLocal(name) {
			return root, name
		}
	}
	return j.roots[0], path
}

// spell is the inverse of locate.
func (j *Journal) spell(root *os.Root, name string) string {
	if root == j.roots[0] {
		return name
	}
	return filepath.Join(root.Name(), name)
}

func (j *Journal) stamp(path string) filetree.Stamp {
	root, name := j.locate(path)
	return filetree.StampOf(root.Lstat(name))
}
