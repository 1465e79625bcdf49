package worktree

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"
)

// Lease asks a pool for a worktree.
type Lease struct {
	Base string // the commit to check out
	// Branch is where Commit puts the work, and where it is salvaged to if this
	// process is killed. Without one, nothing is kept.
	Branch string
	// Overlay is a commit whose files are written over Base's, as changes
	// already made: a checkpoint to go on from.
	Overlay string
}

// leaseRecord is a lease on disk.
type leaseRecord struct {
	Lease
	Began time.Time
	Tip   string // the last commit that the holder put on the branch
}

// Worktree is a checkout that one thread has to itself until Release.
//
// Commands may write anything in Path and GitDir. Never run git there outside
// the sandbox: use the methods, which trust neither.
type Worktree struct {
	Path      string
	GitDir    string // holds a HEAD at the base, and its index
	CommonDir string // the repository's

	pool *Pool

	mu      sync.Mutex
	slot    *slot // nil once released
	lease   leaseRecord
	last    struct{ tree, message, commit string }
	unsaved bool // the last commit failed
}

// Committed is what a worktree held.
type Committed struct {
	Commit string   // the base itself if nothing changed
	Files  []string // changed from the base, sorted
	// Dropped is what the thread wrote and git cannot hold: edits inside a
	// submodule, a nested repository ("name/"), pipes, and forbidden names.
	Dropped []string
}

func (p *Pool) worktree(s *slot, lease Lease) *Worktree {
	return &Worktree{
		Path: s.root(), GitDir: s.file(gitFolder), CommonDir: p.repo.CommonDir,
		pool: p, slot: s, lease: leaseRecord{Lease: lease, Began: time.Now()},
	}
}

// Commit stores the files as one commit on top of the base, leaving out ignored
// ones, and moves the lease's branch to it. It may be called again and again.
// It finishes even if ctx is cancelled, since that is when work most needs saving.
//
// If only signing fails, the work is on the branch unsigned, and both the
// result and the error are returned.
func (w *Worktree) Commit(ctx context.Context, message string) (Committed, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.commit(ctx, message, false)
}

// Finish is Commit and then Release, for when nothing runs in the worktree any
// more. It saves the next thread a pass over the files.
func (w *Worktree) Finish(ctx context.Context, message string) (Committed, error) {
	defer w.Release()
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.commit(ctx, message, true)
}

func (w *Worktree) commit(ctx context.Context, message string, final bool) (Committed, error) {
	if w.slot == nil {
		return Committed{}, errors.New("the worktree was already released")
	}
	ctx, r := context.WithoutCancel(ctx), w.pool.repo
	w.unsaved = true
	found, err := w.slot.scan()
	if err != nil {
		return Committed{}, err
	}
	tree, dropped, err := r.capture(ctx, w.slot, found)
	if err != nil {
		return Committed{}, err
	}
	result := Committed{Commit: w.lease.Base, Dropped: dropped}
	if result.Files, err = r.ChangedFiles(ctx, w.slot.manifest.Tree, tree); err != nil {
		return Committed{}, err
	}
	var unsigned error
	if tree == w.last.tree && message == w.last.message {
		result.Commit = w.last.commit
	} else if len(result.Files) > 0 {
		if result.Commit, unsigned = r.Commit(ctx, tree, []string{w.lease.Base}, message); unsigned == nil {
			w.last.tree, w.last.message, w.last.commit = tree, message, result.Commit
		} else if result.Commit, err = r.unsignedCommit(ctx, tree, []string{w.lease.Base}, message); err != nil {
			return Committed{}, err
		}
	}
	// A thread that never changed anything gets no branch.
	worked := len(result.Files) > 0 || w.lease.Tip != "" || w.lease.Overlay != ""
	if w.lease.Branch != "" && worked && result.Commit != w.lease.Tip {
		if err := r.SetBranch(ctx, w.lease.Branch, result.Commit); err != nil {
			return Committed{}, err
		}
		w.lease.Tip = result.Commit
		if !final {
			err = writeJSON(w.slot.file(leaseFile), w.lease)
		}
	}
	w.unsaved = false
	if final {
		w.slot.found = found
	}
	return result, errors.Join(unsigned, err)
}

// Release gives the worktree back. What was not committed is thrown away,
// unless the last Commit failed: then it stays, to be salvaged later. A second
// Release does nothing.
func (w *Worktree) Release() {
	w.mu.Lock()
	defer w.mu.Unlock()
	if s := w.slot; s != nil {
		w.slot = nil
		reusable := (!w.unsaved || w.lease.Branch == "") && os.RemoveAll(s.file(leaseFile)) == nil
		w.pool.giveBack(s, reusable)
	}
}

// capture stores what a scan found, and returns the worktree's tree.
func (r *Repo) capture(ctx context.Context, s *slot, found *findings) (tree string, dropped []string, err error) {
	base := s.manifest.Tree
	edits := map[string]entry{}
	var files []change
	for _, name := range found.altered {
		was, err := r.objects.lookup(ctx, base, name)
		if err != nil {
			return "", nil, err
		}
		if was.leaf().absent() {
			continue
		}
		edits[name] = entry{}
		if found.missing[name] {
			continue
		}
		switch info, err := os.Lstat(s.path(name)); {
		case err != nil:
			return "", nil, err
		case storable(info.Mode()):
			files = append(files, change{path: name, from: was})
		default:
			dropped = append(dropped, name)
			disarm(s.path(name))
		}
	}
	fresh, special, err := r.untracked(ctx, s, found.added)
	if err != nil {
		return "", nil, err
	}
	for _, name := range fresh {
		if strings.HasSuffix(name, "/") {
			dropped = append(dropped, name)
		} else {
			files = append(files, change{path: name})
		}
	}
	inSubmodules, err := r.insideSubmodules(ctx, base, slices.Concat(found.altered, found.added), edits)
	if err != nil {
		return "", nil, err
	}
	dropped = slices.Concat(dropped, special, inSubmodules)

	if len(files) > 0 {
		stored, err := r.store(ctx, s, files)
		if err != nil {
			return "", nil, err
		}
		for _, file := range files {
			if edits[file.path] = stored[file.path]; stored[file.path].absent() {
				delete(edits, file.path)
				dropped = append(dropped, file.path)
			}
		}
	}
	slices.Sort(dropped)
	if len(edits) == 0 {
		return base, slices.Compact(dropped), nil
	}
	tree, err = r.objects.editTree(ctx, base, edits)
	return tree, slices.Compact(dropped), err
}

// store has git turn files of a worktree into blobs.
func (r *Repo) store(ctx context.Context, s *slot, files []change) (map[string]entry, error) {
	for _, file := range files {
		if info, err := os.Lstat(s.path(file.path)); err == nil && info.Mode().IsRegular() && info.Mode()&0o400 == 0 {
			_ = os.Chmod(s.path(file.path), info.Mode()|0o400) // if this fails, git says what it cannot read
		}
	}
	git, err := s.scratchGit(ctx, r)
	if err != nil {
		return nil, err
	}
	return r.hashFiles(ctx, git, files)
}

// insideSubmodules returns the paths that lie in a submodule which the edits leave in place.
func (r *Repo) insideSubmodules(ctx context.Context, tree string, paths []string, edits map[string]entry) (inside []string, err error) {
	for _, name := range paths {
		if _, tracked := edits[name]; tracked {
			continue
		}
		for _, dir := range parents(name) {
			e, err := r.objects.lookup(ctx, tree, dir)
			if err != nil {
				return nil, err
			}
			if _, removed := edits[dir]; e.mode == modeSubmodule && !removed {
				inside = append(inside, name)
			}
			if !e.absent() {
				break
			}
		}
	}
	return inside, nil
}

// untracked returns the files at or below the added names that git does not
// ignore, with a nested repository as "name/", and those of the names that git
// passes over in silence.
func (r *Repo) untracked(ctx context.Context, s *slot, added []string) (files, special []string, err error) {
	var roots []string
	for _, name := range added {
		switch info, err := os.Lstat(s.path(name)); {
		case name == ".git" || err != nil:
		case path.Base(name) == ".git":
			special = append(special, name+"/")
		case !info.IsDir() && !storable(info.Mode()):
			special = append(special, name)
		default:
			roots = append(roots, name)
		}
		disarm(s.path(name))
	}
	if len(roots) == 0 {
		return nil, special, nil
	}
	git, err := r.gitIn(ctx, s.root(), s.file(indexFile))
	if err != nil {
		return nil, nil, err
	}
	git = git.with("ls-files", "-z", "--others", "--exclude-standard", "--")
	if len(roots) <= 200 { // with more, it is quicker to look everywhere
		git.args = append(git.args, roots...)
	}
	files, err = git.list(ctx)
	isNew := setOf(roots)
	return slices.DeleteFunc(files, func(name string) bool { return !within(strings.TrimSuffix(name, "/"), isNew) }), special, err
}

// disarm makes what is at a path safe for git to look through: it opens locked
// folders, and removes pipes that git would wait on for ever.
func disarm(root string) {
	_ = filepath.WalkDir(root, func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil: // git reports what it cannot read
		case entry.IsDir():
			if info, err := entry.Info(); err == nil && info.Mode()&0o700 != 0o700 {
				_ = os.Chmod(name, info.Mode()|0o700)
			}
		case entry.Type()&fs.ModeNamedPipe != 0 && (strings.HasPrefix(entry.Name(), ".git") || strings.Contains(name, "/.git/")):
			_ = os.Remove(name)
		}
		return nil
	})
}
