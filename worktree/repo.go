package worktree

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
)

// Repo is a git repository. Its methods are safe from many goroutines.
type Repo struct {
	Root      string // the top of the user's checkout; "" in a bare repository
	GitDir    string
	CommonDir string // differs from GitDir in a linked worktree
	Key       string // names the repository in a file name; linked worktrees share it
	Format    string // "sha1" or "sha256"

	objects *objectStore
	config  lazy[config]
	people  lazy[people]
	listing listingCache

	bulkReads, signing sync.Mutex
}

// Open finds the checkout that holds dir. It fails with [ErrNoGit],
// [*OldGitError] or [ErrNoRepository].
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
	out, err := command{dir: dir}.with("rev-parse", "--path-format=absolute",
		"--show-object-format", "--show-toplevel", "--git-dir", "--git-common-dir").text(ctx)
	checked.Wait()
	var failure *GitError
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
	return newRepo(lines[0], lines[1], lines[2], lines[3]), nil
}

func newRepo(format, root, gitDir, commonDir string) *Repo {
	sum := sha256.Sum256([]byte(commonDir))
	r := &Repo{Root: root, GitDir: gitDir, CommonDir: commonDir, Format: format, Key: fmt.Sprintf("%x", sum[:8])}
	r.objects = newObjectStore(r)
	return r
}

// Init makes a repository on branch main in dir, and commits the files there.
func Init(ctx context.Context, dir, message string) (*Repo, error) {
	if _, err := Version(ctx); err != nil {
		return nil, err
	}
	git := command{dir: dir}
	if err := git.with("init", "--quiet", "--template=", "--initial-branch=main").do(ctx); err != nil {
		return nil, err
	}
	if err := git.with("config", "commit.gpgsign", "false").do(ctx); err != nil {
		return nil, err
	}
	if err := git.with("add", "--all", "--force").do(ctx); err != nil {
		return nil, err
	}
	tree, err := git.with("write-tree").text(ctx)
	if err != nil {
		return nil, err
	}
	r, err := Open(ctx, dir)
	if err != nil {
		return nil, err
	}
	commit, err := r.Commit(ctx, tree, nil, message)
	if err != nil {
		return nil, err
	}
	return r, r.SetBranch(ctx, "main", commit)
}

// Version returns git's version, and an error if it is missing or too old.
func Version(ctx context.Context) (string, error) {
	out, err := command{}.with("version").text(ctx)
	if err != nil {
		return "", err
	}
	version := strings.TrimPrefix(out, "git version ")
	var major, minor int
	if _, err := fmt.Sscanf(version, "%d.%d", &major, &minor); err != nil {
		return "", fmt.Errorf("cannot tell git's version from %q: install git 2.38 or later", out)
	}
	if major < 2 || major == 2 && minor < 38 {
		return version, &OldGitError{Version: version}
	}
	return version, nil
}

// Close releases open pack files. The Repo stays usable.
func (r *Repo) Close() error { return r.objects.close() }

// git returns a command for the repository and the user's checkout.
func (r *Repo) git(args ...string) command {
	if r.Root == "" {
		return command{dir: r.GitDir, global: []string{"--git-dir=" + r.GitDir}, args: args}
	}
	return command{dir: r.Root, global: []string{"--git-dir=" + r.GitDir, "--work-tree=" + r.Root}, args: args}
}

// ObjectDirs lists the folders that hold the repository's objects: its own,
// then those it borrows from.
func (r *Repo) ObjectDirs() []string {
	dirs := []string{filepath.Join(r.CommonDir, "objects")}
	for i := 0; i < len(dirs); i++ {
		alternates, _ := os.ReadFile(filepath.Join(dirs[i], "info", "alternates")) // usually absent
		for line := range strings.Lines(string(alternates)) {
			dir := strings.TrimSpace(line)
			if dir == "" || dir[0] == '#' {
				continue
			}
			if !filepath.IsAbs(dir) {
				dir = filepath.Join(dirs[i], dir)
			}
			if exists(dir) && !slices.Contains(dirs, dir) {
				dirs = append(dirs, dir)
			}
		}
	}
	return dirs
}

// lazy computes a value once. Unlike sync.OnceValues it tries again after a
// failure, so one cancelled caller does not spoil it for the rest.
type lazy[T any] struct {
	mu    sync.Mutex
	value *T
}

func (l *lazy[T]) get(compute func() (T, error)) (T, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.value == nil {
		value, err := compute()
		if err != nil {
			return value, err
		}
		l.value = &value
	}
	return *l.value, nil
}
