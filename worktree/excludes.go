package worktree

import (
	"cmp"
	"context"
	"os"
	"path/filepath"

	"swarm/internal/filetree"
)

// Excludes returns what filetree.Walk needs to ignore the same files in dir as git does.
// dir is a pooled worktree that began at base or, if that is "", a folder of the
// user's checkout. Its own .git is never read. A nil Repo has no excludes.
func (r *Repo) Excludes(ctx context.Context, dir, base string) (x filetree.Excludes, err error) {
	if r == nil {
		return x, nil
	}
	git := r.Refs.git
	usual := filepath.Join(cmp.Or(os.Getenv("XDG_CONFIG_HOME"), os.Getenv("HOME")+"/.config"), "git", "ignore")
	global, err := git.Command("config", "--type=path", "--default="+usual, "core.excludesFile").Text(ctx)
	if err != nil {
		return x, err
	}
	if !filepath.IsAbs(global) {
		global = filepath.Join(r.Root, global)
	}
	x.Files, x.FoldCase = []string{global, filepath.Join(r.CommonDir, "info", "exclude")}, git.Config.On("core.ignorecase")
	if base != "" {
		x.Tracked, err = r.Objects.Files(ctx, base, nil)
		return x, err
	}
	inDir := git.Command()
	x.Top, inDir.Dir = r.Root, dir
	if x.Prefix, err = inDir.With("rev-parse", "--show-prefix").Text(ctx); err == nil {
		x.Tracked, err = inDir.With("ls-files", "-z", "--full-name").List(ctx)
	}
	return x, err
}
