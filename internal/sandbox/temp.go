package sandbox

import (
	"errors"
	"os"
	"path/filepath"
	"sync"

	"swarm/internal/filetree"
)

// tempFolders are threads' temporary folders, by their Scratch, at a level that
// cannot mount one at /tmp. A socket's path may have about 100 bytes, which one
// under a Scratch leaves no room for.
type tempFolders struct {
	mu   sync.Mutex
	dirs map[string]string
}

// shortTemp returns the temporary folder that lasts as long as scratch does.
func (s *Sandbox) shortTemp(scratch string) string {
	t := &s.temps
	_ = t.remove(func(other string) bool { return other != scratch && !exists(other) }) // Close tries again
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.dirs[scratch] == "" {
		dir, err := os.MkdirTemp("/tmp", "swarm-")
		if err == nil {
			dir, err = filepath.EvalSymlinks(dir)
		}
		if err != nil {
			return filepath.Join(scratch, "tmp")
		}
		if t.dirs == nil {
			t.dirs = map[string]string{}
		}
		t.dirs[scratch] = dir
	}
	return t.dirs[scratch]
}

func (t *tempFolders) remove(ended func(scratch string) bool) (failures error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for scratch, dir := range t.dirs {
		if !ended(scratch) {
			continue
		}
		if err := filetree.RemoveAll(dir); err != nil {
			failures = errors.Join(failures, err)
		} else {
			delete(t.dirs, scratch)
		}
	}
	return failures
}
