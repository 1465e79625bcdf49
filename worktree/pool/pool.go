// Package pool lends worktrees to threads, and turns what they leave into commits.
// [Pool.Acquire] returns a [Worktree]; [Worktree.Finish] commits it and gives it back.
//
// A worktree lives in a slot: a locked folder in swarm's cache that the user's
// repository knows nothing about. While its files may hold work that is on no
// branch, the slot has a lease record. Whoever next finds that record unlocked
// knows that the holder was killed, and salvages the work before anything else.
//
// How the files are made, and changes found, is up to a [Backend]. There are two:
//
//   - Overlays (base.go, overlay.go). A slot's checkout is a base that many leases share. Each
//     writes to a layer of its own, which is a folder in the slot and lists what it has changed.
//   - Checkouts, where no overlay can be mounted. A lease has a slot to itself. A manifest of every
//     file's stamp lets one pass of stat calls find all that a thread did, including what git cannot see.
//
// Committing (capture.go) and resetting (reset.go) then touch only the changed paths.
//
// Nothing in a worktree is trusted. Its .git is a throw-away for the commands that
// run there: the host's git is given the user's git dir and an index of its own,
// runs no hook, enters no nested repository, and starts no filter from a thread's folder.
package pool

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"swarm/internal/overlay"
	"swarm/worktree"
	"swarm/worktree/internal/gitcmd"
	"swarm/worktree/internal/object"
)

// Options says what a pool's worktrees hold beyond a commit's files.
type Options struct {
	// SecretLike picks out, by path, the files in .worktreeinclude that are
	// copied only with Secrets.
	SecretLike func(path string) bool
	Secrets    bool

	// Setup prepares a worktree before its first use. The ignored files that it
	// leaves are kept from one thread to the next; its other changes are undone.
	// It runs again when SetupKey or a dependency file such as package.json
	// changes, or a thread has altered its output. Acquire returns its error.
	Setup    func(context.Context, Dirs) error
	SetupKey string

	// Overlays, if set, mounts each worktree on a shared base, and Setup then prepares that.
	Overlays *overlay.Holder
	// Keep is how many worktrees the next run may need at once. Close keeps at least minIdle.
	Keep int
}

// What Close keeps of each repository's pool.
const (
	minIdle = 8                  // worktrees
	maxAge  = 7 * 24 * time.Hour // since the last use
)

// Pool hands out worktrees of one repository. It is safe from many goroutines,
// and many processes may each have one on the same folder.
//
// It sets no limit: any number of leases are all granted in the end. But a
// checkout costs far more than a short thread, so a caller that finds no free
// worktree takes whichever comes first, a released one or a new one.
type Pool struct {
	repo      *worktree.Repo
	objects   *object.Store
	dir       string
	backend   Backend
	checkouts *checkouts
	overlays  *overlayBackend // nil if it is not the back end
	purpose   string          // what this pool's slots have in their purposeFile
	freeNames sync.Map        // the first parts of branch names that checkBranch found free

	background errgroup.Group
	stopped    context.Context // ends the checkouts that outlive the Acquire that began them
	stop       context.CancelFunc

	mu      sync.Mutex
	idle    []*slot
	unsaved []*slot // holding work that could not be saved
	waiters []waiter
	leased  int         // handed out, or being made ready to be
	making  int         // checkouts under way
	used    bool        // a worktree was asked for
	timer   *time.Timer // for the next checkout that is due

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

// New returns the pool in dir, which is a folder named by a [worktree.Repo.Key]
// beside those of other repositories. It does no work until a worktree is needed. Call Close.
//
// No slot records where the repository is. After one has moved, a pool on its
// former key's folder can still salvage, reuse and clean what is there.
func New(repo *worktree.Repo, dir string, options Options) *Pool {
	if abs, err := filepath.Abs(dir); err == nil {
		dir = abs
	}
	objects := (*object.Store)(repo.Objects)
	p := &Pool{repo: repo, objects: objects, dir: dir, purpose: fmt.Sprintf("%x", sha256.Sum256([]byte(options.SetupKey)))}
	p.checkouts = &checkouts{git: objects.Git(), objects: objects, options: options, includes: &includeList{git: objects.Git(), options: options}}
	if p.backend = (checkoutBackend{p}); options.Overlays != nil {
		p.overlays = &overlayBackend{pool: p, holder: options.Overlays, building: make(chan struct{}, 1), layers: map[string]*layer{}}
		p.backend = p.overlays
	}
	p.stopped, p.stop = context.WithCancel(context.Background())
	return p
}

// Acquire returns a worktree that holds the lease's files and nothing of any
// thread before. Call Release or Finish on it.
func (p *Pool) Acquire(ctx context.Context, lease Lease) (*Worktree, error) {
	if err := p.checkBranch(ctx, lease.Branch); err != nil {
		return nil, err
	}
	if err := cmp.Or(ctx.Err(), p.stopped.Err()); err != nil {
		return nil, err
	}
	// A verdict on a commit is logged, and may be on no branch.
	if lease.Branch == "" {
		if err := p.objects.Sync(); err != nil {
			return nil, err
		}
	}
	tree, err := p.backend.Prepare(ctx, lease.Base)
	if err == nil {
		w := &Worktree{pool: p, tree: tree, lease: leaseRecord{Lease: lease}}
		if err = w.begin(ctx); err == nil {
			return w, nil
		}
		w.Release()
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
	if commit, err := p.repo.Refs.Resolve(ctx, gitcmd.Heads+top); err != nil {
		return err
	} else if commit != "" {
		return fmt.Errorf("git cannot make %s while you have a branch named %s. Rename it: git branch -m %[2]s %[2]s-work", name, top)
	}
	p.freeNames.Store(top, true)
	return nil
}

// checkoutBackend is the [Backend] that lends each lease a slot's checkout.
type checkoutBackend struct{ pool *Pool }

func (b checkoutBackend) Prepare(ctx context.Context, base string) (Tree, error) {
	s, err := b.pool.take(ctx, base)
	if err != nil {
		return nil, err
	}
	if err := errors.Join(s.tree.Prepare(ctx, base), s.touch()); err != nil {
		b.pool.giveBack(s, true)
		return nil, err
	}
	return lentCheckout{s.tree, b.pool, s}, nil
}

type lentCheckout struct {
	*manifestTree
	pool *Pool
	slot *slot
}

func (c lentCheckout) Release(saved bool) { c.pool.giveBack(c.slot, saved) }

// takeForBase returns a slot that another run left, or else an empty one.
func (p *Pool) takeForBase(ctx context.Context) (*slot, error) {
	for {
		p.mu.Lock()
		p.used = true
		s := p.findAbandoned()
		p.mu.Unlock()
		if s == nil {
			return p.newSlot()
		}
		if p.adopt(ctx, s) == nil {
			return s, nil
		}
		p.mu.Lock()
		p.unsaved = append(p.unsaved, s)
		p.mu.Unlock()
	}
}

// take returns a slot: an idle one, one that another run left, or the next to come.
func (p *Pool) take(ctx context.Context, base string) (*slot, error) {
	if err := cmp.Or(ctx.Err(), p.stopped.Err()); err != nil {
		return nil, err
	}
	w := waiter{base, make(chan handover, 1)}
	p.mu.Lock()
	p.used = true
	var abandoned *slot
	if len(p.idle) == 0 {
		abandoned = p.findAbandoned()
	}
	if abandoned != nil {
		p.countLease(abandoned)
		p.mu.Unlock()
		if err := p.adopt(ctx, abandoned); err != nil {
			// Its files stay for a later salvage, and it stays locked so as not to be found again.
			p.giveBack(abandoned, false)
			return p.take(ctx, base)
		}
		return abandoned, nil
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

// findAbandoned locks a slot that another process left, if there is one worth having.
// One that had this pool's setup comes first.
func (p *Pool) findAbandoned() *slot {
	for _, choosy := range []bool{true, false} {
		for s := range freeSlots(p.dir) {
			purpose, _ := os.ReadFile(s.file(purposeFile)) // the first release wrote none
			switch {
			case !reusable(s.dir) && !s.holdsWork():
				p.background.Go(s.remove) // it was never finished
			case choosy && string(purpose) != p.purpose:
				_ = s.lock.Close() // frees the lock whatever it returns
			default:
				return s
			}
		}
	}
	return nil
}

// open returns a slot's checkout.
func (p *Pool) open(s *slot) *manifestTree {
	if s.tree == nil {
		s.tree = p.checkouts.open(s.dir)
	}
	return s.tree
}

// claim opens a slot for this pool.
func (p *Pool) claim(s *slot) {
	p.open(s)
	_ = os.WriteFile(s.file(purposeFile), []byte(p.purpose), 0o600) // it only saves time
}

func (p *Pool) newSlot() (*slot, error) {
	s, err := newSlot(p.dir)
	if err == nil {
		p.claim(s)
	}
	return s, err
}

// adopt reads a slot that another process left, and saves any work in it.
func (p *Pool) adopt(ctx context.Context, s *slot) error {
	p.claim(s)
	p.mu.Lock()
	p.cost = cmp.Or(s.tree.Cost(), p.cost)
	p.mu.Unlock()
	_, err := p.salvage(ctx, s)
	return err
}

func (p *Pool) countLease(s *slot) {
	s.taken = time.Now()
	if p.leased == 0 {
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
		p.unsaved = append(p.unsaved, s)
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
// Threads count as long if none has ended sooner than a checkout takes, or none
// has ended for that long. Then the pool grows as fast as the machine allows.
// Otherwise it grows once one more worktree would have saved the queue as much
// time as it costs, which with n in use is after n times that cost. So the time
// spent waiting and the time spent on checkouts stay about equal.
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
	s, err := p.newSlot()
	if err == nil {
		err = s.tree.Prepare(p.stopped, base)
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.making--
	p.lastGrowth = time.Now()
	if err == nil {
		p.cost = s.tree.Cost()
	} else if len(p.waiters) > 0 {
		p.waiters[0].reply <- handover{err: err}
		p.waiters = p.waiters[1:]
	}
	if s != nil {
		p.idle = append(p.idle, s) // even after a failure: Prepare starts again from what is there
	}
	p.balance()
	return nil
}

// Close stops checkouts that nobody waits for, unlocks the worktrees, and
// removes those beyond Options.Keep, and those too long unused in any repository's pool.
// Release the leases first.
func (p *Pool) Close() error {
	p.mu.Lock()
	p.stop()
	if p.timer != nil {
		p.timer.Stop()
	}
	used := p.used
	p.mu.Unlock()
	err := errors.Join(p.background.Wait(), p.unlockIdle())
	if p.overlays != nil {
		err = errors.Join(err, p.overlays.close())
	}
	if !used {
		return err
	}
	// Only what is named like a key is another pool.
	parent := filepath.Dir(p.dir)
	pools, _ := fs.Glob(os.DirFS(parent), strings.Repeat("[0-9a-f]", len(p.repo.Key))) // the pattern is well formed
	for _, name := range pools {
		keep := math.MaxInt // another repository's runs know what they need
		if name == filepath.Base(p.dir) {
			keep = max(minIdle, p.checkouts.options.Keep)
		}
		_, failure := p.trim(filepath.Join(parent, name), keep)
		err = errors.Join(err, failure)
	}
	return err
}

// unlockIdle unlocks the slots that this process holds and is not using.
func (p *Pool) unlockIdle() (err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, s := range slices.Concat(p.idle, p.unsaved) {
		err = errors.Join(err, s.lock.Close())
	}
	p.idle, p.unsaved = nil, nil
	return err
}
