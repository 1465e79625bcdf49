package inplace

import (
	"bytes"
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

	"golang.org/x/sys/unix"

	"swarm/internal/filetree"
	"swarm/protocol/event"
	"swarm/worktree/checkout"
)

// Limits on what is copied before a command runs.
const (
	maxKeptFile  = 100 << 20 // a larger file's change is recorded, but cannot be undone
	maxCopyBytes = 2 << 30
	maxCopyFiles = 100_000
)

// A snapshot is the state of the watched files at one moment. A later release must be able to read its JSON.
type snapshot struct {
	Call    string `json:"call"`
	Only    string `json:"only"`    // the one file that the call can change, or ""
	Changes int    `json:"changes"` // how many had been logged
	Head    string `json:"head"`
	// Announced is set if only the changes that the call has claimed are its own. See writes.
	Announced bool `json:"announced,omitzero"`
	// Files holds folders too. Skipped are those that were not entered.
	Files   map[string]file `json:"files"`
	Skipped map[string]bool `json:"unseen"`
}

type file struct {
	filetree.Stamp
	InHead  bool              `json:"in_head,omitzero"`
	Version event.FileVersion `json:"version,omitzero"` // unless InHead
	Packed  *extent           `json:"packed,omitzero"`  // where Version is
	Late    bool              `json:"late,omitzero"`    // it was copied only when a command announced it
}

// takeSnapshot saves the content of each file that a call could change. only is as for watch.
func (u *UndoLog) takeSnapshot(ctx context.Context, call, only string) (_ *snapshot, err error) {
	known := &snapshot{}
	if only != "" {
		only = u.logPath(u.locate(only))
	} else if known, err = u.lastSnapshot(ctx); err != nil {
		return nil, err
	}
	s, err := u.scan(only, slices.Concat(slices.Collect(maps.Keys(known.Files)), slices.Collect(maps.Keys(byFile(u.Changes)))))
	if err != nil {
		return nil, err
	}
	s.Call, s.Changes, s.Head = call, len(u.Changes), known.Head
	var fresh []string
	var size int64
	for path, f := range s.Files {
		if old := known.Files[path]; old.Stamp == f.Stamp && (old.InHead || old.Version.Content != "") {
			s.Files[path] = old
		} else if f.IsFile() {
			fresh = append(fresh, path)
			if f.Size <= maxKeptFile {
				size += f.Size
			}
		}
	}
	if len(fresh) > maxCopyFiles || size > maxCopyBytes {
		return nil, fmt.Errorf("the command was not run: to be able to undo it, swarm would copy %d files (%d MB) that git does not hold, and the limit is %d files or %d MB. "+
			"Work in a smaller folder, or name the large ones in a .gitignore", len(fresh), size>>20, maxCopyFiles, maxCopyBytes>>20)
	}
	for _, path := range fresh {
		f := s.Files[path]
		if f.Version, err = u.save(path, f.Stamp); err != nil {
			return nil, err
		}
		f.Packed = u.store.packed[f.Version.Content]
		s.Files[path] = f
		if ctx.Err() != nil {
			return nil, ctx.Err()
		}
	}
	if only == "" {
		u.last = s
		s.waitForClockTick()
	}
	return s, nil
}

// waitForClockTick returns once any further change must alter its file's stamp.
// The clock that stamps files moves in steps.
func (s *snapshot) waitForClockTick() {
	const step = 10 * time.Millisecond
	var newest int64
	for _, f := range s.Files {
		newest = max(newest, f.Changed)
	}
	time.Sleep(min(step, time.Until(time.Unix(0, newest).Add(step))))
}

// lastSnapshot returns the files that need no new copy unless they have changed:
// those saved for the last command or, before the first, those that HEAD holds.
func (u *UndoLog) lastSnapshot(ctx context.Context) (*snapshot, error) {
	if u.last != nil || u.repo == nil {
		return cmp.Or(u.last, &snapshot{}), nil
	}
	head, unmodified, err := checkout.Of(u.repo).Unmodified(ctx)
	var tracked []string
	if err == nil && head != "" {
		tracked, err = u.repo.Objects.Files(ctx, head, nil)
	}
	if err != nil {
		return nil, fmt.Errorf("asking git what it holds: %w", err)
	}
	// Stamps come after git's answer, so an edit between the two would be
	// taken for HEAD's version. savedVersion checks the size for that reason.
	s, err := u.scan("", tracked)
	if err != nil {
		return nil, err
	}
	s.Head = head
	for _, path := range unmodified {
		s.Files[path] = file{Stamp: s.Files[path].Stamp, InHead: true}
	}
	return s, nil
}

// scan stamps the one file or, if only is "", all that are watched. also are
// paths to watch even inside an ignored folder.
func (u *UndoLog) scan(only string, also []string) (*snapshot, error) {
	s := &snapshot{Only: only, Files: map[string]file{}, Skipped: map[string]bool{}}
	addWithFolders := func(path string) {
		for ; path != filepath.Dir(path) && !s.Files[path].Exists(); path = filepath.Dir(path) {
			if stamp := u.stamp(path); stamp.Exists() {
				s.Files[path] = file{Stamp: stamp}
			}
		}
	}
	if only != "" {
		addWithFolders(only)
		return s, nil
	}
	for _, root := range u.roots {
		// Less is left out than git ignores: what a user excludes privately, or leaves
		// off a list of "!" patterns, is often their notes or data, and has no other copy.
		err := filetree.Walk(root, ".", filetree.Excludes{Coarse: true}, func(name string, d fs.DirEntry, ignored bool) error {
			full := filepath.Join(root.Name(), name)
			if d.IsDir() && slices.Contains(u.dirs, full) {
				return fs.SkipDir // it has a walk of its own
			}
			path := u.logPath(u.locate(full))
			s.Files[path] = file{Stamp: filetree.StampOf(d.Info())}
			if d.IsDir() && (ignored || slices.Contains(u.skip, full) || unix.Access(full, unix.R_OK|unix.X_OK) != nil) {
				s.Skipped[path] = true
				return fs.SkipDir
			}
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	for _, path := range also {
		if !s.Files[path].Exists() && s.skips(path) {
			addWithFolders(path)
		}
	}
	return s, nil
}

// skips reports whether path is in a folder that was not entered.
func (s *snapshot) skips(path string) bool {
	for dir := filepath.Dir(path); dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if s.Skipped[dir] {
			return true
		}
	}
	return false
}

// differences returns the sorted paths of the files that may have changed since s.
func (s *snapshot) differences(now *snapshot) []string {
	var paths []string
	for path, f := range s.Files {
		if f.IsFile() && f.Stamp != now.Files[path].Stamp {
			paths = append(paths, path)
		}
	}
	for path, f := range now.Files {
		// A file that has only now come into view is not new: undo must not delete it.
		if f.IsFile() && !s.Files[path].IsFile() && !s.skips(path) {
			paths = append(paths, path)
		}
	}
	slices.Sort(paths)
	return paths
}

// save stores a file's content as it is now.
func (u *UndoLog) save(path string, stamp filetree.Stamp) (event.FileVersion, error) {
	if !stamp.IsFile() {
		return event.FileVersion{}, nil
	}
	if stamp.Size > maxKeptFile {
		return lost(stamp), nil
	}
	root, name := u.locate(path)
	content, err := filetree.Content(root, name, stamp.Mode)
	if errors.Is(err, os.ErrNotExist) {
		return event.FileVersion{}, nil
	} else if err != nil {
		return lost(stamp), nil // an unreadable file does not stop the command
	}
	id, err := u.store.add(content)
	return event.FileVersion{Mode: stamp.Mode, Content: id}, errors.Join(err, content.Close())
}

// lost is the version of a file whose content could not be saved.
func lost(stamp filetree.Stamp) event.FileVersion {
	return event.FileVersion{Mode: stamp.Mode, Content: fmt.Sprintf("%d-%d", stamp.Size, stamp.Changed), Lost: true}
}

// savedVersion returns a file as it was at a snapshot, with its content in the store.
func (u *UndoLog) savedVersion(ctx context.Context, s *snapshot, path string) (event.FileVersion, error) {
	f := s.Files[path]
	if !f.InHead {
		return f.Version, nil
	}
	content, err := u.repo.Objects.ReadFile(ctx, s.Head, path)
	if err != nil || int64(len(content)) != f.Size { // git converts it: line ends, LFS
		content, err = checkout.Of(u.repo).WorkingContent(ctx, s.Head, path)
	}
	if err != nil || int64(len(content)) != f.Size {
		return lost(f.Stamp), nil //nolint:nilerr // the change is still to be recorded
	}
	id, err := u.store.add(bytes.NewReader(content))
	return event.FileVersion{Mode: f.Mode, Content: id}, err
}
