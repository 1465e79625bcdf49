package worktree

import (
	"context"
	"errors"
	"os"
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
	Dropped      []string
	InSubmodules []string // the part of Dropped that is inside a submodule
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
	tree, result, err := r.capture(ctx, w.slot, found)
	if err != nil {
		return Committed{}, err
	}
	result.Commit = w.lease.Base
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
