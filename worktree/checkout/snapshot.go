package checkout

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"swarm/internal/disk"
	"swarm/internal/filetree"
	"swarm/internal/pathset"
	"swarm/worktree/internal/gitcmd"
	"swarm/worktree/internal/object"
)

// Unmodified returns the user's commit, and the regular files that are on disk
// as it has them. It writes nothing, and is safe after an agent has worked in
// the checkout. On an unborn branch there are none.
func (c *Checkout) Unmodified(ctx context.Context) (head string, paths []string, err error) {
	if head, err = c.refs.Resolve(ctx, "HEAD"); head == "" {
		return "", nil, err
	}
	// Every entry is listed as "H" unless git was told not to look at its file,
	// and once more as "C" if it changed.
	lines, err := c.git.Config.ForReading(c.git.InUntrustedCheckout()).With("ls-files", "-z", "-v", "--cached", "--modified", "--stage").List(ctx)
	if err != nil {
		return "", nil, err
	}
	tagged := pathset.Of(lines)
	files, err := c.objects.List(ctx, head)
	for _, file := range files {
		line := file.To.Mode + " " + file.To.ID + " 0\t" + file.Path
		if file.To.IsBlob() && file.To.Mode != object.ModeSymlink && tagged["H "+line] && !tagged["C "+line] {
			paths = append(paths, file.Path)
		}
	}
	return head, paths, err
}

// WorkingContent returns a file of a commit as git would write it to disk:
// with the checkout's line ends, and an LFS file's real content.
func (c *Checkout) WorkingContent(ctx context.Context, commit, name string) ([]byte, error) {
	return c.git.InUntrustedCheckout().With("cat-file", "--filters", commit+":"+name).Run(ctx)
}

// snapshot stores the checkout as a commit, and changes no file, index or branch.
func (c *Checkout) snapshot(ctx context.Context, parent string, wanted func(string) bool) (commit string, err error) {
	dir, err := os.MkdirTemp("", "swarm-snapshot-")
	if err != nil {
		return "", err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	index := filepath.Join(dir, "index")
	if err := c.copyIndex(index); err != nil {
		return "", err
	}
	tree, err := c.stageAll(ctx, c.git.Command().Index(index), wanted)
	if err != nil {
		return "", err
	}
	return c.objects.CommitUnsigned(ctx, tree, []string{parent}, "Uncommitted changes")
}

// copyIndex copies the user's index, if they have one yet.
func (c *Checkout) copyIndex(to string) error {
	if err := filetree.CopyFile(filepath.Join(c.git.GitDir, "index"), to); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// stageAll brings a copy of the index up to date with the checkout, and
// returns its tree. Of the untracked files it takes only those wanted. Unlike
// `git add -A` it never enters a nested repository.
func (c *Checkout) stageAll(ctx context.Context, git gitcmd.Command, wanted func(string) bool) (string, error) {
	lines, err := git.With("ls-files", "-z", "-t", "--modified", "--others", "--exclude-standard").List(ctx)
	if err != nil {
		return "", err
	}
	var gone, present []string
	for _, line := range slices.Compact(lines) {
		tag, name, _ := strings.Cut(line, " ")
		switch info, err := disk.Lstat(c.git.Root, name); {
		case strings.HasSuffix(name, "/"): // a nested repository
		case tag == "?" && !wanted(name):
		case err != nil || !disk.Storable(info.Mode()) && !disk.Exists(filepath.Join(c.git.Root, name, ".git")):
			gone = append(gone, name)
		default:
			present = append(present, name)
		}
	}
	if len(gone) > 0 {
		if err := git.With("update-index", "--force-remove", "-z", "--stdin").Feed(gone, "\x00").Do(ctx); err != nil {
			return "", err
		}
	}
	if len(present) > 0 {
		if err := git.With("update-index", "--add", "--remove", "--replace", "-z", "--stdin").Feed(present, "\x00").Do(ctx); err != nil {
			return "", err
		}
	}
	return git.With("write-tree").Text(ctx)
}
