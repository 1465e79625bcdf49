package worktree

import (
	"context"
	"os"
	"path/filepath"
)

// Hook returns the path of the user's hook of this name, or "" if git would run none. This package never runs it.
func (r *Repo) Hook(ctx context.Context, name string) (string, error) {
	dir := filepath.Join(r.CommonDir, "hooks")
	if r.Refs.git.MovesHooks {
		dirs, err := r.Refs.git.Command("config", "-z", "--type=path", "--get-all", "core.hooksPath").List(ctx) // git expands a ~
		if err != nil {
			return "", err
		} else if len(dirs) > 1 { // the last is swarm's own, which turns hooks off
			dir = dirs[len(dirs)-2]
		}
	}
	if !filepath.IsAbs(dir) {
		dir = filepath.Join(r.Root, dir)
	}
	path := filepath.Join(dir, name)
	if info, _ := os.Stat(path); info == nil || !info.Mode().IsRegular() || info.Mode()&0o111 == 0 {
		return "", nil
	}
	return path, nil
}
