package worktree

import (
	"context"
	"errors"
	"fmt"
	"os"
	"runtime"
	"slices"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"
)

// Salvaged is work that a killed process left in a worktree, now on a branch.
type Salvaged struct {
	Branch string // the lease's or, if that had moved on, the same with "-salvaged"
	Base   string
	Commit string
}

// Salvage commits the work in each worktree whose holder was killed. Acquire
// does the same before it reuses one.
func (p *Pool) Salvage(ctx context.Context) (saved []Salvaged, err error) {
	for s := range freeSlots(p.dir) {
		if exists(s.file(leaseFile)) {
			s.manifest = loadManifest(s.dir)
			work, failure := p.salvage(ctx, s)
			if work != nil {
				saved = append(saved, *work)
			}
			err = errors.Join(err, failure)
		}
		err = errors.Join(err, s.lock.Close())
	}
	return saved, err
}

// salvage returns nil if the slot held nothing that is not on a branch already.
func (p *Pool) salvage(ctx context.Context, s *slot) (*Salvaged, error) {
	lease, err := readJSON[leaseRecord](s.file(leaseFile))
	var work *Salvaged
	if lease != nil && err == nil {
		work, err = p.repo.rescue(ctx, s, *lease)
	}
	if err != nil {
		return nil, fmt.Errorf("saving the unfinished work in %s, which stays there: %w", s.root(), err)
	}
	return work, os.RemoveAll(s.file(leaseFile))
}

func (r *Repo) rescue(ctx context.Context, s *slot, lease leaseRecord) (*Salvaged, error) {
	// Without the base, this is another repository at the same path.
	if known, err := r.Has(ctx, lease.Base); err != nil || !known || !exists(s.root()) {
		return nil, err
	}
	if s.manifest == nil { // lost in a power cut
		defer func() { s.manifest = nil }()
		if err := r.suspect(ctx, s, lease.Base); err != nil {
			return nil, err
		}
	}
	found, err := s.scan()
	if err != nil {
		return nil, err
	}
	tree, _, err := r.capture(ctx, s, found)
	if err != nil || tree == s.manifest.Tree {
		return nil, err
	}
	tip, err := r.Resolve(ctx, heads+lease.Branch)
	if err != nil {
		return nil, err
	}
	for _, commit := range []string{tip, lease.Tip} {
		if saved, _ := r.Tree(ctx, commit); saved == tree { // gc may have taken lease.Tip
			return nil, nil
		}
	}
	work := &Salvaged{Branch: lease.Branch, Base: lease.Base}
	if tip != "" && tip != lease.Tip {
		// The holder would have replaced an earlier attempt's commit, but not a later one's.
		made, err := r.git("rev-list", "--max-count=1", fmt.Sprint("--max-age=", lease.Began.Unix()+1), tip).text(ctx)
		if err != nil {
			return nil, err
		}
		if made != "" {
			work.Branch += "-salvaged"
		}
	}
	const message = "Unfinished work, saved after swarm was killed"
	if work.Commit, err = r.Commit(ctx, tree, []string{lease.Base}, message); err != nil {
		if work.Commit, err = r.unsignedCommit(ctx, tree, []string{lease.Base}, message); err != nil {
			return nil, err
		}
	}
	return work, r.SetBranch(ctx, work.Branch, work.Commit)
}

// suspect gives a slot an index and a manifest that vouch for none of its files.
func (r *Repo) suspect(ctx context.Context, s *slot, base string) error {
	tree, err := r.Tree(ctx, base)
	if err != nil {
		return err
	}
	files, err := r.list(ctx, tree)
	if err != nil {
		return err
	}
	s.manifest = suspectAll(tree, files)
	git, err := r.gitIn(ctx, s.root(), s.file(indexFile))
	if err := errors.Join(err, os.RemoveAll(s.file(indexFile)), os.RemoveAll(s.file(indexFile+".lock"))); err != nil {
		return err
	}
	return git.with("read-tree", tree).do(ctx)
}

// Clean salvages, then removes every worktree that no process is using, and
// returns how many.
func (p *Pool) Clean(ctx context.Context) (int, error) {
	err := p.letGo()
	_, failure := p.Salvage(ctx)
	removed, trimErr := trim(p.dir, 0, 0)
	return removed, errors.Join(err, failure, trimErr)
}

// trim removes a pool's free worktrees, except the most recently used few that
// are young enough, and any that holds unsaved work.
func trim(pool string, keep int, maxAge time.Duration) (removed int, err error) {
	slots := slices.SortedFunc(freeSlots(pool), func(a, b *slot) int { return b.lastUse().Compare(a.lastUse()) })
	var removals errgroup.Group
	removals.SetLimit(runtime.GOMAXPROCS(0))
	for _, s := range slots {
		if exists(s.file(leaseFile)) || keep > 0 && exists(s.file(manifestFile)) && time.Since(s.lastUse()) < maxAge {
			keep--
			err = errors.Join(err, s.lock.Close())
		} else {
			removed++
			removals.Go(s.remove)
		}
	}
	err = errors.Join(err, removals.Wait())
	_ = syscall.Rmdir(pool) // if it is empty now
	return removed, err
}
