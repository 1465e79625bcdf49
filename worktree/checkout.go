package worktree

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/gofrs/flock"
)

// Files in the git dir's "swarm" folder.
const (
	mutexFile    = "mutex"   // held by the one swarm process that is changing the checkout
	intentFile   = "intent"  // there from the first write to the checkout until after the last
	newIndexFile = "index"   // the index to be
	stampFile    = "stamp"   // linked to index.lock, which is so never seen without lockText
	scratchFile  = "scratch" // an index for a moment's use
	lockText     = "swarm\n" // tells our index.lock from another program's
)

// An intent is a change to the user's checkout that is under way.
type intent struct {
	FromTree, ToTree string
	// Ref moves between two commits. Without one, the change is left as
	// uncommitted edits and the index stays as it is.
	Ref, From, To string
	Reflog        string
}

func (r *Repo) ownFile(name string) string { return filepath.Join(r.GitDir, "swarm", name) }
func (r *Repo) indexLock() string          { return filepath.Join(r.GitDir, "index.lock") }

// landingGit returns a command for the user's files and the index to be.
func (r *Repo) landingGit() command { return r.git().index(r.ownFile(newIndexFile)) }

// exclusively runs work while no other swarm process changes the checkout.
func (r *Repo) exclusively(ctx context.Context, work func() error) error {
	if err := os.MkdirAll(r.ownFile(""), 0o777); err != nil {
		return err
	}
	mutex := flock.New(r.ownFile(mutexFile), flock.SetPermissions(0o666))
	if _, err := mutex.TryLockContext(ctx, 10*time.Millisecond); err != nil {
		return err
	}
	defer mutex.Close() //nolint:errcheck // closing the file frees the lock whatever it returns
	return work()
}

// withCheckout runs work while holding git's own index lock, so that the user
// cannot commit, stage or switch under it, with a copy of their index ready
// for landingGit.
func (r *Repo) withCheckout(ctx context.Context, work func(context.Context) error) error {
	return r.exclusively(ctx, func() error {
		if _, err := r.recoverLocked(ctx); err != nil {
			return err
		}
		err := r.lockIndex(ctx)
		if err == nil {
			err = r.copyIndex(r.ownFile(newIndexFile))
		}
		if err == nil {
			err = work(ctx)
		}
		// Success, refusal and failure all end as a crash at this point would.
		if _, failure := r.recoverLocked(context.WithoutCancel(ctx)); failure != nil {
			return errors.Join(err, failure)
		}
		return err
	})
}

func (r *Repo) lockIndex(ctx context.Context) error {
	if err := os.WriteFile(r.ownFile(stampFile), []byte(lockText), 0o666); err != nil {
		return err
	}
	// An editor's background `git status` holds the lock for a moment.
	for deadline := time.Now().Add(2 * time.Second); ; time.Sleep(20 * time.Millisecond) {
		err := os.Link(r.ownFile(stampFile), r.indexLock())
		if err != nil && !errors.Is(err, fs.ErrExist) { // a file system without hard links
			err = copyFile(r.ownFile(stampFile), r.indexLock())
		}
		switch {
		case !errors.Is(err, fs.ErrExist):
			return err
		case ctx.Err() != nil:
			return ctx.Err()
		case time.Now().After(deadline):
			return &NotLanded{Reason: Locked, Detail: r.indexLock()}
		}
	}
}

func (r *Repo) holdsIndexLock() bool {
	text, err := os.ReadFile(r.indexLock())
	return err == nil && string(text) == lockText
}

// switchFiles carries out an intent up to its point of no return, which is the
// move of the ref or, without one, the removal of the intent.
func (r *Repo) switchFiles(ctx context.Context, move intent) error {
	changes, err := r.objects.diffTrees(ctx, move.FromTree, move.ToTree)
	if err != nil {
		return err
	}
	if err := r.checkClear(ctx, move.FromTree, changes); err != nil {
		return err
	}
	// A rehearsal, so that nothing is rolled back that was never written.
	readTree := []string{"read-tree", "-m", "-u", move.FromTree, move.ToTree}
	if move.Ref == "" {
		// An uncommitted edit exists only on disk, so it must be written even outside a sparse checkout.
		readTree = append(readTree, "--no-sparse-checkout")
		if err := r.checkDeletable(changes); err != nil {
			return err
		}
	}
	if err := r.landingGit().with(append(readTree, "--dry-run")...).do(ctx); err != nil {
		return r.whyRefused(ctx, changes, err)
	}
	ctx = context.WithoutCancel(ctx)
	if err := writeJSON(r.ownFile(intentFile), move); err != nil {
		return err
	}
	if err := r.landingGit().with(readTree...).do(ctx); err != nil {
		return err
	}
	if move.Ref == "" {
		return os.Remove(r.ownFile(intentFile))
	}
	old := cmp.Or(move.From, r.zeroID())
	if move.To == "" {
		return r.git("update-ref", "-m", move.Reflog, "-d", move.Ref, old).do(ctx)
	}
	return r.git("update-ref", "-m", move.Reflog, move.Ref, move.To, old).do(ctx)
}

// whyRefused explains a refusal of git's that checkClear did not foresee.
func (r *Repo) whyRefused(ctx context.Context, changes []change, refusal error) error {
	lines, err := r.landingGit().with("ls-files", "-v", "-z").list(ctx)
	if err != nil {
		return err
	}
	changed := setOf(pathsOf(changes))
	var hidden []string // by assume-unchanged or skip-worktree
	for _, line := range lines {
		switch tag, name, _ := strings.Cut(line, " "); {
		case tag == "M":
			return &NotLanded{Reason: InProgress, Detail: "conflict resolution"}
		case tag != "H" && changed[name] && exists(filepath.Join(r.Root, name)):
			hidden = append(hidden, name)
		}
	}
	if len(hidden) > 0 {
		return &NotLanded{Reason: Edits, Files: hidden}
	}
	return fmt.Errorf("your checkout was left as it is: %w", refusal)
}

// checkDeletable refuses to delete, as an uncommitted edit, a file that a sparse checkout leaves out.
func (r *Repo) checkDeletable(changes []change) error {
	var unseen []string
	for _, c := range changes {
		if _, err := lstatInside(r.Root, c.path); err != nil && c.to.absent() {
			unseen = append(unseen, c.path)
		}
	}
	if len(unseen) > 0 {
		return &NotLanded{Reason: Sparse, Files: unseen}
	}
	return nil
}

// checkClear returns a *NotLanded if making the changes would cost the user anything.
func (r *Repo) checkClear(ctx context.Context, fromTree string, changes []change) error {
	c, err := r.settings(ctx)
	if err != nil {
		return err
	}
	programs := c.filterPrograms(r.Root)
	if files := slices.DeleteFunc(pathsOf(changes), func(name string) bool { return !programs[name] }); len(files) > 0 {
		return &NotLanded{Reason: Filter, Files: files}
	}

	git := r.landingGit()
	// A file that was only touched is not an edit.
	if err := git.with("update-index", "-q", "--ignore-submodules", "--unmerged", "--refresh").do(ctx); err != nil && !exited(err, 1) {
		return err
	}
	staged, err := git.with("diff-index", "--cached", "--name-only", "--no-renames", "-z", fromTree, "--").list(ctx)
	if err != nil {
		return err
	}
	unstaged, err := git.with("diff-files", "--name-only", "--ignore-submodules", "-z").list(ctx)
	if err != nil {
		return err
	}
	// Where case is ignored, a file renamed to another case is not in its own way.
	fold := func(name string) string { return name }
	if c.on("core.ignorecase") {
		fold = strings.ToLower
	}
	changed, deleted, needed := setOf(pathsOf(changes)), map[string]bool{}, map[string]bool{}
	for _, c := range changes {
		if c.to.absent() {
			deleted[fold(c.path)] = true
			continue
		}
		for _, dir := range parents(c.path) {
			needed[dir] = true
		}
	}
	removed := func(name string) bool { return deleted[fold(name)] }
	blockers := slices.DeleteFunc(append(staged, unstaged...), func(name string) bool {
		return !within(name, changed) && !needed[name]
	})
	// Git protects untracked files, but would write over ignored ones.
	for dir := range needed {
		if info, err := lstatInside(r.Root, dir); err == nil && !info.IsDir() && !removed(dir) {
			blockers = append(blockers, dir)
		}
	}
	for _, c := range changes {
		if c.to.isBlob() && !c.from.isBlob() {
			blockers = append(blockers, r.occupants(c.path, removed)...)
		}
	}
	if len(blockers) > 0 {
		slices.Sort(blockers)
		return &NotLanded{Reason: Edits, Files: slices.Compact(blockers)}
	}
	return nil
}

// occupants returns the files at or below a path, other than those about to be removed.
func (r *Repo) occupants(name string, removed func(string) bool) []string {
	if _, err := lstatInside(r.Root, name); err != nil {
		return nil
	}
	var files []string
	_ = filepath.WalkDir(filepath.Join(r.Root, name), func(path string, entry fs.DirEntry, err error) error {
		if file := path[len(filepath.Join(r.Root, "x"))-1:]; err != nil || !entry.IsDir() && !removed(file) {
			files = append(files, file)
		}
		return nil
	})
	return files
}
