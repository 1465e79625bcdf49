package gitcmd

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/gofrs/flock"
)

const (
	// Heads is the start of a local branch's full name.
	Heads = "refs/heads/"
	// ReflogMessage marks the reflog entries that SetRefs makes.
	ReflogMessage = "swarm"
)

// Repo is where a repository is, and the settings that it had when it was opened.
type Repo struct {
	Root, GitDir, CommonDir, Format string // as in worktree.Repo
	Config                          Config
	// MovesHooks says that the user has set core.hooksPath.
	MovesHooks bool
	// NewClone says that swarm has just made the checkout, so that it holds no edits.
	NewClone bool
}

// ReadConfig fills in Config.
func (r *Repo) ReadConfig(ctx context.Context) error {
	pairs, err := r.Command("config", "--list", "-z").List(ctx)
	r.Config = Config{}
	for _, pair := range pairs {
		key, value, hasValue := strings.Cut(pair, "\n")
		if !hasValue {
			value = "true"
		}
		_, again := r.Config[key]
		r.MovesHooks = r.MovesHooks || again && key == "core.hookspath" // the last is swarm's own
		// Git fetches from a remote's first URL.
		if isURL := strings.HasPrefix(key, "remote.") && strings.HasSuffix(key, ".url"); !isURL || value == "" || r.Config[key] == "" {
			r.Config[key] = value
		}
	}
	return err
}

// Command returns a command for the repository and the user's checkout.
func (r *Repo) Command(args ...string) Command {
	if r.Root == "" {
		return Command{Dir: r.GitDir, global: []string{"--git-dir=" + r.GitDir}, Args: args}
	}
	return Command{Dir: r.Root, global: []string{"--git-dir=" + r.GitDir, "--work-tree=" + r.Root}, Args: args}
}

// In returns a command that works on another folder's files with the
// repository's objects and settings, and never reads that folder's .git.
func (r *Repo) In(dir string) Command {
	git := Command{Dir: dir, global: []string{"--git-dir=" + r.GitDir, "--work-tree=" + dir}}
	return git.set(r.Config.filtersFrom(cmp.Or(r.Root, r.GitDir))...).set(
		"core.bare=false", "core.sparseCheckout=false", "index.sparse=false", "core.splitIndex=false",
		"core.untrackedCache=false", "core.ignoreStat=false", "core.preloadIndex=false")
}

// InUntrustedCheckout returns a command for the user's checkout after an agent has
// worked there. Filters run no program from it, and those that need one are skipped.
func (r *Repo) InUntrustedCheckout() Command {
	git := r.Command().set(r.Config.filtersFrom(r.GitDir)...)
	for _, key := range r.Config.filters() {
		git = git.set(strings.TrimSuffix(key, filepath.Ext(key)) + ".required=false")
		if strings.Contains(r.Config[key], r.Root+"/") {
			git = git.set(key + "=")
		}
	}
	return git
}

// ZeroID is the object ID that stands for none.
func (r *Repo) ZeroID() string {
	if r.Format == "sha256" {
		return strings.Repeat("0", 64)
	}
	return strings.Repeat("0", 40)
}

// SetRefs moves refs in one transaction, and deletes those given "".
func (r *Repo) SetRefs(ctx context.Context, refs map[string]string) error {
	var updates []string
	for ref, commit := range refs {
		if commit == "" {
			updates = append(updates, "delete "+ref+"\x00")
		} else {
			updates = append(updates, "update "+ref+"\x00"+commit+"\x00")
		}
	}
	// The reflog tells a user's commit on a branch from swarm's, so it is kept whatever core.logAllRefUpdates says.
	update := r.Command("update-ref", "--no-deref", "--create-reflog", "-m", ReflogMessage, "-z", "--stdin")
	err := update.Feed(updates, "\x00").Do(ctx)
	if !Exited(err, 128) {
		return err
	}
	// Only swarm writes these refs, and git has just waited for their locks: a
	// lock that is still there was left by a process that was killed.
	freed := false
	for ref := range refs {
		lock := filepath.Join(r.CommonDir, ref+".lock")
		if info, err := os.Stat(lock); err == nil && time.Since(info.ModTime()) > time.Second {
			freed = os.Remove(lock) == nil || freed
		}
	}
	if freed {
		return update.Feed(updates, "\x00").Do(ctx)
	}
	return err
}

// OwnFile returns a path in swarm's folder in the git dir.
func (r *Repo) OwnFile(name string) string { return filepath.Join(r.GitDir, "swarm", name) }

// Exclusively runs work while no other swarm process changes the checkout or its git dir.
func (r *Repo) Exclusively(ctx context.Context, work func() error) error {
	if err := os.MkdirAll(r.OwnFile(""), 0o777); err != nil {
		return err
	}
	mutex := flock.New(r.OwnFile("mutex"), flock.SetPermissions(0o666))
	if _, err := mutex.TryLockContext(ctx, 10*time.Millisecond); err != nil {
		return err
	}
	defer mutex.Close() //nolint:errcheck // closing the file frees the lock whatever it returns
	return work()
}

// RemoveIndex removes an index of swarm's own, with the lock that a killed git may have left on it.
func RemoveIndex(file string) error {
	return errors.Join(os.RemoveAll(file), os.RemoveAll(file+".lock"))
}
