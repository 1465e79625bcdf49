package cluster

import (
	"context"
	"fmt"
	"slices"

	"golang.org/x/sync/semaphore"

	"swarm/worktree"
)

// lookBack is how many of the latest bundles a new one may build on.
const lookBack = 8

// shipper keeps on the server what a run's jobs need: the queue, the store, and
// their commits. The first bundle holds the whole history. Each later one holds
// what is new since an earlier one, and names that one.
type shipper struct {
	store *store
	repo  *worktree.Repo

	lock    *semaphore.Weighted
	session *session // the one in which the fields below were checked against the server
	queue   queue
	root    string
	recent  []string
	shipped map[string]bool
}

// ship returns the queue once the commits are in the store. It skips "".
func (s *shipper) ship(ctx context.Context, commits ...string) (queue, error) {
	if err := s.lock.Acquire(ctx, 1); err != nil {
		return queue{}, err
	}
	defer s.lock.Release(1)
	if err := s.ensureOpen(ctx); err != nil {
		return queue{}, err
	}
	for _, commit := range commits {
		if err := s.add(ctx, commit); err != nil {
			return queue{}, fmt.Errorf("sending commit %s to the cluster: %w", commit, err)
		}
	}
	return s.queue, nil
}

// ensureOpen makes the queue and the store. It does so after each reconnect, since the server may have lost its disk.
func (s *shipper) ensureOpen(ctx context.Context) (err error) {
	now := s.store.conn.current()
	if s.session == now {
		return nil
	}
	if s.queue, err = s.store.conn.openQueue(ctx); err != nil {
		return err
	}
	if err := s.store.create(ctx); err != nil {
		return err
	}
	s.session, s.recent, s.shipped = now, nil, map[string]bool{}
	if s.root == "" {
		return nil
	}
	if _, err = s.store.note(ctx, baseObject(s.root)); isMissing(err) {
		s.root, err = "", nil
	}
	return err
}

func (s *shipper) add(ctx context.Context, commit string) error {
	if commit == "" || s.shipped[commit] {
		return nil
	}
	_, err := s.store.note(ctx, baseObject(commit))
	if isMissing(err) {
		var after string
		if after, err = s.nearest(ctx, commit); err == nil {
			err = s.store.putBundle(ctx, baseObject(commit), s.repo, commit, after)
		}
	}
	if err != nil {
		return err
	}
	s.shipped[commit] = true
	if s.root == "" {
		s.root = commit
	} else {
		s.recent = append(s.recent[max(0, len(s.recent)+1-lookBack):], commit)
	}
	return nil
}

// nearest picks the shipped commit that a new one's bundle builds on.
func (s *shipper) nearest(ctx context.Context, commit string) (string, error) {
	for _, earlier := range slices.Backward(s.recent) {
		if is, err := s.repo.Refs.IsAncestor(ctx, earlier, commit); is || err != nil {
			return earlier, err
		}
	}
	return s.root, nil
}
