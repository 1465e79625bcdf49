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

// manifestFile is in a slot's folder only while it describes the files.
const manifestFile = "manifest.v1"

// checkouts makes full checkouts, each with a [manifest].
type checkouts struct {
	git      *gitcmd.Repo
	objects  *object.Store
	options  Options
	includes *includeList
	planned  lastPlan
}

func (c *checkouts) workdir(dir string) workdir {
	return workdir{git: c.git, objects: c.objects, dir: dir}
}

// open returns the checkout in a slot's folder. That is empty, or as another process left it, perhaps on being killed.
func (c *checkouts) open(dir string) *manifestTree {
	return &manifestTree{workdir: c.workdir(dir), checkouts: c, manifest: loadManifest(dir)}
}

// reusable reports, cheaply, whether a slot's folder holds a checkout that is worth keeping.
func reusable(dir string) bool { return disk.Exists(filepath.Join(dir, manifestFile)) }

func invalidate(dir string) error { return os.RemoveAll(filepath.Join(dir, manifestFile)) }

// manifestTree is the checkout in a slot: the files of one lease after another, or a base for overlays.
type manifestTree struct {
	workdir
	checkouts   *checkouts
	manifest    *manifest // nil if the files cannot be reused
	found       *findings // the last scan, while nothing can have changed since
	trackedOnly bool      // see Lease
}

func (t *manifestTree) Folder() string { return t.dir }

func (t *manifestTree) Dirs() Dirs {
	return Dirs{Path: t.root(), GitDir: t.file(gitFolder), CommonDir: t.git.CommonDir, SandboxedGitDir: t.file(gitFolder + "/" + sandboxedFolder)}
}

// Cost is how long making the tree from nothing took. The pool grows by it.
func (t *manifestTree) Cost() time.Duration {
	if t.manifest == nil {
		return 0
	}
	return t.manifest.Cost
}

func (t *manifestTree) Begin(ctx context.Context, lease Lease) error {
	t.found, t.known, t.trackedOnly = nil, knownFiles{}, lease.TrackedOnly
	if err := errors.Join(t.writeGitDir(lease.Base), t.manifest.waitForClock(t.dir)); err != nil || lease.Checkpoint == "" {
		return err
	}
	return t.writeCheckpoint(ctx, t.manifest.Tree, lease.Checkpoint, t.file(gitFolder+"/index"), t.clear)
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
	return errors.Join(gitdir.Create(dir, common, filepath.Join(common, "objects"), config),
		os.WriteFile(dir+"/HEAD", []byte(base+"\n"), 0o600), shareIndex(t.file(indexFile), dir+"/index"))
}
