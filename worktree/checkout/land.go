package checkout

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"swarm/internal/pathset"
	"swarm/worktree"
	"swarm/worktree/internal/gitcmd"
	"swarm/worktree/internal/object"
)

// LandRequest asks to bring a run's result into the user's checkout.
type LandRequest struct {
	Start Start
	// Expect is the user's commit as [Checkout.Position] gave it. Commit must
	// descend from it. A dirty start does not use it.
	Expect string
	Commit string
	// Since, for a dirty start, is the result that an earlier Land of the same
	// run brought in. By default it is Start.Base.
	Since  string
	Reflog string // what `git reflog` will say
}

// Land fast-forwards the user's branch and checkout to the commit or, for a
// dirty start, makes the run's changes there as uncommitted edits. The user's
// other edits, and what they have staged, stay as they are.
//
// If it returns a [*NotLanded], nothing was touched. Once files are being
// written it goes on to the end, even if ctx is cancelled.
func (c *Checkout) Land(ctx context.Context, request LandRequest) error {
	return c.withIndexLock(ctx, func() error {
		now, err := c.Position(ctx, request.Start)
		switch {
		case err != nil:
			return err
		case request.Start.Dirty:
			_, err := c.applyEdits(ctx, cmp.Or(request.Since, request.Start.Base), request.Commit)
			return err
		case now.Commit == request.Commit:
			return nil
		case now.Commit != request.Expect:
			return &NotLanded{Reason: Moved}
		case now.Commit != "":
			if forward, err := c.refs.IsAncestor(ctx, now.Commit, request.Commit); err != nil {
				return err
			} else if !forward {
				return fmt.Errorf("cannot land %s: it does not descend from %s", request.Commit, now.Commit)
			}
		}
		return c.moveHead(ctx, request.Start, now.Commit, request.Commit, cmp.Or(request.Reflog, "swarm: land"))
	})
}

// applyEdits makes the change between two commits in the user's checkout, as
// uncommitted edits, and reports whether there was anything to change. Edits of
// the user's that do not conflict with it are kept; if any do, it returns a
// [*NotLanded] and touches nothing.
func (c *Checkout) applyEdits(ctx context.Context, from, to string) (bool, error) {
	changed, err := c.objects.Diff(ctx, from, to)
	if err != nil {
		return false, err
	}
	// Other untracked files, which may be secrets, stay out of the object store.
	touched := pathset.Of(object.Paths(changed))
	now, err := c.stageAll(ctx, c.landingGit(), func(name string) bool { return touched[name] })
	if err != nil {
		return false, err
	}
	merged, err := c.merger.Replay(ctx, from, to, now)
	if conflict, ok := errors.AsType[*worktree.Conflict](err); ok {
		return false, &NotLanded{Reason: Edits, Files: conflict.Files}
	} else if err != nil || merged == now {
		return false, err
	}
	return true, c.switchFiles(ctx, intent{FromTree: now, ToTree: merged})
}

// moveHead takes the user's branch, index and files from one commit to another.
// "" is an unborn branch.
func (c *Checkout) moveHead(ctx context.Context, s Start, from, to, reflog string) (err error) {
	move := intent{Ref: "HEAD", From: from, To: to, Reflog: reflog}
	if move.FromTree, err = c.objects.StoredTree(ctx, from); err != nil {
		return err
	}
	if move.ToTree, err = c.objects.StoredTree(ctx, to); err != nil {
		return err
	}
	if s.Branch != "" {
		move.Ref = gitcmd.Heads + s.Branch
	}
	return c.switchFiles(ctx, move)
}

// UndoRequest asks to take a landing back.
type UndoRequest struct {
	Start Start
	// Before is the user's commit just before the landing (its Expect), and
	// After the commit that landed. A dirty start does not use Before.
	Before, After string
	Message       string // for a revert commit
	Keep          string // if set, a branch that will hold After, so that the work is not lost
}

// Undone says how a landing was taken back.
type Undone struct {
	Commit   string // the user's commit now; "" on an unborn branch or after a dirty start
	Reverted bool   // by a new commit, not by moving the branch back
}

// Undo takes a landing back. It moves the branch back if nothing came after
// and nothing was pushed, and else makes a revert commit. After a dirty start
// it takes the edits out again. It fails with a [*NotLanded] or
// [ErrNothingToUndo], having touched nothing.
func (c *Checkout) Undo(ctx context.Context, request UndoRequest) (undone Undone, err error) {
	err = c.withIndexLock(ctx, func() error {
		now, err := c.headIfStillOn(ctx, request.Start)
		if err != nil {
			return err
		}
		if !request.Start.Dirty {
			if undone, err = c.planUndo(ctx, request, now); err != nil {
				return err
			}
		}
		if request.Keep != "" {
			if err := c.refs.SetBranch(ctx, request.Keep, request.After); err != nil {
				return err
			}
		}
		if !request.Start.Dirty {
			return c.moveHead(ctx, request.Start, now, undone.Commit, "swarm: undo")
		}
		changed, err := c.applyEdits(ctx, request.After, request.Start.Base)
		if err == nil && !changed {
			return ErrNothingToUndo
		}
		return err
	})
	return undone, err
}

// planUndo finds or makes the commit that the user's branch should go to.
func (c *Checkout) planUndo(ctx context.Context, request UndoRequest, now string) (Undone, error) {
	if now == "" || request.Before == request.After {
		return Undone{}, ErrNothingToUndo
	}
	if landed, err := c.hasLanding(ctx, request, now); err != nil || !landed {
		return Undone{}, cmp.Or(err, ErrNothingToUndo)
	}
	if now == request.After {
		pushed, err := c.pushed(ctx, request.Before, request.After)
		// Only an unborn branch goes back to no commit at all.
		if err != nil || !pushed && (request.Before != "" || request.Start.Head == "") {
			return Undone{Commit: request.Before}, err
		}
	}
	tree, err := c.merger.Replay(ctx, request.After, cmp.Or(request.Before, request.Start.Base), now)
	if conflict, ok := errors.AsType[*worktree.Conflict](err); ok {
		return Undone{}, &NotLanded{Reason: Diverged, Files: conflict.Files}
	} else if err != nil {
		return Undone{}, err
	}
	if current, err := c.objects.Tree(ctx, now); err != nil || current == tree {
		return Undone{}, cmp.Or(err, ErrNothingToUndo)
	}
	commit, err := c.objects.Commit(ctx, tree, []string{now}, cmp.Or(request.Message, "Revert "+request.After))
	return Undone{Commit: commit, Reverted: true}, err
}

// hasLanding reports whether the user's commit has the landing itself, perhaps rebased or
// amended, and not only the same change by someone else. Both keep a commit's author and time.
func (c *Checkout) hasLanding(ctx context.Context, request UndoRequest, now string) (bool, error) {
	if holds, err := c.merger.Holds(ctx, now, request.Before, request.After); !holds || err != nil {
		return false, err
	}
	log := c.git.Command("log", "-z", "--no-show-signature", "--format=%at %an %ae")
	ours, err := log.With(append(log.Args, "--max-count=1", request.After, "--")...).List(ctx)
	if err != nil {
		return false, err
	}
	since, err := log.With(append(log.Args, now, "--not", request.After+"^@", "--")...).List(ctx)
	return slices.Contains(since, ours[0]), err
}

// pushed reports whether a remote-tracking branch holds any commit after from, up to to.
func (c *Checkout) pushed(ctx context.Context, from, to string) (bool, error) {
	count := []string{"rev-list", "--count", to, "--not"}
	if from != "" {
		count = append(count, from)
	}
	all, err := c.git.Command(count...).Text(ctx)
	if err != nil {
		return false, err
	}
	local, err := c.git.Command(append(count, "--remotes")...).Text(ctx)
	return local != all, err
}
