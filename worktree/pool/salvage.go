package pool

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"

	"swarm/internal/disk"
	"swarm/worktree/internal/gitcmd"
)

// Salvaged is work that a killed process left in a worktree, now on a branch.
type Salvaged struct {
	Branch string // the lease's or, if that had moved on or the machine has restarted, the same with "-salvaged"
	Base   string
	Commit string
}

// Salvage commits the work in each worktree whose holder was killed. Acquire
// does the same before it reuses one.
func (p *Pool) Salvage(ctx context.Context) (saved []Salvaged, err error) {
	err = p.objects.RemoveEmpty()
	for s := range freeSlots(p.dir) {
		if s.holdsWork() {
			work, failure := p.salvage(ctx, s)
			saved, err = append(saved, work...), errors.Join(err, failure)
		}
		err = errors.Join(err, s.lock.Close())
	}
	return saved, err
}

// salvage saves what a slot and its overlays hold that is not on a branch already, and then removes the overlays.
func (p *Pool) salvage(ctx context.Context, s *slot) (saved []Salvaged, err error) {
	for _, dir := range append(s.overlays(), s.dir) {
		lease, failure := disk.ReadJSON[leaseRecord](filepath.Join(dir, leaseFile))
		var work *Salvaged
		if lease != nil && failure == nil {
			work, failure = p.salvageLease(ctx, s, dir, *lease)
		}
		if failure != nil {
			err = errors.Join(err, fmt.Errorf("saving the unfinished work in %s, which stays there: %w", filepath.Join(dir, treeFolder), failure))
			continue
		}
		if work != nil {
			saved = append(saved, *work)
		}
		err = errors.Join(err, os.RemoveAll(filepath.Join(dir, leaseFile)))
	}
	if err != nil {
		return saved, err
	}
	return saved, s.removeOverlays()
}

func (p *Pool) salvageLease(ctx context.Context, s *slot, dir string, lease leaseRecord) (*Salvaged, error) {
	if dir == s.dir {
		return p.commitAbandoned(ctx, p.open(s), lease)
	}
	tree, err := p.openOverlay(s, dir, lease.restarted())
	if tree == nil || err != nil {
		return nil, err
	}
	return p.commitAbandoned(ctx, tree, lease)
}

// commitAbandoned puts a tree's files on the lease's branch, or beside it. After
// a restart they do not take the place of the last checkpoint.
func (p *Pool) commitAbandoned(ctx context.Context, tree files, lease leaseRecord) (*Salvaged, error) {
	// Without the base, this is another repository at the same path.
	if known, err := p.repo.Objects.Has(ctx, lease.Base); err != nil || !known || !disk.Exists(tree.Dirs().Path) {
		return nil, err
	}
	captured, err := captureFor(ctx, tree, lease.Lease, false)
	if err != nil {
		return nil, err
	}
	tip, err := p.repo.Refs.Resolve(ctx, gitcmd.Heads+lease.Branch)
	if err != nil {
		return nil, err
	}
	for _, commit := range []string{lease.Base, tip, lease.Tip} {
		if saved, _ := p.objects.Tree(ctx, commit); saved == captured.Tree { // gc may have taken lease.Tip
			return nil, nil
		}
	}
	work := &Salvaged{Branch: lease.Branch, Base: lease.Base}
	if lease.restarted() {
		work.Branch += "-salvaged"
	} else if tip != "" && tip != lease.Tip {
		// A commit from before the lease began is an earlier attempt's, and may be replaced. A later one may not.
		made, err := p.objects.Git().Command("rev-list", "--max-count=1", fmt.Sprint("--max-age=", lease.Began.Unix()+1), tip).Text(ctx)
		if err != nil {
			return nil, err
		}
		if made != "" {
			work.Branch += "-salvaged"
		}
	}
	work.Commit, err = p.commitWork(ctx, captured.Tree, lease.Base, "Unfinished work, saved after swarm was killed")
	if work.Commit == "" {
		return nil, err
	}
	return work, p.repo.Refs.SetBranch(ctx, work.Branch, work.Commit)
}

// Clean salvages, then removes every worktree that no process is using, and
// returns how many.
func (p *Pool) Clean(ctx context.Context) (int, error) {
	err := p.unlockIdle()
	_, failure := p.Salvage(ctx)
	removed, trimErr := p.trim(p.dir, 0)
	return removed, errors.Join(err, failure, trimErr)
}

// trim removes a pool's free worktrees, except the most recently used few that
// are young enough, and any that holds unsaved work.
func (p *Pool) trim(pool string, keep int) (removed int, err error) {
	slots := slices.SortedFunc(freeSlots(pool), func(a, b *slot) int { return b.lastUse().Compare(a.lastUse()) })
	var removals errgroup.Group
	removals.SetLimit(runtime.GOMAXPROCS(0))
	for _, s := range slots {
		if s.holdsWork() || keep > 0 && reusable(s.dir) && time.Since(s.lastUse()) < maxAge {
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
