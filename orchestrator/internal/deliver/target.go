package deliver

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"swarm/internal/text"
	"swarm/orchestrator/state"
	"swarm/worktree"
)

// alreadyLanded returns the commit whose changes the user already has, or "" if
// git's history shows that. It does not after an undo has reverted the run, or
// when threads that landed before have run again since.
func (l Landing) alreadyLanded(ctx context.Context, user string, threads []string) (string, error) {
	landings := l.landings()
	if landings.Reverted {
		return l.start.Base, nil
	}
	last := landings.LastLanded()
	if last == nil || slices.ContainsFunc(last.Threads, func(id string) bool { return !slices.Contains(threads, id) }) {
		return "", nil
	}
	if !l.start.Dirty {
		if stands, err := l.stands(ctx, last, user); !stands || err != nil {
			return "", err
		}
	}
	return last.Result, nil
}

// target makes the commit that the user's branch should move to.
func (l Landing) target(ctx context.Context, user string, result state.Merged, since string) (string, error) {
	message := fmt.Sprintf("Merge swarm run %s", l.Run)
	merged, parents := result.Commit, []string(nil)
	if user != "" {
		var err error
		if merged, err = l.combine(ctx, user, result.Commit, since, message); err != nil || merged == user {
			return merged, err
		}
		parents = []string{user}
	}
	if !l.Settings.Squash {
		return merged, nil
	}
	return l.Repo.Objects.Commit(ctx, merged, parents, l.squashMessage(result.Threads))
}

func (l Landing) combine(ctx context.Context, user, result, since, message string) (merged string, err error) {
	forward, err := l.Repo.Refs.IsAncestor(ctx, user, result)
	switch {
	case forward || err != nil:
		return result, err
	case since == "":
		merged, err = l.Repo.Merger.Merge(ctx, user, result, message)
	default:
		if merged, err = l.Repo.Merger.Transplant(ctx, result, since, user); err == nil && merged != user {
			merged, err = l.Repo.Objects.Commit(ctx, merged, []string{user, result}, message)
		}
	}
	if conflict, ok := errors.AsType[*worktree.Conflict](err); ok {
		err = Refusal(fmt.Sprintf("the result conflicts in %s with commits that your branch has gained. To resolve that by hand, run: git merge %s", text.List(conflict.Files, state.Names), ResultBranch(l.Run)))
	}
	return merged, err
}

func (l Landing) squashMessage(threads []*state.Thread) string {
	message := cmp.Or(text.Title(l.Task), "Apply swarm run "+l.Run) + "\n\n"
	for _, t := range threads {
		message += "- " + t.Title() + "\n"
	}
	return strings.TrimSpace(message) + "\n\nSwarm-Run: " + l.Run + "\n"
}
