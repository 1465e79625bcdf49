package sandbox

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"

	"swarm/internal/gitdir"
	"swarm/internal/policy"
)

// Git locates a tree's repository. It must come from the host's own git, never
// from the tree's .git file, which a command may have written.
type Git struct {
	Dir    string // what git rev-parse --git-dir prints, absolute
	Common string // what --git-common-dir prints; empty means Dir
	// Private is where to make the command's own git folder, for a caller that wants its index. By default it is in Scratch.
	Private string
}

// namesRefs finds the scripts that may look at a branch which was made a moment ago.
var namesRefs = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\bgit\b|swarm/|[0-9a-f]{7}`) })

// addGit makes git work in the tree without letting it change the repository,
// or see more of it than its [history].
//
// The user's own tree shows its real git folder, read-only. A worktree gets a
// private one, so that git mv, checkout or stash work there and reach nothing
// but the worktree's files.
func (v *view) addGit(ctx context.Context) error {
	c, git := v.command, v.command.Git
	if git.Dir == "" {
		return nil
	}
	git.Common = cmp.Or(git.Common, git.Dir)
	if v.pushing() {
		if err := v.addPush(git); err != nil {
			return err
		}
	}
	if err := v.hideFromGit(git); err != nil {
		return err
	}
	private := cmp.Or(git.Private, filepath.Join(v.scratch, "git"))
	// A thousand threads that each run sed need not each pay for reading the refs.
	fresh := !gitdir.Claimed(private) && (c.Scratch != "" && !c.Alone || c.Script == "" || git.isUsers() || namesRefs().MatchString(c.Script))
	seen, err := v.box.history(git.Common).update(ctx, git, fresh, v.hiddenNames())
	if err != nil {
		return fmt.Errorf("copying the repository's history for commands: %w", err)
	}
	if c.UserTree {
		if err := v.coverHistory(git, seen); err != nil || v.level == Namespaces {
			return err
		}
	}

	inside, objects := v.add(private, insideGit, !c.UserTree), v.add(seen.objects, insideObjects, false)
	first, err := gitdir.Claim(private)
	if first && err == nil {
		err = v.fillGitDir(private, git, objects, seen)
	}
	if err != nil {
		return err
	}
	return v.pointAt(inside)
}

// coverHistory shows a snapshot in place of the objects and refs in the user's own git folder.
func (v *view) coverHistory(git Git, seen snapshot) error {
	if !policy.Within(git.Common, v.command.Dir) {
		if v.level != Namespaces {
			return nil
		}
		v.add(git.Common, git.Common, false)
		if err := v.coverGitDir(git.Common); err != nil {
			return err
		}
	}
	v.covers = append(v.covers, entry{source: seen.objects, target: filepath.Join(git.Common, "objects")})
	if exists(filepath.Join(git.Common, "reftable")) {
		return nil
	}
	refs := filepath.Join(v.scratch, "covers", fmt.Sprintf("refs-%x", sha256.Sum256([]byte(seen.refs))))
	v.covers = append(v.covers, entry{source: refs, target: filepath.Join(git.Common, "refs")})
	packed, _ := os.ReadFile(filepath.Join(git.Common, "packed-refs")) // there may be none
	if len(packed) > 0 {
		return errors.Join(os.MkdirAll(refs, 0o700), v.cover(filepath.Join(git.Common, "packed-refs"), seen.refs))
	}
	if exists(refs) {
		return nil
	}
	// With no packed-refs to cover, each ref is a file.
	files := map[string]string{}
	for line := range strings.Lines(seen.refs) {
		tip, name, _ := strings.Cut(strings.TrimSpace(line), " refs/")
		files[name] = tip + "\n"
	}
	return seed(refs, files)
}

// fillGitDir writes a new private git folder. objects is where the command sees the snapshot's.
func (v *view) fillGitDir(private string, git Git, objects string, seen snapshot) error {
	if err := gitdir.Create(private, git.Common, objects, v.host.privateConfig(git)); err != nil {
		return err
	}
	return errors.Join(
		os.WriteFile(filepath.Join(private, "HEAD"), []byte(cmp.Or(seen.head, "ref: refs/heads/unborn")+"\n"), 0o600),
		os.WriteFile(filepath.Join(private, "packed-refs"), []byte(seen.refs), 0o600),
		gitdir.Copy(git.Dir, private, "index", "sharedindex.*", "info/sparse-checkout"),
		gitdir.Copy(git.Common, private, "info/exclude", "info/attributes"),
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
