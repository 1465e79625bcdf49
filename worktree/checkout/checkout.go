// Package checkout is the user's own checkout: where a run starts, and where its
// result lands. A run calls [Checkout.Start] first, and at its end
// [Checkout.Position] and [Checkout.Land].
//
// Only Land, [Checkout.Undo] and [Checkout.Recover] change the user's files, index
// or branch. They share one procedure (switch.go): take git's index lock, refuse
// with a [*NotLanded] if anything of the user's is in the way, record the intent,
// write the files, move the branch, swap the index. From any point in between,
// Recover finishes if the branch has moved, and otherwise puts the files back.
package checkout

import (
	"cmp"
	"context"
	"path/filepath"
	"slices"

	"golang.org/x/sync/errgroup"

	"swarm/internal/disk"
	"swarm/worktree"
	"swarm/worktree/internal/gitcmd"
	"swarm/worktree/internal/object"
)

// Checkout is the user's working tree, index and HEAD.
type Checkout struct {
	git     *gitcmd.Repo
	objects *object.Store
	refs    *worktree.Refs
	merger  *worktree.Merger
}

// Of returns the checkout that a repository was opened in. It does no work, and keeps no state.
func Of(repo *worktree.Repo) *Checkout {
	objects := (*object.Store)(repo.Objects)
	return &Checkout{objects.Git(), objects, repo.Refs, repo.Merger}
}

// Start is where the user stood when a run began.
type Start struct {
	Branch string // "" on a detached HEAD
	Head   string // "" on an unborn branch
	// Base is the commit that threads start from: Head, an empty first commit
	// on an unborn branch, or a snapshot of the checkout for a dirty start.
	Base     string
	Dirty    bool     // the run starts from the user's edits, and lands as edits
	HasEdits bool     // the checkout had uncommitted changes or untracked files
	HeldBack []string // untracked files left out of a dirty start
}

// where names the start's place in a message.
func (s Start) where() string { return cmp.Or(s.Branch, "the detached HEAD") }

// keepRef keeps a Base that no branch holds safe from gc.
func (s Start) keepRef() string { return "refs/swarm/base/" + s.Base }

// Start records where the user stands. With dirty, threads will start from the
// checkout as it is, less ignored files and the untracked ones that any of
// holdBack picks out. Call [Checkout.Forget] once the run is done with.
func (c *Checkout) Start(ctx context.Context, dirty bool, holdBack ...func(path string) bool) (Start, error) {
	s := Start{Dirty: dirty}
	var group errgroup.Group
	group.Go(func() (err error) {
		s.Branch, s.Head, err = c.refs.Head(ctx)
		return err
	})
	group.Go(func() error {
		if c.git.NewClone {
			return nil
		}
		out, err := c.git.Command("status", "--porcelain", "--no-renames", "--untracked-files=normal", "--ignore-submodules=dirty").Run(ctx)
		s.HasEdits = len(out) > 0
		return err
	})
	if err := group.Wait(); err != nil {
		return Start{}, err
	}
	if s.Base = s.Head; s.Head == "" {
		empty, err := c.objects.StoredTree(ctx, "")
		if err != nil {
			return Start{}, err
		}
		if s.Base, err = c.objects.Commit(ctx, empty, nil, "Initial commit"); err != nil {
			return Start{}, err
		}
	}
	if dirty && s.HasEdits {
		wanted := func(name string) bool {
			held := slices.ContainsFunc(holdBack, func(picks func(string) bool) bool { return picks(name) })
			if held {
				s.HeldBack = append(s.HeldBack, name)
			}
			return !held
		}
		var err error
		if s.Base, err = c.snapshot(ctx, s.Base, wanted); err != nil {
			return Start{}, err
		}
	}
	if s.Base == s.Head {
		return s, nil
	}
	return s, c.objects.SetRefs(ctx, map[string]string{s.keepRef(): s.Base})
}

// Forget lets gc have a start's Base, if no branch holds it.
func (c *Checkout) Forget(ctx context.Context, s Start) error {
	if s.Base == s.Head {
		return nil
	}
	return c.objects.SetRefs(ctx, map[string]string{s.keepRef(): ""})
}

// Position is where the user stands now.
type Position struct {
	Commit string // "" on a branch that is still unborn
	Moved  bool   // there are new commits since the start
}

// Position returns where the user stands now, or a [*NotLanded] if the run's
// result no longer belongs there.
func (c *Checkout) Position(ctx context.Context, s Start) (Position, error) {
	commit, err := c.headIfStillOn(ctx, s)
	if err != nil || commit == s.Head {
		return Position{Commit: commit}, err
	}
	onward := s.Head == ""
	if !onward && commit != "" {
		if onward, err = c.refs.IsAncestor(ctx, s.Head, commit); err != nil {
			return Position{}, err
		}
	}
	if !onward {
		return Position{}, &NotLanded{Reason: Reset, Detail: s.where()}
	}
	return Position{Commit: commit, Moved: true}, nil
}

// headIfStillOn returns the user's commit if they are on the start's branch, and
// not in the middle of anything.
func (c *Checkout) headIfStillOn(ctx context.Context, s Start) (string, error) {
	for _, sign := range []struct{ file, operation string }{
		{"rebase-merge", "rebase"}, {"rebase-apply", "rebase"}, {"MERGE_HEAD", "merge"},
		{"CHERRY_PICK_HEAD", "cherry-pick"}, {"REVERT_HEAD", "revert"},
		{"sequencer", "cherry-pick or revert"}, {"BISECT_LOG", "bisect"},
	} {
		if disk.Exists(filepath.Join(c.git.GitDir, sign.file)) {
			return "", &NotLanded{Reason: InProgress, Detail: sign.operation}
		}
	}
	branch, commit, err := c.refs.Head(ctx)
	if err == nil && branch != s.Branch {
		return "", &NotLanded{Reason: Switched, Detail: s.where()}
	}
	return commit, err
}
