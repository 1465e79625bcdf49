package mergeq

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"swarm/internal/text"
	"swarm/orchestrator/state"
	"swarm/protocol"
	"swarm/worktree"
)

// Why a thread is rejected.
const (
	reasonConflict = "conflict"
	reasonVerify   = "verify"
)

// batch is the threads of one request on their way through the queue.
type batch struct {
	repo     *worktree.Repo
	verifier Verifier
	repairer Repairer
	notice   func(format string, args ...any)

	head string
	// failing is set if head fails verify, through no fault of a thread in the batch.
	failing  bool
	merged   []string
	rejected []protocol.Rejection
}

func mergeMessage(t state.Thread) string { return fmt.Sprintf("Merge %s: %s", t.ID, t.Title()) }

// run merges the threads, and then gives each agent's thread that was rejected
// one repair. Repairs go one at a time, each on the result of the one before.
func (b *batch) run(ctx context.Context, threads []state.Thread) error {
	if err := b.integrate(ctx, threads); err != nil || b.repairer == nil {
		return err
	}
	rejected := b.rejected
	b.rejected = nil
	for _, r := range rejected {
		t := threads[slices.IndexFunc(threads, func(t state.Thread) bool { return t.ID == r.ID })]
		if t.ByAgent() && t.Repair == nil {
			problem, err := b.repair(ctx, t)
			if err != nil {
				return err
			}
			if problem == "" {
				continue
			}
			r.Detail += "\n\nThe repair did not work: " + problem
		}
		b.rejected = append(b.rejected, r)
	}
	return nil
}

// integrate merges the threads onto head in order. It tests them all at once,
// and on failure rejects the first that breaks verify and goes on after it.
func (b *batch) integrate(ctx context.Context, threads []state.Thread) error {
	for len(threads) > 0 {
		requests := make([]worktree.MergeRequest, len(threads))
		for i, t := range threads {
			requests[i] = worktree.MergeRequest{Commit: t.Commit, Message: mergeMessage(t)}
		}
		chain, err := b.repo.Merger.MergeAll(ctx, b.head, requests)
		if err != nil {
			return err
		}
		culprit, output, err := b.findCulprit(ctx, chain)
		if err != nil {
			return err
		}
		for i, link := range chain[:culprit] {
			if c := link.Conflict; c != nil {
				b.rejected = append(b.rejected, protocol.Rejection{ID: threads[i].ID, Reason: reasonConflict, Files: c.Files, Detail: c.Hunks})
			} else {
				b.head, b.merged = link.Commit, append(b.merged, threads[i].ID)
			}
		}
		if culprit == len(chain) {
			break
		}
		t := threads[culprit]
		b.rejected = append(b.rejected, protocol.Rejection{ID: t.ID, Reason: reasonVerify, Files: t.FilesChanged, Detail: output})
		// Those after it are merged anew: one may have conflicted only with the culprit.
		threads = threads[culprit+1:]
	}
	return nil
}

// findCulprit bisects a chain of merges for the one that first breaks verify,
// and returns its index and what verify printed. Without one it returns len(chain).
func (b *batch) findCulprit(ctx context.Context, chain []worktree.Merged) (int, string, error) {
	var links []int // those that merged
	for i, link := range chain {
		if link.Conflict == nil {
			links = append(links, i)
		}
	}
	if len(links) == 0 {
		return len(chain), "", nil
	}
	good, bad := -1, len(links)-1
	failed, err := b.verifier.Verify(ctx, chain[links[bad]].Commit)
	if err != nil || failed.OK {
		b.failing = false
		return len(chain), "", err
	}
	for bad-good > 1 {
		middle := (good + bad) / 2
		verdict, err := b.verifier.Verify(ctx, chain[links[middle]].Commit)
		switch {
		case err != nil:
			return 0, "", err
		case verdict.OK:
			good = middle
		default:
			bad, failed = middle, verdict
		}
	}
	// Head is tested only now, when the blame depends on it.
	if good < 0 {
		before, err := b.verifier.Verify(ctx, b.head)
		if err != nil {
			return 0, "", err
		}
		if b.failing = !before.OK; b.failing {
			b.notice("verify fails before any of these threads is merged, so none is blamed. Only a result that passes will land")
			return len(chain), "", nil
		}
	}
	return links[bad], failed.Output, nil
}

// repair merges t onto head with an agent's help. It returns why it could not, or "".
func (b *batch) repair(ctx context.Context, t state.Thread) (problem string, err error) {
	// Head has moved since t was rejected, so the trouble may be another, or gone.
	r := Rejected{Thread: t, Head: b.head, Merged: b.merged}
	r.Base, err = b.repo.Merger.Merge(ctx, b.head, t.Commit, mergeMessage(t))
	if conflict, ok := errors.AsType[*worktree.Conflict](err); ok {
		r.Conflict, r.Files, r.Detail = true, conflict.Files, text.Clip(conflict.Hunks, repairDetail)
		r.Base, err = b.repo.Merger.ConflictCommit(ctx, conflict, mergeMessage(t))
	}
	if err != nil {
		return "", err
	}
	if !r.Conflict {
		verdict, err := b.verifier.Verify(ctx, r.Base)
		if err != nil {
			return "", err
		}
		if verdict.OK {
			b.head, b.merged, b.failing = r.Base, append(b.merged, t.ID), false
			return "", nil
		}
		r.Files, r.Detail = t.FilesChanged, text.Tail(verdict.Output, repairDetail)
	}

	repair, err := b.repairer.Repair(ctx, r)
	if err != nil {
		return "", err
	}
	if !repair.Done() {
		return fmt.Sprintf("%s ended as %s: %s", repair.ID, repair.Status, repair.Error), nil
	}
	return b.takeRepair(ctx, r, repair)
}

// takeRepair puts a repair through the same gate as any thread.
func (b *batch) takeRepair(ctx context.Context, r Rejected, repair state.Thread) (problem string, err error) {
	if marked, err := b.newMarkers(ctx, r, repair); err != nil || len(marked) > 0 {
		return "it left conflict markers in " + text.List(marked, state.Names), err
	}
	// A conflict over a binary or a deleted file has no markers to show that it is still there.
	if repair.Commit == repair.Base {
		return "it changed nothing", nil
	}
	// The repair becomes the merge itself, so that no commit with markers enters the history.
	commit, err := b.repo.Objects.Commit(ctx, repair.Commit, []string{b.head, r.Thread.Commit}, mergeMessage(r.Thread)+"\n\nRepaired by "+repair.ID+".\n")
	if err != nil {
		return "", err
	}
	verdict, err := b.verifier.Verify(ctx, commit)
	if err != nil {
		return "", err
	}
	if !verdict.OK && !b.failing {
		return "verify fails on it:\n" + text.Tail(verdict.Output, repairDetail), nil
	}
	b.head, b.failing, b.merged = commit, !verdict.OK, append(b.merged, r.Thread.ID)
	return "", b.repo.Refs.SetBranch(ctx, repair.Branch, commit)
}

// newMarkers returns the files that hold conflict markers after a repair, but on neither side before it.
func (b *batch) newMarkers(ctx context.Context, r Rejected, repair state.Thread) ([]string, error) {
	touched := slices.Compact(slices.Sorted(slices.Values(slices.Concat(r.Files, repair.FilesChanged))))
	marked, err := b.repo.Merger.HasMarkers(ctx, repair.Commit, touched)
	if err != nil {
		return nil, err
	}
	for _, side := range []string{r.Head, r.Thread.Commit} {
		before, err := b.repo.Merger.HasMarkers(ctx, side, marked)
		if err != nil {
			return nil, err
		}
		marked = slices.DeleteFunc(marked, func(name string) bool {
			return slices.Contains(before, name) && (!r.Conflict || !slices.Contains(r.Files, name))
		})
	}
	return marked, nil
}
