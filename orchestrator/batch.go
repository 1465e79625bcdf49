package orchestrator

import (
	"context"
	"errors"
	"fmt"

	"swarm/protocol"
	"swarm/worktree"
)

// Why a thread is rejected.
const (
	reasonConflict = "conflict"
	reasonVerify   = "verify"
)

// batch is the threads of one merge request on their way through the queue.
type batch struct {
	*Run
	head string
	// failing is set if head fails verify, through no fault of a thread in the batch.
	failing bool

	merged      []*threadState
	rejected    []rejection
	repairsUsed []*threadState
}

type rejection struct {
	thread *threadState
	protocol.Rejection
}

func (b *batch) rejections() []protocol.Rejection {
	var all []protocol.Rejection
	for _, r := range b.rejected {
		all = append(all, r.Rejection)
	}
	return all
}

func mergeMessage(t *threadState) string { return fmt.Sprintf("Merge %s: %s", t.id, t.title()) }

func isConflict(err error) bool {
	_, ok := errors.AsType[*worktree.Conflict](err)
	return ok
}

// integrate merges the threads onto head in order. It tests them all at once,
// and on failure rejects the first that breaks verify and goes on after it.
func (b *batch) integrate(ctx context.Context, threads []*threadState) error {
	for len(threads) > 0 {
		requests := make([]worktree.MergeRequest, len(threads))
		for i, t := range threads {
			requests[i] = worktree.MergeRequest{Commit: t.outcome.commit, Message: mergeMessage(t)}
		}
		chain, err := b.Repo.Merger.MergeAll(ctx, b.head, requests)
		if err != nil {
			return err
		}
		culprit, output, err := b.findCulprit(ctx, chain)
		if err != nil {
			return err
		}
		for i, link := range chain[:culprit] {
			if c := link.Conflict; c != nil {
				b.reject(threads[i], reasonConflict, c.Files, c.Hunks)
			} else {
				b.head, b.merged = link.Commit, append(b.merged, threads[i])
			}
		}
		if culprit == len(chain) {
			break
		}
		b.reject(threads[culprit], reasonVerify, threads[culprit].outcome.files, output)
		// Those after it are merged anew: one may have conflicted only with the culprit.
		threads = threads[culprit+1:]
	}
	return nil
}

func (b *batch) reject(t *threadState, reason string, files []string, detail string) {
	b.rejected = append(b.rejected, rejection{t, protocol.Rejection{ID: t.id, Reason: reason, Files: files, Detail: detail}})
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
	failed, err := b.verify(ctx, chain[links[bad]].Commit)
	if err != nil || failed.OK {
		b.failing = false
		return len(chain), "", err
	}
	for bad-good > 1 {
		middle := (good + bad) / 2
		verdict, err := b.verify(ctx, chain[links[middle]].Commit)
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
		before, err := b.verify(ctx, b.head)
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
