package checkout

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"swarm/internal/disk"
	"swarm/internal/pathset"
	"swarm/worktree/internal/gitcmd"
	"swarm/worktree/internal/object"
)

// Recovery is what became of a landing or an undo that was cut short.
type Recovery struct {
	Finished bool     // else it was rolled back
	Kept     []string // files that were edited since, and so left as they are
}

// Recover finishes or rolls back a change to the user's checkout that a killed
// process left half done, and frees the git locks that it held. It returns nil
// if there was none, which costs two system calls.
func (c *Checkout) Recover(ctx context.Context) (recovery *Recovery, err error) {
	if !disk.Exists(c.git.OwnFile(lockSourceFile)) && !disk.Exists(c.git.OwnFile(intentFile)) {
		return nil, nil
	}
	err = c.git.Exclusively(ctx, func() error {
		recovery, err = c.recoverLocked(context.WithoutCancel(ctx))
		return err
	})
	return recovery, err
}

func (c *Checkout) recoverLocked(ctx context.Context) (*Recovery, error) {
	move, err := disk.ReadJSON[intent](c.git.OwnFile(intentFile))
	if err != nil {
		return nil, err
	}
	var recovery *Recovery
	if move != nil {
		if recovery, err = c.finishOrRollBack(ctx, *move); err != nil {
			return nil, fmt.Errorf("a landing was cut short, and the next swarm command will try again to put it right: %w", err)
		}
	}
	leftovers := []string{c.git.OwnFile(intentFile)}
	if c.holdsIndexLock() {
		leftovers = append(leftovers, c.indexLock())
	}
	for _, name := range []string{newIndexFile, newIndexFile + ".lock", scratchFile, scratchFile + ".lock", lockSourceFile} {
		leftovers = append(leftovers, c.git.OwnFile(name))
	}
	for _, path := range leftovers {
		if err := os.RemoveAll(path); err != nil {
			return nil, err
		}
	}
	return recovery, nil
}

// finishOrRollBack goes forward if the branch has moved, and back if it has not.
func (c *Checkout) finishOrRollBack(ctx context.Context, move intent) (*Recovery, error) {
	recovery := &Recovery{}
	if move.Ref != "" {
		if err := c.freeRefLocks(move); err != nil {
			return nil, err
		}
		head, err := c.refs.Resolve(ctx, "HEAD")
		switch {
		case err != nil:
			return nil, err
		case head == move.To:
			recovery.Finished = true
			return recovery, c.finishIndex(ctx, move)
		case head != move.From:
			// The user has taken our lock away and gone on: the files are theirs now.
			if head != "" && move.To != "" {
				recovery.Finished, err = c.refs.IsAncestor(ctx, move.To, head)
			}
			return recovery, err
		}
	}
	var err error
	recovery.Kept, err = c.rollBack(ctx, move)
	return recovery, err
}

// freeRefLocks removes the locks of an update-ref that was killed. They are
// ours if they name our commit, or are still empty while we hold the index.
func (c *Checkout) freeRefLocks(move intent) error {
	for _, lock := range []string{filepath.Join(c.git.CommonDir, move.Ref+".lock"), filepath.Join(c.git.GitDir, "HEAD.lock")} {
		content, err := os.ReadFile(lock)
		if err != nil || move.Ref == "HEAD" && filepath.Dir(lock) != c.git.GitDir {
			continue
		}
		if text := strings.TrimSpace(string(content)); text == "" && c.holdsIndexLock() || text != "" && text == move.To {
			if err := os.Remove(lock); err != nil {
				return err
			}
		}
	}
	return nil
}

// finishIndex makes the user's index follow a branch that has moved.
func (c *Checkout) finishIndex(ctx context.Context, move intent) error {
	if !disk.Exists(c.git.OwnFile(newIndexFile)) {
		return nil // it is in place
	}
	if c.holdsIndexLock() {
		return os.Rename(c.git.OwnFile(newIndexFile), filepath.Join(c.git.GitDir, "index"))
	}
	// The user took the lock away and may have staged more. Move only the
	// entries that are as they were.
	staged, err := c.git.Command("diff-index", "--cached", "--name-only", "--no-renames", "-z", move.FromTree, "--").List(ctx)
	if err != nil {
		return err
	}
	changes, err := c.objects.Diff(ctx, move.FromTree, move.ToTree)
	if err != nil {
		return err
	}
	theirs := pathset.Of(staged)
	return c.objects.Stage(ctx, c.git.Command(), slices.DeleteFunc(changes, func(ch object.Change) bool { return theirs[ch.Path] }))
}

// rollBack puts back each file that the intent wrote, began to write or
// removed. It returns those that hold something else, which is the user's.
func (c *Checkout) rollBack(ctx context.Context, move intent) (kept []string, err error) {
	changes, err := c.objects.Diff(ctx, move.FromTree, move.ToTree)
	if err != nil {
		return nil, err
	}
	var present []object.Change
	for _, ch := range changes {
		if info, err := disk.Lstat(c.git.Root, ch.Path); err == nil && disk.Storable(info.Mode()) {
			present = append(present, ch)
		}
	}
	scratch := c.git.OwnFile(scratchFile)
	if err := gitcmd.RemoveIndex(scratch); err != nil {
		return nil, err
	}
	git := c.git.Command().Index(scratch)
	onDisk, err := c.objects.HashFiles(ctx, git, present)
	if err != nil {
		return nil, err
	}
	for _, ch := range present {
		switch now := onDisk[ch.Path]; {
		case now == ch.From:
		case now.ID == ch.To.ID || c.halfWritten(ctx, move.ToTree, ch):
			if err := os.Remove(filepath.Join(c.git.Root, ch.Path)); err != nil {
				return nil, err
			}
		default:
			kept = append(kept, ch.Path)
		}
	}
	for _, ch := range changes {
		if ch.From.Absent() {
			pruneFolders(c.git.Root, ch.Path)
		}
	}
	missing, err := c.missingFiles(ctx, changes)
	if err != nil || len(missing) == 0 {
		return kept, err
	}
	if err := c.objects.Stage(ctx, git, object.Reversed(missing)); err != nil {
		return nil, err
	}
	if err := git.With("checkout-index", "-z", "--stdin").Feed(object.Paths(missing), "\x00").Do(ctx); err != nil {
		return nil, err
	}
	return kept, disk.Sync(c.git.Root, object.Paths(missing)...) // before the intent is removed
}

// missingFiles returns the changes whose former file belongs in the checkout,
// is not there, and has nothing in its way.
func (c *Checkout) missingFiles(ctx context.Context, changes []object.Change) ([]object.Change, error) {
	tagged, err := c.git.Command("ls-files", "-t", "-z").List(ctx)
	sparse := pathset.Of(tagged) // "S name" is outside a sparse checkout
	return slices.DeleteFunc(slices.Clone(changes), func(ch object.Change) bool {
		return !ch.From.IsBlob() || sparse["S "+ch.Path] || disk.Blocked(c.git.Root, ch.Path) || disk.Exists(filepath.Join(c.git.Root, ch.Path))
	}), err
}

// halfWritten reports whether a file holds the start of its new content, cut
// where a write can be cut: at nothing, or at the end of a disk block.
func (c *Checkout) halfWritten(ctx context.Context, tree string, ch object.Change) bool {
	if !ch.To.IsBlob() {
		return false
	}
	content, err := os.ReadFile(filepath.Join(c.git.Root, ch.Path))
	if err != nil || len(content)%512 != 0 {
		return false
	} else if len(content) == 0 {
		return true
	}
	whole, err := c.git.Command("cat-file", "--filters", tree+":"+ch.Path).Run(ctx)
	return err == nil && bytes.HasPrefix(whole, content)
}

// pruneFolders removes the empty folders above a path.
func pruneFolders(root, name string) {
	for _, dir := range pathset.Parents(name) {
		if info, err := disk.Lstat(root, dir); err == nil && (!info.IsDir() || os.Remove(filepath.Join(root, dir)) != nil) {
			return
		}
	}
}
