package pool

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"time"

	"swarm/internal/disk"
	"swarm/internal/filetree"
	"swarm/internal/gitdir"
	"swarm/worktree/internal/gitcmd"
	"swarm/worktree/internal/object"
)

// What the manifest back end keeps in a slot's folder.
const (
	manifestFile = "manifest.v1" // there only while it describes the files
	indexFile    = "index"       // the host's index of the manifest's tree
	scratchFile  = "scratch"     // an index for a moment's use
	treeFolder   = "tree"        // the worktree
	gitFolder    = "git"         // a git dir for the commands that run there

	sandboxedFolder = "sandboxed" // inside gitFolder
)

// manifestBackend is the [Backend] that keeps a full checkout and a [manifest] in each slot.
type manifestBackend struct {
	git      *gitcmd.Repo
	objects  *object.Store
	options  Options
	includes *includeList
}

func (b *manifestBackend) Open(dir string) Tree {
	return &manifestTree{manifestBackend: b, dir: dir, manifest: loadManifest(dir)}
}

func (*manifestBackend) Reusable(dir string) bool {
	return disk.Exists(filepath.Join(dir, manifestFile))
}

func (*manifestBackend) Invalidate(dir string) error {
	return os.RemoveAll(filepath.Join(dir, manifestFile))
}

// manifestTree is the [Tree] of a manifestBackend.
type manifestTree struct {
	*manifestBackend
	dir         string
	manifest    *manifest // nil if the files cannot be reused
	found       *findings // the last scan, while nothing can have changed since
	trackedOnly bool      // see Lease
}

func (t *manifestTree) file(name string) string { return filepath.Join(t.dir, name) }
func (t *manifestTree) root() string            { return t.file(treeFolder) }

// path returns where a path of the worktree is on disk.
func (t *manifestTree) path(rel string) string { return filepath.Join(t.dir, treeFolder, rel) }

func (t *manifestTree) Dirs() Dirs {
	return Dirs{Path: t.root(), GitDir: t.file(gitFolder), CommonDir: t.git.CommonDir, SandboxedGitDir: t.file(gitFolder + "/" + sandboxedFolder)}
}

func (t *manifestTree) Cost() time.Duration {
	if t.manifest == nil {
		return 0
	}
	return t.manifest.Cost
}

func (t *manifestTree) Begin(ctx context.Context, lease Lease) error {
	t.found, t.trackedOnly = nil, lease.TrackedOnly
	if err := errors.Join(t.writeGitDir(lease.Base), t.manifest.waitForClock(t.dir)); err != nil || lease.Checkpoint == "" {
		return err
	}
	return t.writeCheckpoint(ctx, lease.Checkpoint)
}

// command returns a git command for the worktree, with the host's index.
func (t *manifestTree) command(args ...string) gitcmd.Command {
	return t.git.In(t.root()).Index(t.file(indexFile)).With(args...)
}

// scratchGit returns a git command for the worktree, with an empty index.
func (t *manifestTree) scratchGit() (gitcmd.Command, error) {
	return t.git.In(t.root()).Index(t.file(scratchFile)), gitcmd.RemoveIndex(t.file(scratchFile))
}

// gitLink is the content of the worktree's .git file.
func (t *manifestTree) gitLink() []byte { return []byte("gitdir: " + t.file(gitFolder) + "\n") }

// writeGitDir makes the private git folder that commands find from the worktree,
// at the base. Only its index counts (staged.go), and the host's git never runs in it.
func (t *manifestTree) writeGitDir(base string) error {
	var config gitdir.Config
	for _, name := range gitdir.ContentSettings() {
		if value, set := t.git.Config[name]; set {
			section, key, _ := strings.Cut(name, ".")
			config = append(config, gitdir.Setting{Section: section, Key: key, Value: value})
		}
	}
	dir, common := t.file(gitFolder), t.git.CommonDir
	if err := filetree.RemoveAll(dir); err != nil {
		return err
	}
	err := errors.Join(gitdir.Create(dir, common, filepath.Join(common, "objects"), config), os.WriteFile(dir+"/HEAD", []byte(base+"\n"), 0o600))
	// Git replaces an index and never writes into it, so a link is as good as a copy.
	if os.Link(t.file(indexFile), dir+"/index") != nil {
		err = errors.Join(err, filetree.CopyFile(t.file(indexFile), dir+"/index"))
	}
	return err
}
