package worktree

import (
	"cmp"
	"context"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"
)

// Start is where the user stood when a run began.
type Start struct {
	Branch string `json:"branch,omitempty"` // "" on a detached HEAD
	Head   string `json:"head,omitempty"`   // "" on an unborn branch
	Unborn bool   `json:"unborn,omitempty"`
	// Base is the commit that threads start from: Head, an empty first commit
	// on an unborn branch, or a snapshot of the checkout for a dirty start.
	Base     string   `json:"base"`
	Dirty    bool     `json:"dirty,omitempty"`     // the run starts from the user's edits, and lands as edits
	HasEdits bool     `json:"has_edits,omitempty"` // the checkout had uncommitted changes or untracked files
	HeldBack []string `json:"held_back,omitempty"` // untracked files left out of a dirty start
}

// where names the start's place in a message.
func (s Start) where() string { return cmp.Or(s.Branch, "the detached HEAD") }

// keepRef keeps a Base that no branch holds safe from gc.
func (s Start) keepRef() string { return "refs/swarm/base/" + s.Base }

// Start records where the user stands. With dirty, threads will start from the
// checkout as it is, less ignored files and the untracked ones that any of
// holdBack picks out. Call [Repo.Forget] once the run is done with.
func (r *Repo) Start(ctx context.Context, dirty bool, holdBack ...func(path string) bool) (Start, error) {
	s := Start{Dirty: dirty}
	var group errgroup.Group
	group.Go(func() (err error) {
		s.Branch, s.Head, err = r.Head(ctx)
		return err
	})
	group.Go(func() error {
		out, err := r.git("status", "--porcelain", "--no-renames", "--untracked-files=normal", "--ignore-submodules=dirty").run(ctx)
		s.HasEdits = len(out) > 0
		return err
	})
	if err := group.Wait(); err != nil {
		return Start{}, err
	}
	s.Base, s.Unborn = s.Head, s.Head == ""
	if s.Unborn {
		empty, err := r.emptyTree(ctx)
		if err != nil {
			return Start{}, err
		}
		if s.Base, err = r.Commit(ctx, empty, nil, "Initial commit"); err != nil {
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
		if s.Base, err = r.snapshot(ctx, s.Base, wanted); err != nil {
			return Start{}, err
		}
	}
	if s.Base == s.Head {
		return s, nil
	}
	return s, r.setRefs(ctx, map[string]string{s.keepRef(): s.Base})
}

// Forget lets gc have a start's Base, if no branch holds it.
func (r *Repo) Forget(ctx context.Context, s Start) error {
	if s.Base == s.Head {
		return nil
	}
	return r.setRefs(ctx, map[string]string{s.keepRef(): ""})
}

// Head returns the user's branch ("" if detached) and commit ("" if unborn).
func (r *Repo) Head(ctx context.Context) (branch, commit string, err error) {
	out, err := r.git("rev-parse", "HEAD", "--symbolic-full-name", "HEAD", "--").text(ctx)
	if lines := strings.Split(out, "\n"); err == nil && len(lines) == 3 {
		if branch, onBranch := strings.CutPrefix(lines[1], heads); onBranch {
			return branch, lines[0], nil
		}
		return "", lines[0], nil
	}
	// The branch is unborn, or something else is also named HEAD.
	if commit, err = r.Resolve(ctx, "HEAD"); err != nil {
		return "", "", err
	}
	ref, err := r.git("symbolic-ref", "--quiet", "HEAD").text(ctx)
	if exited(err, 1) {
		err = nil
	}
	return strings.TrimPrefix(ref, heads), commit, err
}

// Position is where the user stands now.
type Position struct {
	Commit string // "" on a branch that is still unborn
	Moved  bool   // there are new commits since the start
}

// Position returns where the user stands now, or a [*NotLanded] if the run's
// result no longer belongs there.
func (r *Repo) Position(ctx context.Context, s Start) (Position, error) {
	commit, err := r.stillOn(ctx, s)
	if err != nil || commit == s.Head {
		return Position{Commit: commit}, err
	}
	onward := s.Unborn
	if !s.Unborn && commit != "" {
		if onward, err = r.IsAncestor(ctx, s.Head, commit); err != nil {
			return Position{}, err
		}
	}
	if !onward {
		return Position{}, &NotLanded{Reason: Reset, Detail: s.where()}
	}
	return Position{Commit: commit, Moved: true}, nil
}

// stillOn returns the user's commit if they are on the start's branch, and
// not in the middle of anything.
func (r *Repo) stillOn(ctx context.Context, s Start) (string, error) {
	for _, sign := range []struct{ file, operation string }{
		{"rebase-merge", "rebase"}, {"rebase-apply", "rebase"}, {"MERGE_HEAD", "merge"},
		{"CHERRY_PICK_HEAD", "cherry-pick"}, {"REVERT_HEAD", "revert"},
		{"sequencer", "cherry-pick or revert"}, {"BISECT_LOG", "bisect"},
	} {
		if exists(filepath.Join(r.GitDir, sign.file)) {
			return "", &NotLanded{Reason: InProgress, Detail: sign.operation}
		}
	}
	branch, commit, err := r.Head(ctx)
	if err == nil && branch != s.Branch {
		return "", &NotLanded{Reason: Switched, Detail: s.where()}
	}
	return commit, err
}
