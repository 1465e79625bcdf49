package thread

import (
	"context"
	"fmt"
	"sync"
	"time"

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

// withRoom runs do, and fails if the disk of any folder is full before, meanwhile or afterwards.
func (l *Local) withRoom(ctx context.Context, do work, dirs ...string) (Outcome, error) {
	full := checkRoom(dirs...)
	if full != nil {
		return outcomeOf("", full), full
	}
	ctx, stop := context.WithCancel(ctx)
	var watching sync.WaitGroup
	watching.Go(func() {
		defer stop()
		for tick := time.Tick(lookEvery); full == nil; full = checkRoom(dirs...) {
			select {
			case <-tick:
			case <-ctx.Done():
				full = checkRoom(dirs...)
				return
			}
		}
	})
	out, err := do(ctx)
	stop()
	if watching.Wait(); full == nil {
		full = tryWriting(l.PoolDir)
	}
	if full != nil {
		return outcomeOf(out.Output, full), full
	}
	return out, err
}
