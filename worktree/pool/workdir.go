package pool

import (
	"context"
	"io/fs"
	"os"
	"path"
	"path/filepath"

	"swarm/internal/overlay"
	"swarm/internal/pathset"
	"swarm/worktree/internal/gitcmd"
	"swarm/worktree/internal/object"
)

// What a workdir has in its folder.
const (
	indexFile   = "index"   // the host's index of the tree that the files began as
	scratchFile = "scratch" // an index for a moment's use
	treeFolder  = "tree"    // the files
	gitFolder   = "git"     // a git dir for the commands that run there

	sandboxedFolder = "sandboxed" // inside gitFolder
)

// A workdir is files that the host's git works on: a whole checkout, or the top layer of an
// overlay. The layer holds every changed file, so git never has to run in a mount.
type workdir struct {
	git     *gitcmd.Repo
	objects *object.Store
	dir     string
	known   knownFiles // nil outside a lease

	layers overlay.Stack           // nil for a checkout
	lift   func(name string) error // brings a file into the top one
}

func (t *workdir) file(name string) string { return filepath.Join(t.dir, name) }
func (t *workdir) root() string            { return t.file(treeFolder) }

// path returns where a path of the worktree is on disk. In an overlay, that holds for what is new, changed or lifted.
func (t *workdir) path(rel string) string { return filepath.Join(t.dir, treeFolder, rel) }

// lstat describes what a thread sees at a path.
func (t *workdir) lstat(rel string) (fs.FileInfo, error) {
	if t.layers == nil {
		return os.Lstat(t.path(rel))
	}
	_, info, err := t.layers.Find(rel)
	return info, err
}

// show makes sure that git finds those of the files that a thread sees.
func (t *workdir) show(names ...string) error {
	if t.layers == nil {
		return nil
	}
	for _, name := range names {
		if err := t.lift(name); err != nil {
			return err
		}
	}
	return nil
}

// showRules is show for each .gitignore or .gitattributes, as given, that applies to any of the paths.
func (t *workdir) showRules(file string, paths []string) error {
	rules := pathset.Set{file: true}
	for _, name := range paths {
		for _, dir := range pathset.Parents(name) {
			rules[path.Join(dir, file)] = true
		}
	}
	for name := range rules {
		if err := t.show(name); err != nil {
			return err
		}
	}
	return nil
}

// command returns a git command for the worktree, with the host's index.
func (t *workdir) command(args ...string) gitcmd.Command {
	return t.git.In(t.root()).Index(t.file(indexFile)).With(args...)
}

// scratchGit returns a git command for the worktree, with an empty index.
func (t *workdir) scratchGit() (gitcmd.Command, error) {
	return t.git.In(t.root()).Index(t.file(scratchFile)), gitcmd.RemoveIndex(t.file(scratchFile))
}

// writeCheckpoint writes another commit's version of the files over those of a tree, so that
// they count as the thread's own changes. index is the thread's. clear is a manifestTree's, or hide.
func (t *workdir) writeCheckpoint(ctx context.Context, tree, commit, index string, clear clearer) error {
	wanted, err := t.objects.Tree(ctx, commit)
	if err != nil {
		return err
	}
	changes, err := t.objects.Diff(ctx, tree, wanted)
	if err != nil {
		return err
	}
	git, err := t.scratchGit()
	if err != nil {
		return err
	}
	files, err := clear(ctx, wanted, object.Paths(changes))
	if err != nil {
		return err
	}
	if err := git.With("read-tree", wanted).Do(ctx); err != nil {
		return err
	}
	if err := checkOutFiles(ctx, git, files); err != nil {
		return err
	}
	return t.stageIgnored(ctx, index, changes)
}

// A clearer removes paths, and the folders that this empties and the tree does
// not have. It returns those of the paths that the tree has, to be written again.
type clearer func(ctx context.Context, tree string, paths []string) (files []string, err error)
