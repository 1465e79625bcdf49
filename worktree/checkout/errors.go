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
	what, _ := e.explain()
	return what
}

// Advice says what the user can do before trying again.
func (e *NotLanded) Advice() string {
	_, advice := e.explain()
	return advice
}

func (e *NotLanded) explain() (what, advice string) {
	const byHand = "Review the change and apply it with git"
	files := text.List(e.Files, 5)
	switch e.Reason {
	case Switched:
		return "you have switched away from " + e.Detail, "Switch back"
	case Reset:
		return e.Detail + " was reset or rewritten since the run started", byHand
	case InProgress:
		return "a " + e.Detail + " is in progress", "Finish or abort it"
	case Moved:
		return "you have committed in the meantime", "Check the new commits"
	case Diverged:
		return "later commits changed the same lines in " + files, byHand
	case Locked:
		return "another git process holds " + e.Detail, "Wait for it, or remove the file if no git is running"
	case Sparse:
		return "the run deleted " + files + ", which your sparse checkout leaves out", "Widen it with git sparse-checkout add"
	case Filter:
		return "the run changed " + files + ", which a filter in your git config would use", byHand
	default:
		return "you have uncommitted edits in " + files + ", which the run also changed", "Commit or stash"
	}
}
