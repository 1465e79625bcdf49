package worktree

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
)

// PoolOptions says what a pool's worktrees hold, and how many stay when idle.
type PoolOptions struct {
	// SecretLike picks out, by path, the files in .worktreeinclude that are
	// copied only with Secrets.
	SecretLike func(path string) bool
	Secrets    bool

	// Setup prepares a worktree before its first use. The ignored files that it
	// leaves are kept from one thread to the next; its other changes are undone.
	// It runs again when SetupKey or a dependency file such as package.json
	// changes, or a thread has altered its output. It must not call the
	// worktree's methods. Acquire returns its error.
	Setup    func(context.Context, *Worktree) error
	SetupKey string

	MaxIdle int           // worktrees kept after Close; 8 by default
	MaxAge  time.Duration // how long an unused one is kept; a week by default
}

// Pool hands out worktrees of one repository. It is safe from many goroutines,
// and many processes may each have one on the same folder.
//
// It sets no limit: any number of leases are all granted in the end. But a
// checkout costs far more than a short thread, so a caller that finds no free
// worktree takes whichever comes first, a released one or a new one.
type Pool struct {
	repo      *Repo
	dir       string
	options   PoolOptions
	includes  lazy[includes]
	freeNames sync.Map // what checkBranch has passed

	background errgroup.Group
	stopped    context.Context // ends the checkouts that outlive the Acquire that began them
	stop       context.CancelFunc

	mu      sync.Mutex
	idle    []*slot
	aside   []*slot // holding work that could not be saved
	waiters []waiter
	leased  int // handed out, or being made ready to be
	making  int
	used    bool
	timer   *time.Timer

	cost        time.Duration // of the last checkout
	quickest    time.Duration // of the leases that have ended
	lastRelease time.Time     // or the first lease, if there has been no release since
	lastGrowth  time.Time     // or when the present queue formed, if later
}

type waiter struct {
	base  string
	reply chan handover
}

type handover struct {
	slot *slot
	err  error
}

// NewPool returns the repository's pool under dir, which holds a folder for
// each repository. It does no work until a worktree is needed. Call Close.
func NewPool(repo *Repo, dir string, options PoolOptions) *Pool {
	options.MaxIdle = cmp.Or(options.MaxIdle, 8)
	options.MaxAge = cmp.Or(options.MaxAge, 7*24*time.Hour)
	if abs, err := filepath.Abs(dir); err == nil {
		dir = abs
	}
	p := &Pool{repo: repo, dir: filepath.Join(dir, repo.Key), options: options}
	p.stopped, p.stop = context.WithCancel(context.Background())
	return p
}

// Acquire returns a worktree that holds the lease's files and nothing of any
// thread before. Call Release or Finish on it.
func (p *Pool) Acquire(ctx context.Context, lease Lease) (*Worktree, error) {
	if err := p.checkBranch(ctx, lease.Branch); err != nil {
		return nil, err
	}
	s, err := p.take(ctx, lease.Base)
	if err == nil {
		if err = p.handOut(ctx, s, lease); err == nil {
			return p.worktree(s, lease), nil
		}
		p.giveBack(s, true)
	}
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	return nil, fmt.Errorf("preparing a worktree: %w", err)
}

// checkBranch fails before any work is done if "a/b" cannot be made for a branch "a".
func (p *Pool) checkBranch(ctx context.Context, name string) error {
	top, _, nested := strings.Cut(name, "/")
	if _, checked := p.freeNames.Load(top); checked || !nested {
		return nil
	}
	if commit, err := p.repo.Resolve(ctx, heads+top); err != nil {
		return err
	} else if commit != "" {
		return fmt.Errorf("git cannot make %s while you have a branch named %s. Rename it: git branch -m %[2]s %[2]s-work", name, top)
	}
	p.freeNames.Store(top, true)
	return nil
}

func (p *Pool) handOut(ctx context.Context, s *slot, lease Lease) error {
	if err := p.ready(ctx, s, lease.Base); err != nil {
		return err
	}
	s.found = nil
	if err := errors.Join(s.writeGitDir(ctx, p.repo, lease.Base), s.manifest.outwait(s.file(lockFile))); err != nil {
		return err
	}
	if lease.Overlay != "" {
		if err := p.overlay(ctx, s, lease.Overlay); err != nil {
			return err
		}
	}
	if lease.Branch == "" {
		return nil
	}
	return writeJSON(s.file(leaseFile), leaseRecord{Lease: lease, Began: time.Now()})
}

// take returns a slot: an idle one, one that another run left, or the next to come.
func (p *Pool) take(ctx context.Context, base string) (*slot, error) {
	if err := cmp.Or(ctx.Err(), p.stopped.Err()); err != nil {
		return nil, err
	}
	w := waiter{base, make(chan handover, 1)}
	p.mu.Lock()
	p.used = true
	var left *slot
	if len(p.idle) == 0 {
		left = p.findLeft()
	}
	if left != nil {
		p.countLease(left)
		p.mu.Unlock()
		if err := p.adopt(ctx, left); err != nil {
			// Its files stay for a later salvage, and it stays locked so as not to be found again.
			p.giveBack(left, false)
			return p.take(ctx, base)
		}
		return left, nil
	}
	if len(p.waiters) == 0 {
		p.lastGrowth = time.Now()
	}
	p.waiters = append(p.waiters, w)
	p.balance()
	p.mu.Unlock()

	select {
	case h := <-w.reply:
		return h.slot, h.err
	case <-ctx.Done():
	case <-p.stopped.Done():
	}
	p.mu.Lock()
	p.waiters = slices.DeleteFunc(p.waiters, func(other waiter) bool { return other == w })
	p.mu.Unlock()
	select {
	case h := <-w.reply:
		if h.slot != nil {
			p.giveBack(h.slot, true)
		}
	default:
	}
	return nil, context.Canceled
}

// findLeft locks a slot that another process left, if there is one worth having.
func (p *Pool) findLeft() *slot {
	for s := range freeSlots(p.dir) {
		if exists(s.file(manifestFile)) || exists(s.file(leaseFile)) {
			return s
		}
		p.background.Go(s.remove) // it was never finished
	}
	return nil
}

// adopt reads a slot that another process left, and saves any work in it.
func (p *Pool) adopt(ctx context.Context, s *slot) error {
	if s.manifest = loadManifest(s.dir); s.manifest != nil {
		p.mu.Lock()
		p.cost = s.manifest.Cost
		p.mu.Unlock()
	}
	_, err := p.salvage(ctx, s)
	return err
}

func (p *Pool) countLease(s *slot) {
	if s.taken = time.Now(); p.leased == 0 {
		p.lastRelease = s.taken
	}
	p.leased++
}

// giveBack ends a lease. A slot that is not reusable is set aside until Close.
func (p *Pool) giveBack(s *slot, reusable bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.leased--
	p.lastRelease = time.Now()
	if held := time.Since(s.taken); held < p.quickest || p.quickest == 0 {
		p.quickest = held
	}
	switch {
	case p.stopped.Err() != nil:
		_ = s.lock.Close() // frees the lock whatever it returns
	case reusable:
		p.idle = append(p.idle, s)
	default:
		p.aside = append(p.aside, s)
	}
	p.balance()
}

// balance gives idle slots to waiters, and starts the checkouts that are due.
// The caller holds p.mu.
func (p *Pool) balance() {
	for len(p.waiters) > 0 && len(p.idle) > 0 {
		last := len(p.idle) - 1
		p.countLease(p.idle[last])
		p.waiters[0].reply <- handover{slot: p.idle[last]}
		p.waiters, p.idle = p.waiters[1:], p.idle[:last]
	}
	for p.making < len(p.waiters) && p.stopped.Err() == nil {
		wait, possible := p.untilGrowth(time.Now())
		if !possible {
			return // the end of a checkout calls balance again
		}
		if wait > 0 {
			if p.timer != nil {
				p.timer.Stop()
			}
			p.timer = time.AfterFunc(wait, func() {
				p.mu.Lock()
				defer p.mu.Unlock()
				p.balance()
			})
			return
		}
		base := p.waiters[p.making].base
		p.making++
		p.background.Go(func() error { return p.grow(base) })
	}
}

// untilGrowth says how long to wait before starting another checkout.
//
// Threads are long if none has been quicker than a checkout, or none has ended
// for as long as one takes. Then the pool grows as fast as the machine allows.
// Otherwise it grows once the queue has lost a checkout's time for want of one
// more worktree, which with n at work takes n times that long. So neither
// waiting nor checking out ever costs much more than the other.
func (p *Pool) untilGrowth(now time.Time) (wait time.Duration, possible bool) {
	if p.leased == 0 || p.making >= runtime.GOMAXPROCS(0) {
		return 0, p.making == 0
	}
	long := min(p.cost, 2*time.Second)
	if p.quickest > long {
		return 0, true
	}
	wait = p.lastRelease.Add(long).Sub(now)
	if p.making == 0 {
		wait = min(wait, p.lastGrowth.Add(p.cost*time.Duration(p.leased)).Sub(now))
	}
	return wait, true
}

// grow adds a worktree, or tells the first waiter why it could not.
func (p *Pool) grow(base string) error {
	s, err := newSlot(p.dir)
	if err == nil {
		err = p.ready(p.stopped, s, base)
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.making--
	p.lastGrowth = time.Now()
	if err == nil {
		p.cost = s.manifest.Cost
	} else if len(p.waiters) > 0 {
		p.waiters[0].reply <- handover{err: err}
		p.waiters = p.waiters[1:]
	}
	if s != nil {
		p.idle = append(p.idle, s) // even after a failure: ready starts again from what is there
	}
	p.balance()
	return nil
}

// Close stops checkouts that nobody waits for, lets go of the worktrees, and
// removes those beyond the cap or too long unused, in any repository's pool.
// Release the leases first.
func (p *Pool) Close() error {
	p.mu.Lock()
	p.stop()
	if p.timer != nil {
		p.timer.Stop()
	}
	used := p.used
	p.mu.Unlock()
	err := errors.Join(p.background.Wait(), p.letGo())
	if !used {
		return err
	}
	pools, _ := os.ReadDir(filepath.Dir(p.dir)) // if it cannot be read, nothing was made there
	for _, pool := range pools {
		_, failure := trim(filepath.Join(filepath.Dir(p.dir), pool.Name()), p.options.MaxIdle, p.options.MaxAge)
		err = errors.Join(err, failure)
	}
	return err
}

// letGo unlocks the slots that this process holds and is not using.
func (p *Pool) letGo() (err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, s := range slices.Concat(p.idle, p.aside) {
		err = errors.Join(err, s.lock.Close())
	}
	p.idle, p.aside = nil, nil
	return err
}
