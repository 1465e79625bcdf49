// Package worktree is a git repository as swarm uses it. [Open] returns a [Repo],
// whose fields each do one job: [Objects] reads files and makes commits, [Refs]
// moves branches, [Merger] merges, [Diffs] compares, [Search] greps,
// [Bundles] carries commits between machines, and [Remotes] fetches and pushes.
//
// None of them changes a working tree or an index. Package pool lends working
// trees to threads, and package checkout changes the user's own. The three
// know nothing of plans, models or runs, and nothing else in swarm starts git.
//
// Commits and trees are hex strings. Git's settings are read once, by Open.
package worktree

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"

	"swarm/internal/disk"
	"swarm/worktree/internal/gitcmd"
	"swarm/worktree/internal/object"
)

var (
	// ErrNoGit means that the git program is not on PATH.
	ErrNoGit = gitcmd.ErrNoGit
	// ErrNoRepository means that a folder is not inside a git checkout.
	ErrNoRepository = errors.New("not a git repository")
)

// Repo is a git repository. It and its parts are safe from many goroutines.
type Repo struct {
	Root      string // the top of the user's checkout; "" in a bare repository
	GitDir    string
	CommonDir string // differs from GitDir in a linked worktree
	Key       string // see [KeyOf]
	Format    string // "sha1" or "sha256"

	Objects *Objects
	Refs    *Refs
	Merger  *Merger
	Diffs   *Diffs
	Search  *Search
	Bundles *Bundles
	Remotes *Remotes
}

// KeyOf names a repository in a file name, given its [Repo.CommonDir], which need
// not exist any more. Linked worktrees share a key, and moving a repository changes it.
func KeyOf(commonDir string) string {
	sum := sha256.Sum256([]byte(commonDir))
	return hex.EncodeToString(sum[:8])
}

// Open finds the checkout that holds dir. Its error may be [ErrNoGit] or [ErrNoRepository].
func Open(ctx context.Context, dir string) (*Repo, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	if info, err := os.Stat(dir); err != nil || !info.IsDir() {
		return nil, fmt.Errorf("%w: there is no folder %s", ErrNoRepository, dir)
	}
	var checked sync.WaitGroup
	var versionErr error
	checked.Go(func() { _, versionErr = Version(ctx) })
	out, err := gitcmd.Command{Dir: dir}.With("rev-parse", "--path-format=absolute",
		"--show-object-format", "--show-toplevel", "--git-dir", "--git-common-dir").Text(ctx)
	checked.Wait()
	var failure *gitcmd.Error
	switch {
	case versionErr != nil:
		return nil, versionErr
	case errors.As(err, &failure) && strings.Contains(failure.Stderr, "not a git repository"):
		return nil, fmt.Errorf("%w: %s. Start inside a checkout, or make one with: git init", ErrNoRepository, dir)
	case errors.As(err, &failure) && strings.Contains(failure.Stderr, "must be run in a work tree"):
		return nil, fmt.Errorf("%w with a checkout: %s is bare, or inside .git. Start inside a checkout", ErrNoRepository, dir)
	case err != nil:
		return nil, err
	}
	lines := strings.Split(out, "\n")
	if len(lines) != 4 {
		return nil, fmt.Errorf("cannot work in %q: its path holds a line break", dir)
	}
	return newRepo(ctx, &gitcmd.Repo{Format: lines[0], Root: lines[1], GitDir: lines[2], CommonDir: lines[3]})
}

func newRepo(ctx context.Context, git *gitcmd.Repo) (*Repo, error) {
	if err := git.ReadConfig(ctx); err != nil {
		return nil, err
	}
	git.Format = cmp.Or(git.Format, git.Config["extensions.objectformat"], "sha1")
	objects := object.NewStore(git)
	refs := &Refs{git, objects}
	return &Repo{
		Root: git.Root, GitDir: git.GitDir, CommonDir: git.CommonDir, Key: KeyOf(git.CommonDir), Format: git.Format,
		Objects: (*Objects)(objects),
		Refs:    refs,
		Merger:  &Merger{git, objects},
		Diffs:   &Diffs{git: git, objects: objects},
		Search:  &Search{objects: objects},
		Bundles: &Bundles{git, (*Objects)(objects), refs},
		Remotes: &Remotes{git: git, objects: (*Objects)(objects)},
	}, nil
}

// Init makes a repository on branch main in dir, and commits the files there.
func Init(ctx context.Context, dir, message string) (*Repo, error) {
	if _, err := Version(ctx); err != nil {
		return nil, err
	}
	git := gitcmd.Command{Dir: dir}
	for _, args := range [][]string{
		{"init", "--quiet", "--template=", "--initial-branch=main"},
		{"config", "commit.gpgsign", "false"},
		{"add", "--all", "--force"},
	} {
		if err := git.With(args...).Do(ctx); err != nil {
			return nil, err
		}
	}
	tree, err := git.With("write-tree").Text(ctx)
	if err != nil {
		return nil, err
	}
	r, err := Open(ctx, dir)
	if err != nil {
		return nil, err
	}
	commit, err := r.Objects.Commit(ctx, tree, nil, message)
	if err != nil {
		return nil, err
	}
	return r, r.Refs.SetBranch(ctx, "main", commit)
}

// InitBare opens the bare repository in dir, making it if need be, for a worker
// to receive bundles in. format is the source's [Repo.Format].
func InitBare(ctx context.Context, dir, format string) (*Repo, error) {
	if format != "sha1" && format != "sha256" {
		return nil, fmt.Errorf("unknown object format %q", format)
	}
	if _, err := Version(ctx); err != nil {
		return nil, err
	}
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	if !disk.Exists(dir) {
		// Made aside and renamed, so that no process sees half of one.
		if err := os.MkdirAll(filepath.Dir(dir), 0o700); err != nil {
			return nil, err
		}
		draft, err := os.MkdirTemp(filepath.Dir(dir), ".new-")
		if err != nil {
			return nil, err
		}
		err = gitcmd.Command{Dir: draft}.With("init", "--quiet", "--bare", "--template=", "--object-format="+format).Do(ctx)
		if err == nil {
			err = os.Rename(draft, dir)
		}
		if err := errors.Join(err, os.RemoveAll(draft)); err != nil && !disk.Exists(dir) {
			return nil, err
		}
	}
	return newRepo(ctx, &gitcmd.Repo{Format: format, GitDir: dir, CommonDir: dir})
}

// versions holds that of each git which has been found good, by its path.
var versions sync.Map

// Version returns git's version, and an error if it is missing or too old.
func Version(ctx context.Context) (string, error) {
	program, _ := exec.LookPath("git") // running it says so if there is none
	if version, known := versions.Load(program); known {
		return version.(string), nil
	}
	out, err := gitcmd.Command{}.With("version").Text(ctx)
	if err != nil {
		return "", err
	}
	version := strings.TrimPrefix(out, "git version ")
	var major, minor int
	if _, err := fmt.Sscanf(version, "%d.%d", &major, &minor); err != nil {
		return "", fmt.Errorf("cannot tell git's version from %q: install git 2.38 or later", out)
	}
	if major < 2 || major == 2 && minor < 38 { // it lacks `merge-tree --write-tree`
		return version, fmt.Errorf("git %s is too old: install git 2.38 or later", version)
	}
	versions.Store(program, version)
	return version, nil
}

// Close syncs what has been written, and releases open pack files. The Repo stays usable.
func (r *Repo) Close() error { return errors.Join(r.Objects.store().Sync(), r.Objects.store().Close()) }
