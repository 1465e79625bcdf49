package orchestrator

import (
	"context"
	"fmt"
	"slices"

	"swarm/internal/edits"
	"swarm/internal/patch"
	"swarm/internal/pathset"
	"swarm/internal/runlog"
	"swarm/orchestrator/internal/deliver"
	"swarm/orchestrator/state"
	"swarm/protocol/event"
	"swarm/worktree"
)

// reviewBytes is the largest diff that is read into memory for a review.
const reviewBytes = 64 << 20

// Review sorts a run's result for reading. It reads the result's own diff, so it shows what would land:
// repairs, regenerated files and the user's commits too. hide redacts text. The run may be going on.
func (e *Engine) Review(ctx context.Context, stored runlog.Run, run *state.Run, hide func(string) string) (*edits.Review, error) {
	if run.Meta.Mode == event.ModeExec {
		return nil, fmt.Errorf("run %[1]s worked in place, and has no threads to review. See its changes with: swarm diff %[1]s", stored.ID)
	}
	if run.Meta.Mode == event.ModeRepos {
		return e.reviewSet(ctx, run.Set.Members, hide)
	}
	files, threads, err := e.change(ctx, stored, run, hide)
	return edits.Of(files, threads), err
}

// change returns the files that a run's result changes, and the threads whose work that is.
func (e *Engine) change(ctx context.Context, stored runlog.Run, run *state.Run, hide func(string) string) ([]*patch.File, []edits.Thread, error) {
	if run.Outdated {
		return nil, nil, fmt.Errorf("the result of run %[1]s has not been built again since your last reject, redo or rebase. If the run has stopped, run: swarm resume %[1]s", stored.ID)
	}
	repo, err := e.RepoOf(ctx, stored, run)
	if err != nil || repo == nil || run.Origin == nil {
		return nil, nil, err
	}
	tip, err := repo.Refs.Resolve(ctx, "refs/heads/"+deliver.ResultBranch(stored.ID))
	if err != nil || run.ResultAt(tip) == "" {
		return nil, nil, err
	}
	diff, cut, err := repo.Diffs.Diff(ctx, run.Origin.Base, run.ResultAt(tip), reviewBytes)
	if err != nil {
		return nil, nil, fmt.Errorf("reading the result of run %s: %w", stored.ID, err)
	}
	if cut {
		return nil, nil, fmt.Errorf("the diff of run %[1]s is over %[2]d MB, too large to review. List its files with: swarm diff %[1]s --stat", stored.ID, reviewBytes>>20)
	}
	threads, err := authors(ctx, repo, run, hide)
	return patch.Parse(diff, hide), threads, err
}

// authors returns the threads whose work is in the result.
func authors(ctx context.Context, repo *worktree.Repo, run *state.Run, hide func(string) string) (threads []edits.Thread, err error) {
	inResult, landed := map[*state.Thread]bool{}, pathset.Of(run.Origin.Holds)
	for _, t := range run.Best.Threads {
		inResult[t] = true
	}
	var spans, shared []worktree.Span
	for _, t := range run.Threads {
		if from, to := t.Span(); (inResult[t] || t.Merged) && !landed[t.ID] && len(t.FilesChanged) > 0 && to != "" {
			author := edits.Thread{ID: t.ID, Files: t.FilesChanged}
			if len(t.Task.Files) > 0 {
				author.Hints = slices.Concat(t.Task.Files, t.Task.Scope)
			}
			threads, spans = append(threads, author), append(spans, worktree.Span{From: from, To: to})
		}
	}
	sharing := edits.Sharing(threads)
	for _, i := range sharing {
		shared = append(shared, spans[i])
	}
	patches, err := repo.Diffs.Patches(ctx, shared, reviewBytes)
	if err != nil {
		return nil, fmt.Errorf("reading the threads' changes: %w", err)
	}
	for n, i := range sharing {
		threads[i].Diff = patch.Parse(patches[n], hide)
	}
	return threads, nil
}
