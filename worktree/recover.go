package worktree

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// Recovery is what became of a landing or an undo that was cut short.
type Recovery struct {
	Finished bool     // else it was rolled back
	Commit   string   // where the branch was going; "" for uncommitted edits
	Kept     []string // files that were edited since, and so left as they are
}

// Recover finishes or rolls back a change to the user's checkout that a killed
// process left half done, and frees the git locks that it held. It returns nil
// if there was none, which costs two system calls.
func (r *Repo) Recover(ctx context.Context) (recovery *Recovery, err error) {
	if !exists(r.ownFile(stampFile)) && !exists(r.ownFile(intentFile)) {
		return nil, nil
	}
	err = r.exclusively(ctx, func() error {
		recovery, err = r.recoverLocked(context.WithoutCancel(ctx))
		return err
	})
	return recovery, err
}

func (r *Repo) recoverLocked(ctx context.Context) (*Recovery, error) {
	move, err := readJSON[intent](r.ownFile(intentFile))
	if err != nil {
		return nil, err
	}
	var recovery *Recovery
	if move != nil {
		if recovery, err = r.settle(ctx, *move); err != nil {
			return nil, fmt.Errorf("a landing was cut short, and the next swarm command will try again to put it right: %w", err)
		}
	}
	leftovers := []string{r.ownFile(intentFile)}
	if r.holdsIndexLock() {
		leftovers = append(leftovers, r.indexLock())
	}
	for _, name := range []string{newIndexFile, newIndexFile + ".lock", scratchFile, scratchFile + ".lock", stampFile} {
		leftovers = append(leftovers, r.ownFile(name))
	}
	for _, path := range leftovers {
		if err := os.RemoveAll(path); err != nil {
			return nil, err
		}
	}
	return recovery, nil
}

// settle goes forward if the branch has moved, and back if it has not.
func (r *Repo) settle(ctx context.Context, move intent) (*Recovery, error) {
	recovery := &Recovery{Commit: move.To}
	if move.Ref != "" {
		if err := r.freeRefLocks(move); err != nil {
			return nil, err
		}
		head, err := r.Resolve(ctx, "HEAD")
		switch {
		case err != nil:
			return nil, err
		case head == move.To:
			recovery.Finished = true
			return recovery, r.finishIndex(ctx, move)
		case head != move.From:
			// The user has taken our lock away and gone on: the files are theirs now.
			if head != "" && move.To != "" {
				recovery.Finished, err = r.IsAncestor(ctx, move.To, head)
			}
			return recovery, err
		}
	}
	var err error
	recovery.Kept, err = r.rollBack(ctx, move)
	return recovery, err
}

// freeRefLocks removes the locks of an update-ref that was killed. They are
// ours if they name our commit, or are still empty while we hold the index.
func (r *Repo) freeRefLocks(move intent) error {
	for _, lock := range []string{filepath.Join(r.CommonDir, move.Ref+".lock"), filepath.Join(r.GitDir, "HEAD.lock")} {
		content, err := os.ReadFile(lock)
		if err != nil || move.Ref == "HEAD" && filepath.Dir(lock) != r.GitDir {
			continue
		}
		if text := strings.TrimSpace(string(content)); text == "" && r.holdsIndexLock() || text != "" && text == move.To {
			if err := os.Remove(lock); err != nil {
				return err
			}
		}
	}
	return nil
}

// finishIndex makes the user's index follow a branch that has moved.
func (r *Repo) finishIndex(ctx context.Context, move intent) error {
	if !exists(r.ownFile(newIndexFile)) {
		return nil // it is in place
	}
	if r.holdsIndexLock() {
		return os.Rename(r.ownFile(newIndexFile), filepath.Join(r.GitDir, "index"))
	}
	// The user took the lock away and may have staged more. Move only the
	// entries that are as they were.
	staged, err := r.git("diff-index", "--cached", "--name-only", "--no-renames", "-z", move.FromTree, "--").list(ctx)
	if err != nil {
		return err
	}
	changes, err := r.objects.diffTrees(ctx, move.FromTree, move.ToTree)
	if err != nil {
		return err
	}
	theirs := setOf(staged)
	return r.stageEntries(ctx, r.git(), slices.DeleteFunc(changes, func(c change) bool { return theirs[c.path] }), after)
}

// rollBack puts back each file that the intent wrote, began to write or
// removed. It returns those that hold something else, which is the user's.
func (r *Repo) rollBack(ctx context.Context, move intent) (kept []string, err error) {
	changes, err := r.objects.diffTrees(ctx, move.FromTree, move.ToTree)
	if err != nil {
		return nil, err
	}
	var present []change
	for _, c := range changes {
		if info, err := lstatInside(r.Root, c.path); err == nil && storable(info.Mode()) {
			present = append(present, c)
		}
	}
	scratch := r.ownFile(scratchFile)
	if err := errors.Join(os.RemoveAll(scratch), os.RemoveAll(scratch+".lock")); err != nil {
		return nil, err
	}
	git := r.git().index(scratch)
	onDisk, err := r.hashFiles(ctx, git, present)
	if err != nil {
		return nil, err
	}
	for _, c := range present {
		switch now := onDisk[c.path]; {
		case now == c.from:
		case now.id == c.to.id || r.halfWritten(ctx, move.ToTree, c):
			if err := os.Remove(filepath.Join(r.Root, c.path)); err != nil {
				return nil, err
			}
		default:
			kept = append(kept, c.path)
		}
	}
	for _, c := range changes {
		if c.from.absent() {
			pruneFolders(r.Root, c.path)
		}
	}
	missing, err := r.missingFiles(ctx, changes)
	if err != nil || len(missing) == 0 {
		return kept, err
	}
	if err := r.stageEntries(ctx, git, missing, before); err != nil {
		return nil, err
	}
	return kept, git.with("checkout-index", "-z", "--stdin").feed(pathsOf(missing), "\x00").do(ctx)
}

// missingFiles returns the changes whose former file belongs in the checkout,
// is not there, and has nothing in its way.
func (r *Repo) missingFiles(ctx context.Context, changes []change) ([]change, error) {
	tagged, err := r.git("ls-files", "-t", "-z").list(ctx)
	sparse := setOf(tagged) // "S name" is outside a sparse checkout
	return slices.DeleteFunc(slices.Clone(changes), func(c change) bool {
		return !c.from.isBlob() || sparse["S "+c.path] || blocked(r.Root, c.path) || exists(filepath.Join(r.Root, c.path))
	}), err
}

// halfWritten reports whether a file holds the start of its new content, cut
// where a write can be cut: at nothing, or at the end of a disk block.
func (r *Repo) halfWritten(ctx context.Context, tree string, c change) bool {
	if !c.to.isBlob() {
		return false
	}
	content, err := os.ReadFile(filepath.Join(r.Root, c.path))
	if err != nil || len(content)%512 != 0 {
		return false
	} else if len(content) == 0 {
		return true
	}
	whole, err := r.git("cat-file", "--filters", tree+":"+c.path).run(ctx)
	return err == nil && bytes.HasPrefix(whole, content)
}
