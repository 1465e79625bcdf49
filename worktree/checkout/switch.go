package checkout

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

	"golang.org/x/sync/errgroup"

	"swarm/internal/disk"
	"swarm/internal/filetree"
	"swarm/internal/pathset"
	"swarm/worktree/internal/gitcmd"
	"swarm/worktree/internal/object"
)

// Files in the git dir's "swarm" folder.
const (
	intentFile     = "intent"  // there from the first write to the checkout until after the last
	newIndexFile   = "index"   // becomes the user's index once the branch has moved
	lockSourceFile = "stamp"   // holds lockText and is linked to index.lock, so that the lock is never seen empty
	scratchFile    = "scratch" // an index for a moment's use
	lockText       = "swarm\n" // tells our index.lock from another program's
)

// An intent is a change to the user's checkout that is under way.
type intent struct {
	FromTree, ToTree string
	// Ref moves between two commits. Without one, the change is left as
	// uncommitted edits and the index stays as it is.
	Ref, From, To string
	Reflog        string
}

func (c *Checkout) indexLock() string { return filepath.Join(c.git.GitDir, "index.lock") }

// landingGit returns a command for the user's files and the new index.
func (c *Checkout) landingGit() gitcmd.Command {
	return c.git.Command().Index(c.git.OwnFile(newIndexFile))
}

// withIndexLock runs work while holding git's own index lock, so that the user
// cannot commit, stage or switch under it, with a copy of their index ready
// for landingGit.
func (c *Checkout) withIndexLock(ctx context.Context, work func() error) error {
	return c.git.Exclusively(ctx, func() error {
		if _, err := c.recoverLocked(ctx); err != nil {
			return err
		}
		err := c.lockIndex(ctx)
		if err == nil {
			err = c.copyIndex(c.git.OwnFile(newIndexFile))
		}
		if err == nil {
			err = work()
		}
		// Recovery also cleans up after a success, a refusal or a failure, so there is one way to end.
		if _, failure := c.recoverLocked(context.WithoutCancel(ctx)); failure != nil {
			return errors.Join(err, failure)
		}
		return err
	})
}

func (c *Checkout) lockIndex(ctx context.Context) error {
	// After a power cut, an empty lock would be taken for another program's.
	if err := errors.Join(os.WriteFile(c.git.OwnFile(lockSourceFile), []byte(lockText), 0o666), disk.Sync(c.git.OwnFile(""), lockSourceFile)); err != nil {
		return err
	}
	// An editor's background `git status` holds the lock for a moment.
	for deadline := time.Now().Add(2 * time.Second); ; time.Sleep(20 * time.Millisecond) {
		err := os.Link(c.git.OwnFile(lockSourceFile), c.indexLock())
		if err != nil && !errors.Is(err, fs.ErrExist) { // a file system without hard links
			err = filetree.CopyFile(c.git.OwnFile(lockSourceFile), c.indexLock())
		}
		switch {
		case !errors.Is(err, fs.ErrExist):
			return err
		case ctx.Err() != nil:
			return ctx.Err()
		case time.Now().After(deadline):
			return &NotLanded{Reason: Locked, Detail: c.indexLock()}
		}
	}
}

func (c *Checkout) holdsIndexLock() bool {
	text, err := os.ReadFile(c.indexLock())
	return err == nil && string(text) == lockText
}

// switchFiles carries out an intent up to its point of no return, which is the
// move of the ref or, without one, the removal of the intent.
func (c *Checkout) switchFiles(ctx context.Context, move intent) error {
	changes, err := c.objects.Diff(ctx, move.FromTree, move.ToTree)
	if err != nil {
		return err
	}
	// The disk works on the objects while git looks at the checkout.
	var syncing errgroup.Group
	syncing.Go(func() error { return c.syncObjects(ctx, move, changes) })
	defer syncing.Wait() //nolint:errcheck // it matters only below
	if err := c.checkNothingInTheWay(ctx, move.FromTree, changes); err != nil {
		return err
	}
	// A dry run comes first, so that nothing is rolled back that was never written.
	readTree := []string{"read-tree", "-m", "-u", move.FromTree, move.ToTree}
	if move.Ref == "" {
		// An uncommitted edit exists only on disk, so it must be written even outside a sparse checkout.
		readTree = append(readTree, "--no-sparse-checkout")
		if err := c.checkDeletable(changes); err != nil {
			return err
		}
	}
	if err := c.landingGit().With(append(readTree, "--dry-run")...).Do(ctx); err != nil {
		return c.explainRefusal(ctx, changes, err)
	}
	// The objects come first, so that no record is found without them.
	if err := syncing.Wait(); err != nil {
		return err
	}
	ctx = context.WithoutCancel(ctx)
	if err := errors.Join(disk.WriteJSON(c.git.OwnFile(intentFile), move), disk.Sync(c.git.GitDir, "swarm/"+intentFile, "index.lock")); err != nil {
		return err
	}
	if err := c.landingGit().With(readTree...).Do(ctx); err != nil {
		return err
	}
	// After the next step, recovery assumes that the files and the new index are complete.
	syncing.Go(func() error { return disk.Sync(c.git.GitDir, "swarm/"+newIndexFile) })
	if err := errors.Join(disk.Sync(c.git.Root, object.Paths(changes)...), syncing.Wait()); err != nil {
		return err
	}
	if move.Ref == "" {
		return os.Remove(c.git.OwnFile(intentFile))
	}
	old := cmp.Or(move.From, c.git.ZeroID())
	if move.To == "" {
		return c.git.Command("update-ref", "-m", move.Reflog, "-d", move.Ref, old).Do(ctx)
	}
	return c.git.Command("update-ref", "-m", move.Reflog, move.Ref, move.To, old).Do(ctx)
}

// syncObjects puts on the disk the objects that recovery would need after a power cut. The user's
// git does not sync loose ones, and they are about to be the only copy of their uncommitted edits.
func (c *Checkout) syncObjects(ctx context.Context, move intent, changes []object.Change) error {
	ids := []string{move.To, move.FromTree, move.ToTree}
	for name := range pathset.WithParents(object.Paths(changes)) {
		for _, tree := range []string{move.FromTree, move.ToTree} {
			e, err := c.objects.Lookup(ctx, tree, name)
			if err != nil {
				return err
			}
			ids = append(ids, e.ID)
		}
	}
	return c.objects.Sync(ids...)
}

// explainRefusal explains a refusal of git's that checkNothingInTheWay did not foresee.
func (c *Checkout) explainRefusal(ctx context.Context, changes []object.Change, refusal error) error {
	lines, err := c.landingGit().With("ls-files", "-v", "-z").List(ctx)
	if err != nil {
		return err
	}
	changed := pathset.Of(object.Paths(changes))
	var hidden []string // by assume-unchanged or skip-worktree
	for _, line := range lines {
		switch tag, name, _ := strings.Cut(line, " "); {
		case tag == "M":
			return &NotLanded{Reason: InProgress, Detail: "conflict resolution"}
		case tag != "H" && changed[name] && disk.Exists(filepath.Join(c.git.Root, name)):
			hidden = append(hidden, name)
		}
	}
	if len(hidden) > 0 {
		return &NotLanded{Reason: Edits, Files: hidden}
	}
	return fmt.Errorf("your checkout was left as it is: %w", refusal)
}

// checkDeletable refuses to delete, as an uncommitted edit, a file that a sparse checkout leaves out.
func (c *Checkout) checkDeletable(changes []object.Change) error {
	var unseen []string
	for _, ch := range changes {
		if _, err := disk.Lstat(c.git.Root, ch.Path); err != nil && ch.To.Absent() {
			unseen = append(unseen, ch.Path)
		}
	}
	if len(unseen) > 0 {
		return &NotLanded{Reason: Sparse, Files: unseen}
	}
	return nil
}

// checkNothingInTheWay returns a *NotLanded if making the changes would overwrite anything of the user's.
func (c *Checkout) checkNothingInTheWay(ctx context.Context, fromTree string, changes []object.Change) error {
	programs := c.git.Config.FilterPrograms(c.git.Root)
	if files := slices.DeleteFunc(object.Paths(changes), func(name string) bool { return !programs[name] }); len(files) > 0 {
		return &NotLanded{Reason: Filter, Files: files}
	}

	git := c.landingGit()
	// A file that was only touched is not an edit.
	if err := git.With("update-index", "-q", "--ignore-submodules", "--unmerged", "--refresh").Do(ctx); err != nil && !gitcmd.Exited(err, 1) {
		return err
	}
	staged, err := git.With("diff-index", "--cached", "--name-only", "--no-renames", "-z", fromTree, "--").List(ctx)
	if err != nil {
		return err
	}
	unstaged, err := git.With("diff-files", "--name-only", "--ignore-submodules", "-z").List(ctx)
	if err != nil {
		return err
	}
	// Where case is ignored, a file renamed to another case is not in its own way.
	fold := func(name string) string { return name }
	if c.git.Config.On("core.ignorecase") {
		fold = strings.ToLower
	}
	changed, deleted, needed := pathset.Of(object.Paths(changes)), map[string]bool{}, map[string]bool{}
	for _, ch := range changes {
		if ch.To.Absent() {
			deleted[fold(ch.Path)] = true
			continue
		}
		for _, dir := range pathset.Parents(ch.Path) {
			needed[dir] = true
		}
	}
	removed := func(name string) bool { return deleted[fold(name)] }
	blockers := slices.DeleteFunc(append(staged, unstaged...), func(name string) bool {
		return !changed.Covers(name) && !needed[name]
	})
	// Git protects untracked files, but would write over ignored ones.
	for dir := range needed {
		if info, err := disk.Lstat(c.git.Root, dir); err == nil && !info.IsDir() && !removed(dir) {
			blockers = append(blockers, dir)
		}
	}
	for _, ch := range changes {
		if ch.To.IsBlob() && !ch.From.IsBlob() {
			blockers = append(blockers, c.filesInTheWay(ch.Path, removed)...)
		}
	}
	if len(blockers) > 0 {
		slices.Sort(blockers)
		return &NotLanded{Reason: Edits, Files: slices.Compact(blockers)}
	}
	return nil
}

// filesInTheWay returns the files at or below a path, other than those about to be removed.
func (c *Checkout) filesInTheWay(name string, removed func(string) bool) []string {
	if _, err := disk.Lstat(c.git.Root, name); err != nil {
		return nil
	}
	var files []string
	_ = filepath.WalkDir(filepath.Join(c.git.Root, name), func(path string, entry fs.DirEntry, err error) error {
		file, _ := filepath.Rel(c.git.Root, path) // both are absolute
		if err != nil || !entry.IsDir() && !removed(file) {
			files = append(files, file)
		}
		return nil
	})
	return files
}
