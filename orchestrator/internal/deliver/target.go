package deliver

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"swarm/internal/pathset"
	"swarm/internal/text"
	"swarm/orchestrator/internal/commits"
	"swarm/orchestrator/internal/recorder"
	"swarm/orchestrator/state"
	"swarm/protocol/event"
	"swarm/worktree"
)

// This file works out what the user's branch is to gain. Landed commits are new ones,
// so git's history does not say what the branch has of the run. The log does.

// lastStanding returns the latest landing since any rebase that the user has, or nil.
func (l Landing) lastStanding(ctx context.Context, user string) (*event.Landed, error) {
	past := l.landings()
	for _, landed := range slices.Backward(past.Landed[past.InBase:]) {
		if l.start.Dirty {
			return landed, nil
		}
		if stands, err := holds(ctx, l.Repo, user, landed); stands || err != nil {
			return landed, err
		}
	}
	return nil, nil
}

// alreadyLanded returns the commit of the run whose changes the user has, so that only what follows
// it is to land. It is "" for none, and if threads that landed before are not in the result: their work stays.
func (l Landing) alreadyLanded(last *event.Landed, threads []string) string {
	if l.landings().Reverted { // git may take the first release's commits for merged
		return l.start.Base
	}
	held := pathset.Of(threads)
	if last == nil || slices.ContainsFunc(last.Threads, func(id string) bool { return !held[id] }) {
		return ""
	}
	return last.Result
}

// combine returns a commit with the tree that the user's branch should have.
func (l Landing) combine(ctx context.Context, user, result, since string, last *event.Landed) (merged string, err error) {
	if user == "" {
		return result, nil
	}
	forward, err := l.Repo.Refs.IsAncestor(ctx, user, result)
	switch message := "Merge swarm run " + l.Run; {
	case forward || err != nil:
		return result, err
	case since != "":
		merged, err = l.Repo.Merger.Transplant(ctx, result, since, user)
	case last == nil:
		merged, err = l.Repo.Merger.Merge(ctx, user, result, message)
	default:
		if user, err = l.Repo.Objects.Commit(ctx, user, []string{user, last.Result}, message); err == nil {
			merged, err = l.Repo.Merger.Merge(ctx, user, result, message)
		}
	}
	if conflict, ok := errors.AsType[*worktree.Conflict](err); ok {
		err = l.diverged(fmt.Sprintf("the result conflicts in %s with commits that your branch has gained. To resolve that by hand, run: git merge %s", text.List(conflict.Files, state.Names), ResultBranch(l.Run)))
	}
	return merged, err
}

// request asks for the commits that take the user to final.
func (l Landing) request(ctx context.Context, user, final string, result state.Merged, since string, last *event.Landed) (commits.Request, error) {
	r, landed := commits.Request{Onto: user, Final: final, Since: l.start.Base}, pathset.Set{}
	if last != nil {
		r.Since, landed = last.Result, pathset.Of(last.Threads)
	}
	known := []string{l.start.Base, user, r.Since}
	for _, m := range result.Merges {
		known = append(known, m.Commit)
		work := slices.DeleteFunc(slices.Clone(m.Work), func(w state.Work) bool { return landed[w.ID] })
		if len(work) < len(m.Work) { // the merges before this one lack work that has landed
			for i := range r.Merges {
				r.Merges[i].Commit = ""
			}
		}
		if last != nil && since == "" { // and so do all
			m.Commit = ""
		}
		if m.Work = work; len(work) > 0 {
			r.Merges = append(r.Merges, m)
		}
	}

	// The rest is what the user has committed on the run's branches.
	if recorder.Read(l.Recorder, func(run *state.Run) bool {
		known = append(known, run.FailingCommits...)
		return run.Made(result.Commit)
	}) {
		return r, nil
	}
	own, err := l.Repo.Refs.Since(ctx, result.Commit, slices.DeleteFunc(known, func(commit string) bool { return commit == "" })...)
	for _, c := range own {
		r.Merges = append(r.Merges, state.Merge{Commit: c.Commit, Message: c.Message})
	}
	return r, err
}
