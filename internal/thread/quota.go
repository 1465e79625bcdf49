package thread

import (
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// quota is Linux's struct if_dqblk. A limit of 0 is none, and a soft one holds once its deadline has passed.
type quota struct {
	hardKB, softKB, usedBytes       uint64
	hardFiles, softFiles, usedFiles uint64
	bytesDeadline, filesDeadline    int64
	_                               uint32
}

// isFull is checkRoom's rule for a quota.
func (q quota) isFull(now time.Time) bool {
	limit := func(hard, soft uint64, deadline int64) uint64 {
		if soft > 0 && deadline > 0 && now.Unix() >= deadline {
			return soft
		}
		return hard
	}
	bytes, files := limit(q.hardKB, q.softKB, q.bytesDeadline)<<10, limit(q.hardFiles, q.softFiles, q.filesDeadline)
	return bytes > 0 && q.usedBytes+min(leastRoom, bytes/2) > bytes || files > 0 && q.usedFiles >= files
}

func overQuota(dir string) error {
	return fmt.Errorf("%w: your quota on the disk of %s is used up, so files may be cut short. Make room, then resume", unix.EDQUOT, dir)
}

// tryWriting finds a used-up quota that only a write shows: a file server's, a group's, or ZFS's.
func tryWriting(dir string) error {
	file, err := os.CreateTemp(dir, "room")
	if err == nil {
		noise := make([]byte, 16<<10) // which no file system can compress
		_, _ = rand.Read(noise)
		_, err = file.WriteAt(noise, 0)
		err = errors.Join(err, file.Close(), os.Remove(file.Name()))
	}
	if errors.Is(err, unix.EDQUOT) {
		return overQuota(dir)
	}
	return nil
}
