// Package login lends the user's login to an outside agent, and brings a
// refreshed token back.
//
// A refresh token works once, so a new one that is lost signs the user out.
// Agents save it by renaming a file over the old one, which takes the right to
// write the whole folder, and that folder holds the user's settings. So each
// thread gets a home of its own with a copy of the login. While the thread runs,
// the copy and the user's file are kept alike in both directions (copy.go). Of
// what a thread writes, only tokens reach a preset's file (tokens.go).
//
// Threads that start together must not all spend the same expired token, so one
// goes first, and one that loses a later race can start again (race.go).
//
// A home and a record of what was lent lie on disk until the last token is back.
// If swarm is killed, a guard process or the next run finishes that (recover.go).
package login

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/gofrs/flock"
)

// pollEvery is short because every other holder of the old token may spend it until the new one reaches them.
const pollEvery = 20 * time.Millisecond

// A File is one of the user's files that an agent may change.
type File struct {
	Path string `json:"path"`
	// InHome is where the agent finds it, relative to its home. If empty, the agent has the file itself.
	InHome string `json:"in_home"`
	// TokensOnly says that the agent may change its tokens and nothing else.
	TokensOnly bool `json:"tokens_only"`
}

// LinkTarget is where in its home the agent must be able to write the user's file, unless TokensOnly is set.
func (f File) LinkTarget() string {
	return fmt.Sprintf(".swarm-shared/%.8x", sha256.Sum256([]byte(f.InHome)))
}

// Find returns the files in a folder that hold tokens.
func Find(folder string) (paths []string) {
	entries, _ := os.ReadDir(folder) // what is no folder has none
	for _, entry := range entries {
		if path := filepath.Join(folder, entry.Name()); entry.Type().IsRegular() {
			if content, _, _ := readSmall(os.OpenFile(path, readFlags, 0)); hasTokens(content) {
				paths = append(paths, path)
			}
		}
	}
	return paths
}

// A Keeper lends logins to the threads of one run.
type Keeper struct {
	// Dir holds the loans of all the user's runs. No sandbox may show it.
	Dir string
	// Guard is a command that calls Recover. If set, it runs when this process dies with a loan open.
	Guard []string

	mu     sync.Mutex
	logins map[string]*usage // by the path of the user's file
}

// A Loan is one thread's use of some files. Call Close when its agent has ended.
type Loan struct {
	// Home is the folder to give the agent as its home, or "" if it needs none.
	Home string

	keeper  *Keeper
	lock    *flock.Flock // held for as long as the loan's process lives
	dismiss func()       // ends the guard
	stop    context.CancelFunc
	watcher sync.WaitGroup

	mu     sync.Mutex
	copies []*copyOf
	race
}

// Lend starts a loan. Without private, the agent has no sandbox and works on the files themselves.
func (k *Keeper) Lend(files []File, private bool) (*Loan, error) {
	ctx, stop := context.WithCancel(context.Background())
	l := &Loan{keeper: k, stop: stop, dismiss: func() {}}
	if len(files) == 0 {
		return l, nil
	}
	if err := l.open(files, private); err != nil {
		return nil, errors.Join(fmt.Errorf("lending the agent your login: %w", err), l.Close())
	}
	l.watcher.Go(func() {
		for pause(ctx) {
			_ = l.sync() // it is tried again, and Close reports what is still wrong
		}
	})
	return l, nil
}

func (l *Loan) open(files []File, private bool) error {
	if err := os.MkdirAll(l.keeper.Dir, 0o700); err != nil {
		return err
	}
	if private && slices.ContainsFunc(files, func(f File) bool { return f.InHome != "" }) {
		if err := l.makeHome(); err != nil {
			return err
		}
	}
	for _, file := range files {
		c, err := newCopy(file, l.Home)
		if err != nil {
			return err
		}
		l.copies = append(l.copies, c)
	}
	// All threads must queue by the same file, and a log becomes a possible login only once it has a line.
	i := slices.IndexFunc(l.copies, func(c *copyOf) bool { return hasTokens(c.Base) })
	if i < 0 {
		i = slices.IndexFunc(l.copies, (*copyOf).mayBeLogin)
	}
	if i >= 0 {
		l.usage = l.keeper.use(l.copies[i].Path)
	}
	return l.saveRecord()
}

// Copied reports whether the home holds a copy of the file, and not a link to it.
func (l *Loan) Copied(f File) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.ContainsFunc(l.copies, func(c *copyOf) bool { return c.File == f && c.private() })
}

// sync makes each copy and the user's file alike.
func (l *Loan) sync() (err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, c := range l.copies {
		change, syncErr := c.sync(filepath.Join(l.keeper.Dir, writeLock))
		if syncErr != nil {
			err = errors.Join(err, fmt.Errorf("saving the agent's change to %s: %w. It is kept in %s, and the next run tries again", c.Path, syncErr, filepath.Join(l.Home, c.InHome)))
		}
		if change != unchanged {
			l.note(change)
			err = errors.Join(err, l.saveRecord())
		}
	}
	return err
}

// Close brings back the last change, and only then removes the home.
func (l *Loan) Close() error {
	l.stop()
	l.watcher.Wait()
	err := l.sync()
	l.Yield()
	defer l.dismiss()
	if l.lock == nil {
		return err
	}
	if err == nil {
		err = l.removeHome()
	}
	return errors.Join(err, l.lock.Close())
}
