package pool

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"
	"sync"
	"time"

	"swarm/internal/disk"
	"swarm/internal/filetree"
)

// Lease asks a pool for a worktree.
type Lease struct {
	Base string // the commit to check out
	// Branch is where Commit puts the work, and where it is salvaged to if this
	// process is killed. Without one, nothing is kept.
	Branch string
	// Checkpoint is a commit to go on from. Its files are written over
	// Base's, as changes already made.
	Checkpoint string `json:"Overlay"`
	// TrackedOnly leaves new files out of what is committed.
	TrackedOnly bool `json:",omitzero"`
	// KeepIn is a folder that gets a copy of the files that a commit cannot hold.
	KeepIn string `json:",omitzero"`
}

// leaseRecord is a lease on disk.
type leaseRecord struct {
	Lease
	Began time.Time
	Boot  string `json:",omitzero"` // the first release wrote none
	Tip   string // the last commit that the holder put on the branch
}

// restarted reports whether the machine has gone down since. Nothing syncs a worktree, so its files may then be cut short.
func (l leaseRecord) restarted() bool { return l.Boot != "" && l.Boot != bootID() }

// Worktree is files that one thread has to itself until Release.
type Worktree struct {
	Dirs
	pool *Pool

	mu      sync.Mutex
	tree    Tree // nil once released
	lease   leaseRecord
	last    struct{ tree, message, commit string }
	unsaved bool // the last commit failed
}

// Committed is what a worktree held.
type Committed struct {
	Commit string   // the base itself if nothing changed
	Files  []string // changed from the base, sorted
	Captured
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
	if w.tree == nil {
		return Committed{}, errors.New("the worktree was already released")
	}
	ctx, r := context.WithoutCancel(ctx), w.pool.repo
	w.unsaved = true
	captured, err := captureFor(ctx, w.tree, w.lease.Lease, final)
	if err != nil {
		return Committed{}, err
	}
	tree, result := captured.Tree, Committed{Commit: w.lease.Base, Captured: captured}
	if result.Files, err = r.Diffs.ChangedFiles(ctx, w.lease.Base, tree); err != nil {
		return Committed{}, err
	}
	var signErr error
	if tree == w.last.tree && message == w.last.message {
		result.Commit = w.last.commit
	} else if len(result.Files) > 0 {
		result.Commit, signErr = w.pool.commitWork(ctx, tree, w.lease.Base, message)
		if result.Commit == "" {
			return Committed{}, signErr
		} else if signErr == nil {
			w.last.tree, w.last.message, w.last.commit = tree, message, result.Commit
		}
	}
	// A thread that never changed anything gets no branch.
	worked := len(result.Files) > 0 || w.lease.Tip != "" || w.lease.Checkpoint != ""
	if w.lease.Branch != "" && worked && result.Commit != w.lease.Tip {
		if err := r.Refs.SetBranch(ctx, w.lease.Branch, result.Commit); err != nil {
			return Committed{}, err
		}
		w.lease.Tip = result.Commit
		if !final {
			err = disk.WriteJSON(w.leaseFile(), w.lease)
		}
	}
	w.unsaved = false
	return result, errors.Join(signErr, err)
}

// captureFor stores a tree's files, and copies those that are lost to the lease's folder.
func captureFor(ctx context.Context, tree files, lease Lease, final bool) (Captured, error) {
	captured, err := tree.Capture(ctx, lease.Base, final)
	for _, name := range captured.Lost {
		if info, _ := disk.Lstat(tree.Dirs().Path, name); lease.KeepIn != "" && info != nil && info.Mode().IsRegular() {
			to := filepath.Join(lease.KeepIn, name)
			err = errors.Join(err, os.RemoveAll(to), filetree.CopyFile(filepath.Join(tree.Dirs().Path, name), to))
		}
	}
	return captured, err
}

// commitWork stores a commit of a thread's work. If signing fails, it returns an unsigned one with that error.
func (p *Pool) commitWork(ctx context.Context, tree, base, message string) (string, error) {
	commit, signErr := p.objects.Commit(ctx, tree, []string{base}, message)
	if signErr == nil {
		return commit, nil
	}
	commit, err := p.objects.CommitUnsigned(ctx, tree, []string{base}, message)
	return commit, cmp.Or(err, signErr)
}

// Release gives the worktree back. What was not committed is thrown away,
// unless the last Commit failed: then it stays, to be salvaged later. A second
// Release does nothing.
func (w *Worktree) Release() {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.tree != nil {
		w.tree.Release((!w.unsaved || w.lease.Branch == "") && os.RemoveAll(w.leaseFile()) == nil)
		w.tree = nil
	}
}

func (w *Worktree) leaseFile() string { return filepath.Join(w.tree.Folder(), leaseFile) }

// begin makes the tree ready for its lease, and records the lease if its work is to be kept.
func (w *Worktree) begin(ctx context.Context) error {
	if err := w.tree.Begin(ctx, w.lease.Lease); err != nil {
		return err
	}
	if w.Dirs, w.lease.Began = w.tree.Dirs(), time.Now(); w.lease.Branch == "" {
		return nil
	}
	w.lease.Boot = bootID()
	return disk.WriteJSON(w.leaseFile(), w.lease)
}
