package pool

import "context"

// A Backend makes a worktree's files, and finds what a thread did to them.
// The pool does the rest: locks, leases, commits and salvage.
type Backend interface {
	// Prepare returns a tree for one lease. Once it is begun, it holds the
	// commit's files, what [Options] adds to them, and nothing of any thread before.
	Prepare(ctx context.Context, base string) (Tree, error)
}

// A Tree is the files of one lease. One goroutine uses it at a time, and
// calls Begin once, Capture any number of times, and Release.
type Tree interface {
	// Begin hands the tree to a thread: it makes the git dir, and writes the lease's checkpoint.
	Begin(ctx context.Context, lease Lease) error
	files
	// Folder is where the pool keeps the record of the lease.
	Folder() string
	// Release ends the lease. Unless its work is saved, the files stay to be salvaged.
	Release(saved bool)
}

// files is the part of a [Tree] that also works on what a killed process has left.
type files interface {
	// Capture stores the files as they are now. final says that they will not change any more.
	Capture(ctx context.Context, base string, final bool) (Captured, error)
	// Dirs says where commands find the tree.
	Dirs() Dirs
}

// Dirs is what a command needs to work in a worktree.
//
// Commands may write anything in Path and GitDir, so never run git there outside the sandbox.
// On an overlay, Path and SandboxedGitDir lead into an overlay.Mount, and only the sandbox can run a command there.
type Dirs struct {
	Path      string
	GitDir    string // holds a HEAD at the base and, but on an overlay, its index
	CommonDir string // the repository's
	// SandboxedGitDir is where a sandbox may make a git dir in GitDir's place, so that its index counts.
	SandboxedGitDir string
}

// Captured is a worktree's files as a git tree.
type Captured struct {
	Tree string
	// Lost are the files that the thread wrote and a commit cannot hold: those inside a submodule, forbidden names,
	// and edited copies of the user's ignored files.
	Lost []string
	// Dropped is what else is left out, and is no file of the project: pipes, and a nested repository's "name/.git/".
	Dropped []string
	// Ignored are a few of the ignored files that the thread has written or untracked, and of its empty folders.
	Ignored []string
	// StillTracked are the files that the thread has taken out of its index, and has neither deleted nor ignored.
	StillTracked []string
}
