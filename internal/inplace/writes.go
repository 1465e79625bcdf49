package inplace

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"swarm/internal/filetree"
	"swarm/internal/pathset"
	"swarm/protocol"
)

// syncedCopies is how many of a command's late copies are each synced. More would make rm -r take minutes.
const syncedCopies = 100

// writes follows one command, which announces each file before it changes it. That tells its
// changes from those that the user makes meanwhile, and is the time to copy a file in an ignored folder.
type writes struct {
	*UndoLog
	before *snapshot

	mu      sync.Mutex
	journal *os.File // of claims, for after a kill
	err     error
	// files are claimed. So are inodes, for their other names, and the files that have been moved into folders.
	files, folders pathset.Set
	inodes, moved  map[uint64]bool
	// busy holds the files that the command may still be writing, and left how it has left the others.
	busy map[string]*progress
	left map[string]file

	caches         map[string]bool // by folder
	copies, copied int64
}

// progress is a file's stamp when it was announced, and when it was last looked at.
type progress struct {
	announced, seen filetree.Stamp
	looks           int
}

// looksIfUnwritten is how often a file that was opened must be seen closed and unchanged, since the call may not have begun.
const looksIfUnwritten = 4

// A claim is a line of the journal. A later release must be able to read it.
type claim struct {
	Path   string `json:"path"`
	Folder bool   `json:"folder,omitzero"`
	// Inodes are those of the files that a move takes from Path.
	Inodes []uint64 `json:"inodes,omitzero"`
	// Former takes the place of what the snapshot has for Path.
	Former *file `json:"former,omitzero"`
}

func (u *UndoLog) newWrites(before *snapshot) *writes {
	return &writes{
		UndoLog: u, before: before, files: pathset.Set{}, folders: pathset.Set{}, inodes: map[uint64]bool{}, moved: map[uint64]bool{},
		busy: map[string]*progress{}, left: map[string]file{}, caches: map[string]bool{},
	}
}

func (u *UndoLog) journalPath() string { return u.snapshotPath + ".claims" }

// announce takes the absolute path of what the command is about to change. A move changes all that is below it too.
func (w *writes) announce(full string, move bool) {
	root, name := w.roots.Find(full)
	if root == nil || name == "." || slices.ContainsFunc(w.skip, func(dir string) bool { return pathset.Set{dir: true}.Covers(full) }) {
		return
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	path := w.logPath(root, name)
	if w.claimFile(path); !move {
		return
	}
	c := claim{Path: path, Folder: true}
	if w.stamp(path).Mode.IsDir() {
		_ = filetree.Walk(root, name, filetree.Excludes{}, func(name string, d fs.DirEntry, _ bool) error { // it returns only this function's errors
			if file := w.logPath(root, name); !d.IsDir() {
				w.claimFile(file)
				c.Inodes = append(c.Inodes, w.stamp(file).Inode)
			}
			return nil
		})
	}
	w.add(c)
}

func (w *writes) claimFile(path string) {
	now, was := w.stamp(path), w.before.Files[path]
	watched := was.Exists() || !w.before.skips(path)
	if left, finished := w.left[path]; finished && left.Stamp != now {
		return // someone else has edited it since, so undo must find a later edit
	}
	switch c := (claim{Path: path}); {
	case !w.files[path] && w.movedTo(path, now): // the command may now replace it
		w.add(c)
	case now.Mode.IsDir() || w.covers(path, now):
	case !watched && (!now.IsFile() || w.inCache(path)):
		w.files[path] = true
	default:
		if now != was.Stamp && !was.Mode.IsDir() { // it is in an ignored folder, or the user has just edited it
			c.Former, watched = w.copyOf(path, now), true
		}
		w.add(c)
	}
	if delete(w.left, path); watched {
		w.busy[path] = &progress{announced: now, seen: now}
	}
}

// covers reports whether a change to a file is the command's.
func (w *writes) covers(path string, now filetree.Stamp) bool {
	return w.files[path] || w.movedTo(path, now) || now.IsFile() && w.inodes[now.Inode] && now.Inode == w.before.Files[path].Inode
}

// movedTo reports whether a file is where it is because the command has moved its folder.
func (w *writes) movedTo(path string, now filetree.Stamp) bool {
	return now.IsFile() && w.moved[now.Inode] && w.folders.Covers(path)
}

func (w *writes) copyOf(path string, now filetree.Stamp) *file {
	f := &file{Stamp: now, Version: lost(now), Late: true}
	if w.copies, w.copied = w.copies+1, w.copied+min(now.Size, maxKeptFile); w.copies <= maxCopyFiles && w.copied <= maxCopyBytes {
		version, err := w.save(path, now)
		if w.err = errors.Join(w.err, err); err == nil {
			f.Version, f.Packed = version, w.store.packed[version.Content]
		}
	}
	return f
}

// add journals a claim, and then takes it.
func (w *writes) add(c claim) {
	line, err := protocol.Marshal(c)
	if err == nil {
		_, err = w.journal.Write(append(bytes.TrimSpace(line), '\n'))
	}
	if c.Former != nil && w.copies <= syncedCopies {
		err = errors.Join(err, w.store.pack.Sync(), w.journal.Sync())
	}
	if w.err == nil {
		w.err = err
	}
	w.take(c)
}

func (w *writes) take(c claim) {
	if c.Folder {
		w.folders[c.Path] = true
		for _, inode := range c.Inodes {
			w.moved[inode] = true
		}
		return
	}
	if c.Former != nil {
		w.before.Files[c.Path] = *c.Former
	}
	w.files[c.Path], w.inodes[w.before.Files[c.Path].Inode] = true, true
}

// readJournal takes the claims of a command that was killed.
func (w *writes) readJournal() error {
	lines, err := os.ReadFile(w.journalPath())
	for line := range bytes.Lines(lines) {
		var c claim
		if protocol.Unmarshal(line, &c) == nil { // the last may be cut short
			w.take(c)
		}
	}
	return err
}

// inCache reports whether a file is in a folder that a tool fills again by itself.
func (w *writes) inCache(path string) bool {
	dir := filepath.Dir(path)
	if dir == filepath.Dir(dir) || slices.Contains(w.dirs, dir) {
		return false
	}
	is, known := w.caches[dir]
	if !known {
		root, name := w.locate(dir)
		is = w.inCache(dir) || filetree.IsCache(filepath.Join(root.Name(), name))
		w.caches[dir] = is
	}
	return is
}

// settle notes how the command has left the files that it has finished with. A later change to one is the user's.
func (w *writes) settle() {
	w.mu.Lock()
	defer w.mu.Unlock()
	began := time.Now()
	for path, p := range w.busy {
		if time.Since(began) > heartbeat/10 { // the command waits meanwhile, and the map's order gives each file its turn
			return
		}
		now := w.stamp(path)
		if p.looks++; (now != p.announced || now.IsFile() && p.looks >= looksIfUnwritten) && now == p.seen && (!now.Exists() || !now.Mode.IsRegular() || !filetree.MayBeOpenForWriting(w.locate(path))) {
			if version, err := w.save(path, now); err == nil && w.stamp(path) == now { // otherwise record tries again
				w.left[path] = file{Stamp: now, Version: version}
				delete(w.busy, path)
			}
		}
		p.seen = now
	}
}
