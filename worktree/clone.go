package worktree

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"swarm/internal/disk"
	"swarm/worktree/internal/gitcmd"
	"swarm/worktree/internal/reffile"
)

// Cloned is what a remote has sent to a new clone.
type Cloned struct {
	// Refs holds each ref's object, by its full name. It is empty if git keeps a reftable.
	Refs map[string]string
	// Pack is the path, less its ending, of the one pack in which the remote has sent what Refs reach, or "".
	// A plain web server, with no git behind it, sends its packs whole.
	Pack string

	at time.Time
}

// Clone makes a checkout of a URL's branch, or for "" its default one, in a new folder, whole or not at all.
// The Repo does not ask the remote again for what the clone has shown.
func Clone(ctx context.Context, url, branch, dir string) (*Repo, *Cloned, error) {
	draft, c := dir+".part", &Cloned{at: time.Now()}
	if _, err := Version(ctx); err != nil {
		return nil, nil, err
	}
	if err := errors.Join(os.RemoveAll(draft), os.MkdirAll(filepath.Dir(dir), 0o700)); err != nil {
		return nil, nil, err
	}
	args := []string{"clone", "--quiet"}
	if branch != "" {
		args = append(args, "--branch="+branch)
	}
	if err := (gitcmd.Command{Dir: filepath.Dir(dir)}).With(append(args, "--", url, draft)...).AsUser().Do(ctx); err != nil {
		return nil, nil, err
	}
	if err := os.Rename(draft, dir); err != nil {
		return nil, nil, err
	}
	root, err := filepath.EvalSymlinks(dir) // as git names it
	if err != nil {
		return nil, nil, err
	}
	gitDir := filepath.Join(root, ".git")
	git := &gitcmd.Repo{Root: root, GitDir: gitDir, CommonDir: gitDir, NewClone: true}
	r, err := newRepo(ctx, git)
	if err != nil {
		return nil, nil, err
	}
	c.Refs, _ = reffile.Dir(gitDir).Packed() // the remote is then asked
	// From a folder, git copies every object that is there. A URL that is rewritten may stand for one.
	if len(c.Refs) > 0 && !disk.Exists(url) && !git.Config.RewritesURLs() {
		c.Pack = onlyPack(filepath.Join(gitDir, "objects"))
	}
	r.Remotes.cloned.Store(c)
	return r, c, nil
}

// onlyPack returns the pack that holds all of a folder's objects, or "".
func onlyPack(objects string) string {
	files, _ := fs.Glob(os.DirFS(objects), "*/*") // the pattern is well formed
	files = slices.DeleteFunc(files, func(name string) bool { return path.Ext(name) == ".idx" || path.Ext(name) == ".rev" })
	if len(files) != 1 || path.Ext(files[0]) != ".pack" {
		return ""
	}
	return filepath.Join(objects, strings.TrimSuffix(files[0], ".pack"))
}

// stillTrue is how long a clone speaks for its remote's branches. They may as well move just after they are read again.
const stillTrue = 5 * time.Second

// branches returns the commits of the remote's branches, or none if they are to be asked for.
func (c *Cloned) branches(remote string) map[string]string {
	if c == nil || time.Since(c.at) > stillTrue {
		return nil
	}
	tips := map[string]string{}
	for ref, commit := range c.Refs {
		if branch, isRemote := strings.CutPrefix(ref, "refs/remotes/"+remote+"/"); isRemote {
			tips[branch] = commit
		}
	}
	return tips
}
