package inplace

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"swarm/internal/policy"
	"swarm/protocol/event"
)

// ResolvePaths makes the paths of a new run absolute and free of links, so
// that it can be resumed from anywhere. It fails if a folder is not there.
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

// realPath follows the links in the path of a folder that may not be there yet.
func realPath(dir string) string {
	parent, _ := filepath.EvalSymlinks(filepath.Dir(dir))
	real, _ := filepath.EvalSymlinks(dir)
	return cmp.Or(real, filepath.Join(parent, filepath.Base(dir)))
}
