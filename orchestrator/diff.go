package orchestrator

import (
	"context"
	"fmt"

	"swarm/protocol/event"
	"swarm/worktree"
)

// Span returns the commits between which a run's changes lie, or with a
// thread's ID that thread's. Both are "" if there are none.
func Span(ctx context.Context, repo *worktree.Repo, run string, events []event.Event, threadID string) (from, to string, err error) {
	if threadID != "" {
		return threadSpan(ctx, repo, run, events, threadID)
	}
	past := fold(events, &event.Meta{})
	if past.origin == nil {
		return "", "", nil
	}
	tip, err := repo.Refs.Resolve(ctx, "refs/heads/"+resultBranch(run))
	if to = past.resultAt(tip); to == "" {
		return "", "", err
	}
	return past.origin.Base, to, err
}

func threadSpan(ctx context.Context, repo *worktree.Repo, run string, events []event.Event, id string) (from, to string, err error) {
	branch := ""
	for _, e := range events {
		if e.Thread != id {
			continue
		}
		switch b := e.Body.(type) {
		case *event.ThreadQueued:
			branch = b.Branch
		case *event.ThreadStarted:
			from, to = b.Base, ""
		case *event.ThreadFinished:
			if b.Commit != b.Base {
				from, to = b.Base, b.Commit
			}
		}
	}
	if branch == "" {
		return "", "", fmt.Errorf("run %[1]s has no thread %[2]q. List them with: swarm show %[1]s", run, id)
	}
	if to == "" { // it is running, or was killed
		to, err = repo.Refs.Resolve(ctx, "refs/heads/"+branch)
	}
	if from == "" || to == "" {
		return "", "", err
	}
	return from, to, err
}
