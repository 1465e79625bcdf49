// Package demo makes the scratch repository that `swarm demo` works on.
package demo

import (
	"context"
	_ "embed"
	"os"
	"path/filepath"

	"golang.org/x/tools/txtar"

	"swarm/examples"
	"swarm/worktree"
)

//go:embed project.txtar
var project []byte

// Create puts a repository and a plan for it in dir, and returns the repository and the plan's path.
func Create(ctx context.Context, dir string) (*worktree.Repo, string, error) {
	files, err := txtar.FS(txtar.Parse(project))
	if err != nil {
		return nil, "", err
	}
	root, plan := filepath.Join(dir, "shop"), filepath.Join(dir, "plan.go")
	if err := os.CopyFS(root, files); err != nil {
		return nil, "", err
	}
	if err := os.WriteFile(plan, examples.Codemod, 0o644); err != nil {
		return nil, "", err
	}
	repo, err := worktree.Init(ctx, root, "Open the shop")
	return repo, plan, err
}
