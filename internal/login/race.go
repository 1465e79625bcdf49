package login

import (
	"context"
	"crypto/sha256"
	"fmt"
	"path/filepath"
	"sync/atomic"
	"time"

	"github.com/gofrs/flock"
)

const (
	// trustedFor is how long threads start freely after a login was last seen to work.
	trustedFor = 2 * time.Minute
	// leadFor is how long a prompted agent that gives no sign keeps the others waiting.
	leadFor = 20 * time.Second
	// refreshTakes is how long a refresh that is under way is waited for.
	refreshTakes = 2 * time.Second
)

// usage is what one run knows of one login.
type usage struct {
	lockFile string // the lead's, among all the user's runs
	loans    atomic.Int64
	worked   atomic.Int64 // when it last did, in Unix nanoseconds
}

func (k *Keeper) use(path string) *usage {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.logins == nil {
		k.logins = map[string]*usage{}
	}
	if k.logins[path] == nil {
		k.logins[path] = &usage{lockFile: filepath.Join(k.Dir, fmt.Sprintf("%.8x.lock", sha256.Sum256([]byte(path))))}
	}
	k.logins[path].loans.Add(1)
	return k.logins[path]
}

func (u *usage) trusted() bool { return time.Since(time.Unix(0, u.worked.Load())) < trustedFor }

// race is a loan's part in the race for a refresh.
type race struct {
	usage    *usage                      // nil if no file is a login
	lead     atomic.Pointer[flock.Flock] // set while the others wait for this thread
	replaced atomic.Bool                 // by another, since Begin
}

func (r *race) note(c change) {
	if r.usage == nil || c == sameLogin {
		return
	}
	if c == theirs || c == anyones && r.usage.loans.Load() > 1 {
		r.replaced.Store(true)
	}
	if c != theirs {
		r.trust()
	}
}

// Begin returns when the agent may start, with the newest login in its home.
// Unless the login is known to work, the thread now leads, and others wait until Worked or Yield.
func (l *Loan) Begin(ctx context.Context) error {
	if l.usage == nil {
		return nil
	}
	for lock := flock.New(l.usage.lockFile); !l.usage.trusted() && l.lead.Load() == nil; {
		locked, err := lock.TryLock()
		if err != nil {
			return fmt.Errorf("waiting for the agent's login: %w", err)
		}
		if locked {
			l.lead.Store(lock)
		} else if !pause(ctx) {
			return ctx.Err()
		}
	}
	if l.usage.trusted() {
		l.Yield()
	}
	if err := l.sync(); err != nil {
		return err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.replaced.Store(false)
	for _, c := range l.copies {
		if c.private() {
			_ = c.give(c.Base) // an earlier process may have blanked it; if this fails, the agent says that it has no login
		}
	}
	return nil
}

// Prompted says that the agent has its task, and so needs its login now.
func (l *Loan) Prompted() {
	if lead := l.lead.Load(); lead != nil {
		time.AfterFunc(leadFor, func() {
			if l.lead.Load() == lead {
				l.Worked()
			}
		})
	}
}

// Worked says that a model has answered the agent.
func (l *Loan) Worked() {
	l.passOn()
	l.trust()
}

// Yield lets another thread lead.
func (l *Loan) Yield() {
	l.passOn()
	l.stepBack()
}

// passOn saves a leader's new token before the others start, since the watcher may not have seen it yet.
func (l *Loan) passOn() {
	if l.lead.Load() != nil {
		_ = l.sync() // Close reports what is still wrong
	}
}

func (r *race) trust() {
	if r.usage != nil {
		r.usage.worked.Store(time.Now().UnixNano())
	}
	r.stepBack()
}

func (r *race) stepBack() {
	if lead := r.lead.Swap(nil); lead != nil {
		_ = lead.Close() // nothing was written
	}
}

// Linger gives a leading agent that is about to be killed the time to save a token that it has asked for.
func (r *race) Linger() {
	waitFor(context.Background(), func() bool { return r.lead.Load() == nil })
}

// Replaced reports whether someone else has changed the login since Begin, so
// that an agent which has failed may work if it starts again. The loser of a race
// can hear of it before the winner does, so this waits a little.
func (r *race) Replaced(ctx context.Context) bool {
	return r.usage != nil && waitFor(ctx, r.replaced.Load)
}

func waitFor(ctx context.Context, condition func() bool) bool {
	ctx, cancel := context.WithTimeout(ctx, refreshTakes)
	defer cancel()
	for !condition() {
		if !pause(ctx) {
			return false
		}
	}
	return true
}

// pause waits for one poll, and reports whether ctx still lasts.
func pause(ctx context.Context) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(pollEvery):
		return true
	}
}
