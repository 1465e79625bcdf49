package solo

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"swarm/internal/budget"
	"swarm/internal/policy"
	"swarm/protocol/event"
)

// ResolvePaths ties the paths of a new run to the working directory, so that
// it can be resumed from anywhere.
func ResolvePaths(meta *event.Meta) (err error) {
	exec := &meta.Exec
	if meta.Folder, err = realDir(meta.Folder); err != nil {
		return err
	}
	cwd, err := realDir(".")
	if err != nil {
		return err
	}
	if exec.Cwd, err = filepath.Rel(meta.Folder, cwd); err != nil || !filepath.IsLocal(exec.Cwd) {
		exec.Cwd = "." // GIT_WORK_TREE names another place
	}
	for i, dir := range exec.AllowDirs {
		if exec.AllowDirs[i], err = realDir(dir); err != nil {
			return fmt.Errorf("--allow-dir: %w", err)
		}
	}
	slices.Sort(exec.AllowDirs)
	exec.AllowDirs = slices.DeleteFunc(slices.Compact(exec.AllowDirs), func(dir string) bool { return policy.Within(dir, meta.Folder) })
	if exec.LastMessageFile != "" {
		if _, err := realDir(filepath.Dir(exec.LastMessageFile)); err != nil {
			return fmt.Errorf("--output-last-message: %w", err)
		}
		exec.LastMessageFile, err = filepath.Abs(exec.LastMessageFile)
	}
	return err
}

func realDir(path string) (string, error) {
	if info, err := os.Stat(path); err != nil {
		return "", err
	} else if !info.IsDir() {
		return "", fmt.Errorf("%s is not a folder", path)
	}
	path, err := filepath.Abs(path)
	if err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(path)
}

// Check refuses what could not work, and needs no Log. It notes the sandbox's level in the Meta.
func (r *Run) Check(ctx context.Context) error {
	model, err := r.Models.Resolve(r.Meta.Model)
	if err != nil {
		return err
	}
	if err := model.CheckBudget(budget.CapsFrom(r.Settings)); err != nil {
		return err
	}
	level, err := r.Sandbox.Level(ctx)
	r.Meta.Sandbox = string(level)
	return err
}

// Parent names the process that started this one. It leaves out the arguments, which may hold secrets.
func Parent() string {
	pid := os.Getppid()
	name, _ := os.ReadFile(fmt.Sprintf("/proc/%d/comm", pid)) // only Linux has it
	return strings.TrimSpace(fmt.Sprintf("%s (pid %d)", strings.TrimSpace(string(name)), pid))
}
