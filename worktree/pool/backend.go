package pool

import (
	"context"
	"time"
)

// A Backend keeps a worktree's files in a slot's folder, and finds what a thread
// did to them. The pool does the rest: locks, queues, leases, commits and salvage.
// It owns the names "held" and "lease" in the folder, and the Backend all others.
type Backend interface {
	// Open returns the tree in a folder that the caller has locked. The folder is
	// empty, or as another process left it, perhaps on being killed.
	Open(dir string) Tree
	// Reusable reports, cheaply, whether the folder holds a tree that is worth keeping.
	Reusable(dir string) bool
	// Invalidate makes Reusable false. The pool calls it before it deletes the folder.
	Invalidate(dir string) error
}

// A Tree is the files of one slot. One goroutine uses it at a time, and for each
// lease calls Prepare at least once, Begin once, and Capture any number of times.
type Tree interface {
	// Prepare makes the tree hold the commit's files, what [Options] adds to them,
	// and nothing of any thread before. It may be called again after a failure.
	Prepare(ctx context.Context, base string) error
	// Begin hands the prepared tree to a thread: it makes the git dir, and writes the lease's checkpoint.
	Begin(ctx context.Context, lease Lease) error
	// Capture stores the files as they are now. To salvage, it is called straight
	// after Open. final says that they will not change before the next Prepare.
	Capture(ctx context.Context, base string, final bool) (Captured, error)
	// Dirs says where commands find the tree.
	Dirs() Dirs
	// Cost is how long making the tree from nothing took. The pool grows by it.
	Cost() time.Duration
}

// Dirs is what a command needs to work in a worktree.
//
// Commands may write anything in Path and GitDir, so never run git there outside the sandbox.
type Dirs struct {
	Path      string
	GitDir    string // holds a HEAD at the base, and its index
	CommonDir string // the repository's
	// SandboxedGitDir is where a sandbox may make a git dir in GitDir's place, so that its index counts.
	SandboxedGitDir string
}

// Captured is a worktree's files as a git tree.
type Captured struct {
	Tree string
	// Lost are the files that the thread wrote and a commit cannot hold: those inside a submodule, and forbidden names.
	Lost []string
	// Dropped is what else is left out, and is no file of the project: pipes, and a nested repository's "name/.git/".
	Dropped []string
	// Ignored are a few of the ignored files that the thread has written.
	Ignored []string
}
