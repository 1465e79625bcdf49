package journal

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"swarm/internal/filetree"
	"swarm/protocol/event"
	"swarm/worktree/checkout"
)

// What is copied before a command runs, which is only what git's HEAD does not hold.
const (
	maxKeptFile  = 100 << 20 // a larger file's change is recorded, but cannot be undone
	maxCopyBytes = 2 << 30
	maxCopyFiles = 100_000
)

// A note is how the watched files stood at one moment.
type note struct {
	Call    string `json:"call"`
	Only    string `json:"only"`
	Changes int    `json:"changes"` // how many had been recorded
	Head    string `json:"head"`
	// Files holds folders too. Unseen are those that were not entered.
	Files  map[string]file `json:"files"`
	Unseen map[string]bool `json:"unseen"`
}

type file struct {
	filetree.Stamp
	InHead  bool              `json:"in_head,omitzero"`
	Version event.FileVersion `json:"version,omitzero"` // unless InHead
}

// takeNote makes sure that the content of each file that a call could change is in hand.
func (j *Journal) takeNote(ctx context.Context, call, only string) (*note, error) {
	if only != "" {
		only = j.spell(j.locate(only))
	} else if j.last == nil {
		if err := j.noteHead(ctx); err != nil {
			return nil, err
		}
	}
	known := &note{}
	if only == "" {
		known = j.last
	}
	n, err := j.look(only, slices.Concat(slices.Collect(maps.Keys(known.Files)), j.paths()))
	if err != nil {
		return nil, err
	}
	n.Call, n.Changes, n.Head = call, len(j.Changes), known.Head
	var fresh []string
	var size int64
	for path, f := range n.Files {
		if old := known.Files[path]; old.Stamp == f.Stamp && (old.InHead || old.Version.Content != "") {
			n.Files[path] = old
		} else if f.IsFile() {
			if fresh = append(fresh, path); f.Size <= maxKeptFile {
				size += f.Size
			}
		}
	}
	if len(fresh) > maxCopyFiles || size > maxCopyBytes {
		return nil, fmt.Errorf("the command was not run: to be able to undo it, swarm would copy %d files (%d MB) that git does not hold, and the limit is %d files or %d MB. "+
			"Work in a smaller folder, or name the large ones in a .gitignore", len(fresh), size>>20, maxCopyFiles, maxCopyBytes>>20)
	}
	for _, path := range fresh {
		f := n.Files[path]
		if f.Version, err = j.keep(path, f.Stamp); err != nil {
			return nil, err
		}
		if n.Files[path] = f; ctx.Err() != nil {
			return nil, ctx.Err()
		}
	}
	if only == "" {
		j.last = n
		n.outwaitClock()
	}
	return n, nil
}

// outwaitClock returns once any further change must alter its file's stamp.
// The clock that stamps files moves in steps.
func (n *note) outwaitClock() {
	const step = 10 * time.Millisecond
	var newest int64
	for _, f := range n.Files {
		newest = max(newest, f.Changed)
	}
	time.Sleep(min(step, time.Until(time.Unix(0, newest).Add(step))))
}

// noteHead notes the files that need no copy.
func (j *Journal) noteHead(ctx context.Context) error {
	n := &note{Files: map[string]file{}}
	if j.Repo != nil {
		head, unmodified, err := checkout.Of(j.Repo).Unmodified(ctx)
		var tracked []string
		if err == nil && head != "" {
			tracked, err = j.Repo.Objects.Files(ctx, head, nil)
		}
		if err != nil {
			return fmt.Errorf("asking git what it holds: %w", err)
		}
		// Stamps come after git's answer, so an edit between the two would be
		// taken for HEAD's version. former checks the size for that reason.
		if n, err = j.look("", tracked); err != nil {
			return err
		}
		n.Head = head
		for _, path := range unmodified {
			n.Files[path] = file{Stamp: n.Files[path].Stamp, InHead: true}
		}
	}
	j.last = n
	return nil
}

// look stamps the one file or, if only is "", all that are watched. also are
// paths to watch even inside an ignored folder.
func (j *Journal) look(only string, also []string) (*note, error) {
	n := &note{Only: only, Files: map[string]file{}, Unseen: map[string]bool{}}
	addWithFolders := func(path string) {
		for ; path != filepath.Dir(path) && !n.Files[path].Exists(); path = filepath.Dir(path) {
			if stamp := j.stamp(path); stamp.Exists() {
				n.Files[path] = file{Stamp: stamp}
			}
		}
	}
	if only != "" {
		addWithFolders(only)
		return n, nil
	}
	for _, root := range j.roots {
		err := filetree.Walk(root, ".", func(name string, d fs.DirEntry, ignored bool) error {
			full := filepath.Join(root.Name(), name)
			if d.IsDir() && slices.Contains(j.Dirs, full) {
				return fs.SkipDir // it has a walk of its own
			}
			path := j.spell(j.locate(full))
			n.Files[path] = file{Stamp: filetree.StampOf(d.Info())}
			if d.IsDir() && (ignored || slices.Contains(j.Skip, full) || unix.Access(full, unix.R_OK|unix.X_OK) != nil) {
				n.Unseen[path] = true
				return fs.SkipDir
			}
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	for _, path := range also {
		if !n.Files[path].Exists() && n.hides(path) {
			addWithFolders(path)
		}
	}
	return n, nil
}

// hides reports whether path is in a folder that was not entered.
func (n *note) hides(path string) bool {
	for dir := filepath.Dir(path); dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if n.Unseen[dir] {
			return true
		}
	}
	return false
}

// differences returns the sorted paths of the files that may have changed since n.
func (n *note) differences(now *note) []string {
	var paths []string
	for path, f := range n.Files {
		if f.IsFile() && f.Stamp != now.Files[path].Stamp {
			paths = append(paths, path)
		}
	}
	for path, f := range now.Files {
		// A file that has only now come into view is not new: undo must not delete it.
		if f.IsFile() && !n.Files[path].IsFile() && !n.hides(path) {
			paths = append(paths, path)
		}
	}
	slices.Sort(paths)
	return paths
}

// keep stores a file's content as it is now.
func (j *Journal) keep(path string, stamp filetree.Stamp) (event.FileVersion, error) {
	if !stamp.IsFile() {
		return event.FileVersion{}, nil
	}
	if stamp.Size > maxKeptFile {
		return lost(stamp), nil
	}
	root, name := j.locate(path)
	content, err := filetree.Content(root, name, stamp.Mode)
	if errors.Is(err, os.ErrNotExist) {
		return event.FileVersion{}, nil
	} else if err != nil {
		return lost(stamp), nil // what swarm may not read is no reason to stop
	}
	id, err := j.store.put(content)
	return event.FileVersion{Mode: stamp.Mode, Content: id}, errors.Join(err, content.Close())
}

func lost(stamp filetree.Stamp) event.FileVersion {
	return event.FileVersion{Mode: stamp.Mode, Content: fmt.Sprintf("%d-%d", stamp.Size, stamp.Changed), Lost: true}
}

// former returns a file as a note has it.
func (j *Journal) former(ctx context.Context, n *note, path string) (event.FileVersion, error) {
	f := n.Files[path]
	if !f.InHead {
		return f.Version, nil
	}
	content, err := j.Repo.Objects.ReadFile(ctx, n.Head, path)
	if err != nil || int64(len(content)) != f.Size { // git converts it: line ends, LFS
		content, err = checkout.Of(j.Repo).WorkingContent(ctx, n.Head, path)
	}
	if err != nil || int64(len(content)) != f.Size {
		return lost(f.Stamp), nil //nolint:nilerr // the change is still to be recorded
	}
	id, err := j.store.put(bytes.NewReader(content))
	return event.FileVersion{Mode: f.Mode, Content: id}, err
}
