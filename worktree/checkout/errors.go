package checkout

import (
	"errors"

	"swarm/internal/text"
)

// ErrNothingToUndo means that the changes to take back are no longer there.
var ErrNothingToUndo = errors.New("nothing to undo: the changes are not there any more")

// Reason says why the user's checkout was left alone.
type Reason string

// The reasons not to land.
const (
	Switched   Reason = "switched"    // HEAD is on another branch than at the start
	Reset      Reason = "reset"       // the branch no longer holds the starting commit
	InProgress Reason = "in_progress" // a rebase, merge, cherry-pick, revert or bisect is under way
	Moved      Reason = "moved"       // there are new commits: ask Position again, merge, and retry
	Edits      Reason = "edits"       // uncommitted edits, or untracked or ignored files, are in the way
	Diverged   Reason = "diverged"    // later commits conflict with an undo
	Locked     Reason = "locked"      // another git process holds the index
	Sparse     Reason = "sparse"      // an uncommitted edit would delete a file outside a sparse checkout
	Filter     Reason = "filter"      // the change rewrites a filter's program or settings, which landing would use
)

// NotLanded is a refusal to change the user's checkout. Nothing was touched.
type NotLanded struct {
	Reason Reason
	Files  []string // for Edits, Diverged, Sparse and Filter
	Detail string   // the branch for Switched and Reset, the operation for InProgress, the lock file for Locked
}

func (e *NotLanded) Error() string {
	switch e.Reason {
	case Switched:
		return "you have switched away from " + e.Detail + ", where the run started"
	case Reset:
		return e.Detail + " was reset or rewritten since the run started"
	case InProgress:
		return "a " + e.Detail + " is in progress"
	case Moved:
		return "you have committed in the meantime"
	case Diverged:
		return "later commits changed the same lines in " + text.List(e.Files, 5)
	case Locked:
		return "another git process holds " + e.Detail
	case Sparse:
		return "the run deleted " + text.List(e.Files, 5) + ", which your sparse checkout leaves out"
	case Filter:
		return "the run changed " + text.List(e.Files, 5) + ", which a filter in your git config would use"
	default:
		return "you have uncommitted edits in " + text.List(e.Files, 5) + ", which the run also changed"
	}
}

// Advice says what the user can do before trying again.
func (e *NotLanded) Advice() string {
	switch e.Reason {
	case Switched:
		return "Switch back"
	case InProgress:
		return "Finish or abort it"
	case Locked:
		return "Wait for it, or remove the file if no git is running"
	case Edits:
		return "Commit or stash"
	case Sparse:
		return "Widen it with git sparse-checkout add"
	case Moved:
		return "Check the new commits"
	default:
		return "Review the change and apply it with git"
	}
}
