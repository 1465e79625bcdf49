package orchestrator

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"swarm/internal/policy"
	"swarm/protocol/event"
	"swarm/worktree/checkout"
)

// origin is the repository as an attempt found it.
type origin struct {
	checkout.Start
	// tips are the commits of the branches that earlier attempts left.
	tips map[string]string
}

func startOf(o *event.Origin) checkout.Start {
	return checkout.Start{Branch: o.Branch, Head: o.Head, Unborn: o.Head == "", Base: o.Base, Dirty: o.Dirty}
}

func (r *Run) findOrigin(ctx context.Context) (origin, error) {
	if r.Repo == nil {
		return origin{}, fmt.Errorf("the plan works on files, so it needs a repository: %w. Run it in one, or name one with -C", r.NoRepo)
	}
	if r.past.origin == nil {
		start, err := r.lookAtCheckout(ctx, r.Settings.Dirty)
		if err != nil {
			return origin{}, fmt.Errorf("reading the repository: %w", err)
		}
		r.Log.Emit(&event.Origin{Branch: start.Branch, Head: start.Head, Base: start.Base, Dirty: start.Dirty})
		return origin{Start: start}, nil
	}

	o := origin{Start: startOf(r.past.origin), tips: map[string]string{}}
	if has, err := r.Repo.Objects.Has(ctx, o.Base); err != nil || !has {
		return origin{}, cmp.Or(err, fmt.Errorf("run %s began at commit %.12s, which this repository no longer has. Start a new run", r.Log.ID, o.Base))
	}
	branches, err := r.Repo.Refs.Branches(ctx, BranchPrefix(r.Log.ID))
	if err != nil {
		return origin{}, err
	}
	for _, b := range branches {
		o.tips[b.Name] = b.Commit
	}
	return o, r.settleLanding(ctx, o.Start)
}

func (r *Run) lookAtCheckout(ctx context.Context, dirty bool) (checkout.Start, error) {
	secrets := slices.Contains(r.Settings.Allow, string(policy.Secrets))
	return checkout.Of(r.Repo).Start(ctx, dirty, func(path string) bool { return !secrets && policy.IsSecret(path) })
}

// startingCommit is the commit that the result grows from.
func (r *Run) startingCommit() (string, error) {
	if r.past.origin != nil {
		return r.past.origin.Base, nil
	}
	o, err := r.origin()
	return o.Base, err
}

// head returns the result so far. If there can be none, it ends the run.
func (r *Run) head() (string, error) {
	o, err := r.origin()
	if err != nil {
		r.abort(err)
		return "", err
	}
	r.warnOfEdits.Do(func() {
		if o.HasEdits && !o.Dirty {
			r.notice("you have uncommitted changes, which threads will not see (--dirty starts from them)")
		}
		if len(o.HeldBack) > 0 {
			r.notice("threads will not see %s, which may hold secrets (--allow secrets shows them)", list(o.HeldBack))
		}
	})
	r.mu.Lock()
	defer r.mu.Unlock()
	return cmp.Or(r.result, o.Base), nil
}

// keep gives a commit a branch of its own, because the one that holds it is about to move.
func (r *Run) keep(ctx context.Context, branch, commit string) error {
	kept := fmt.Sprintf("%sold/%.8s", BranchPrefix(r.Log.ID), commit)
	r.notice("what %s held is now on %s", branch, kept)
	return r.Repo.Refs.SetBranch(ctx, kept, commit)
}

func (r *Run) sameTree(ctx context.Context, a, b string) (bool, error) {
	if a == b {
		return true, nil
	}
	treeA, err := r.Repo.Objects.Tree(ctx, a)
	if err != nil {
		return false, err
	}
	treeB, err := r.Repo.Objects.Tree(ctx, b)
	return treeA == treeB, err
}
