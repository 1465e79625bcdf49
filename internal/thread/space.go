package thread

import (
	"context"
	"fmt"
	"os"
	"sync"
	"time"

	"swarm/internal/sandbox"

	"golang.org/x/sys/unix"
)

// Many commands exit with 0 after a write has failed, and then free the space again. So a disk
// counts as full while it has less room than a command could fill between two looks at it.
const (
	leastRoom = 64 << 20
	lookEvery = 20 * time.Millisecond
)

// checkRoom fails if the disk of any folder is full. It passes over "".
func checkRoom(dirs ...string) error {
	for _, dir := range dirs {
		var stat unix.Statfs_t
		if unix.Statfs(dir, &stat) != nil {
			continue
		}
		block := uint64(stat.Bsize)
		if free := stat.Bavail * block; free < min(leastRoom, stat.Blocks*block/2) || stat.Files > 0 && stat.Ffree == 0 {
			return fmt.Errorf("%w: the disk of %s had %d MB left, so files may be cut short. Make room, then resume", unix.ENOSPC, dir, free>>20)
		}
		if quotaOn(dir).isFull(time.Now()) {
			return overQuota(dir)
		}
	}
	return nil
}

// A roomWatch looks at the disks once for all the jobs that are running.
type roomWatch struct {
	mu       sync.Mutex
	jobs     map[*func(error)]bool
	watching bool
}

// add has cancel called with the reason if a disk is full before remove is. All jobs give the same folders.
func (w *roomWatch) add(cancel func(error), dirs []string) (remove func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.jobs == nil {
		w.jobs = map[*func(error)]bool{}
	}
	if w.jobs[&cancel] = true; !w.watching {
		w.watching = true
		w.lookLater(dirs)
	}
	return func() {
		w.mu.Lock()
		defer w.mu.Unlock()
		delete(w.jobs, &cancel)
	}
}

func (w *roomWatch) lookLater(dirs []string) {
	time.AfterFunc(lookEvery, func() {
		w.mu.Lock()
		defer w.mu.Unlock()
		if w.watching = len(w.jobs) > 0; !w.watching {
			return
		}
		if full := checkRoom(dirs...); full != nil {
			for cancel := range w.jobs {
				(*cancel)(full)
			}
		}
		w.lookLater(dirs)
	})
}

// withRoom runs do, and fails if the disk of the worktrees or of the scratch folders is full before, meanwhile or afterwards.
func (l *Local) withRoom(ctx context.Context, do work) (Outcome, error) {
	dirs := []string{l.PoolDir, l.ScratchDir}
	if level, _ := l.Sandbox.Level(ctx); level != sandbox.Namespaces { // a command's temporary files are there
		dirs = append(dirs, os.TempDir())
	}
	full := checkRoom(dirs...)
	if full != nil {
		return outcomeOf("", full), full
	}
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	unwatch := l.room.add(func(why error) { full = why; stop() }, dirs)
	out, err := do(ctx)
	if unwatch(); full == nil {
		full = checkRoom(dirs...)
	}
	if full == nil {
		full = tryWriting(l.PoolDir)
	}
	if full != nil {
		return outcomeOf(out.Output, full), full
	}
	return out, err
}
