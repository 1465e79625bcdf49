package orchestrator

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"swarm/protocol/event"
	"swarm/worktree"
	"swarm/worktree/checkout"
)

// alreadyLanded returns the commit whose changes the user has, if the result
// is to be landed as a change to that and not by its history; else "". It is
// so when an earlier landing had no thread that this one lacks, though some
// may have run again since, and when an undo reverted the run.
func (r *Run) alreadyLanded(ctx context.Context, start checkout.Start, user string, threads []string) (string, error) {
	if r.past.reverted {
		return start.Base, nil
	}
	last := r.past.lastLanding()
	if last == nil || slices.ContainsFunc(last.Threads, func(id string) bool { return !slices.Contains(threads, id) }) {
		return "", nil
	}
	if !start.Dirty {
		if stands, err := r.stands(ctx, last, user); !stands || err != nil {
			return "", err
		}
	}
	return last.Result, nil
}

// stands reports whether the user's commit still holds a landing's.
func (r *Run) stands(ctx context.Context, l *event.Landed, user string) (bool, error) {
	if has, err := r.Repo.Objects.Has(ctx, l.To); !has || user == "" || err != nil {
		return false, err
	}
	return r.Repo.Refs.IsAncestor(ctx, l.To, user)
}

// target makes the commit that the user's branch should move to.
func (r *Run) target(ctx context.Context, user, result, since string) (string, error) {
	message := fmt.Sprintf("Merge swarm run %s", r.Log.ID)
	merged, parents := result, []string(nil)
	if user != "" {
		var err error
		if merged, err = r.combine(ctx, user, result, since, message); err != nil || merged == user {
			return merged, err
		}
		parents = []string{user}
	}
	if !r.Settings.Squash {
		return merged, nil
	}
	return r.Repo.Objects.Commit(ctx, merged, parents, r.squashMessage())
}

func (r *Run) combine(ctx context.Context, user, result, since, message string) (merged string, err error) {
	forward, err := r.Repo.Refs.IsAncestor(ctx, user, result)
	switch {
	case forward || err != nil:
		return result, err
	case since == "":
		merged, err = r.Repo.Merger.Merge(ctx, user, result, message)
	default:
		if merged, err = r.Repo.Merger.Transplant(ctx, result, since, user); err == nil && merged != user {
			merged, err = r.Repo.Objects.Commit(ctx, merged, []string{user, result}, message)
		}
	}
	if conflict, ok := errors.AsType[*worktree.Conflict](err); ok {
		err = refusal(fmt.Sprintf("the result conflicts in %s with commits that your branch has gained. To resolve that by hand, run: git merge %s", list(conflict.Files), resultBranch(r.Log.ID)))
	}
	return merged, err
}

func (r *Run) squashMessage() string {
	message := cmp.Or(firstLine(r.Meta.Task), "Apply swarm run "+r.Log.ID) + "\n\n"
	for _, t := range r.mergedThreads() {
		message += "- " + t.title() + "\n"
	}
	return strings.TrimSpace(message) + "\n\nSwarm-Run: " + r.Log.ID + "\n"
}
