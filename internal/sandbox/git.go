package sandbox

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"swarm/internal/gitdir"
	"swarm/internal/policy"
)

// Git locates a tree's repository. It must come from the host's own git, never
// from the tree's .git file, which a command may have written.
type Git struct {
	Dir    string // what git rev-parse --git-dir prints, absolute
	Common string // what --git-common-dir prints; empty means Dir
}

// addGit makes git work in the tree without letting it change the repository.
//
// The user's own tree shows its real git folder, read-only. A worktree gets a
// private one that borrows the repository's objects and refs, so that git mv,
// checkout or stash work there and reach nothing but the worktree's files.
func (v *view) addGit() error {
	git := v.command.Git
	if git.Dir == "" {
		return nil
	}
	git.Common = cmp.Or(git.Common, git.Dir)
	stores := objectStores(filepath.Join(git.Common, "objects"), nil)
	if v.pushing() {
		if err := v.addPush(git); err != nil {
			return err
		}
	}
	if err := v.hideFromGit(git); err != nil {
		return err
	}
	if v.command.UserTree && v.level == Namespaces {
		for _, store := range stores[1:] {
			v.add(store, store, false)
		}
		if policy.Within(git.Common, v.command.Dir) {
			return nil // found and covered with the rest of the tree
		}
		v.add(git.Common, git.Common, false)
		return v.coverGitDir(git.Common)
	}

	private := filepath.Join(v.scratch, "git")
	inside := v.add(private, insideGit, !v.command.UserTree)
	for i, store := range stores {
		// A store that borrows names its lenders by their host paths.
		if policy.Within(store, v.root) || len(stores) == 1 {
			stores[i] = v.add(store, insideObjects, false)
		} else {
			v.add(store, store, false)
		}
	}
	refs := map[string]string{}
	for _, kind := range []string{"heads", "tags", "remotes"} {
		refs[kind] = v.add(filepath.Join(git.Common, "refs", kind), "/swarm/refs/"+kind, false)
	}
	if err := os.Mkdir(private, 0o700); err == nil {
		if err := v.fillGitDir(private, git, stores[0], refs); err != nil {
			return err
		}
	} else if !errors.Is(err, fs.ErrExist) {
		return err
	}
	return v.pointAt(inside)
}

// fillGitDir writes a new private git folder. objects and refs, by kind, are where the command sees the repository's.
func (v *view) fillGitDir(private string, git Git, objects string, refs map[string]string) error {
	if err := gitdir.Create(private, git.Common, objects, v.host.privateConfig(git)); err != nil {
		return err
	}
	for kind, seenAt := range refs {
		if info, err := os.Stat(filepath.Join(git.Common, "refs", kind)); err == nil && info.IsDir() {
			if err := os.Symlink(seenAt, filepath.Join(private, "refs", kind)); err != nil {
				return err
			}
		}
	}
	return errors.Join(
		gitdir.Copy(git.Dir, private, "HEAD", "index", "sharedindex.*", "info/sparse-checkout", "reftable/*"),
		gitdir.Copy(git.Common, private, "packed-refs", "info/exclude", "info/attributes"),
	)
}

// pointAt makes the tree's git use the private folder.
func (v *view) pointAt(private string) error {
	link := "gitdir: " + private + "\n"
	switch {
	case v.command.UserTree:
		v.gitEnv = append(v.gitEnv, "GIT_DIR="+private, "GIT_WORK_TREE="+v.root)
		return nil
	case v.level == Namespaces:
		return v.cover(filepath.Join(v.root, ".git"), link)
	}
	// GIT_DIR would also capture the repositories that a test suite makes.
	path := filepath.Join(v.root, ".git")
	if err := os.Remove(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = file.WriteString(link)
	return errors.Join(err, file.Close())
}

// objectStores appends an object folder and those that it borrows from.
func objectStores(dir string, stores []string) []string {
	if slices.Contains(stores, dir) {
		return stores
	}
	stores = append(stores, dir)
	alternates, _ := os.ReadFile(filepath.Join(dir, "info", "alternates")) // most have none
	for line := range strings.Lines(string(alternates)) {
		lender := strings.TrimSpace(line)
		if unquoted, err := strconv.Unquote(lender); err == nil {
			lender = unquoted
		}
		if lender == "" || lender[0] == '#' {
			continue
		}
		if !filepath.IsAbs(lender) {
			lender = filepath.Join(dir, lender)
		}
		stores = objectStores(lender, stores)
	}
	return stores
}
