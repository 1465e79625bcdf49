package sandbox

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"

	"swarm/internal/filetree"
)

// ErrCacheInUse means that a cache was kept, because a run is using it.
var ErrCacheInUse = errors.New("a run is using it")

// cacheLock lies beside the cache, so that it outlasts a RemoveCache.
func cacheLock(dir string) *flock.Flock { return flock.New(dir + ".lock") }

// holdCache keeps RemoveCache away until the Sandbox is closed.
func (s *Sandbox) holdCache() error {
	if s.options.CacheDir == "" || s.cacheHold.RLocked() {
		return nil
	}
	if err := os.MkdirAll(filepath.Dir(s.options.CacheDir), 0o700); err != nil {
		return err
	}
	return s.cacheHold.RLock()
}

// RemoveCache removes an [Options.CacheDir], with its downloads, builds and copy of history.
func RemoveCache(dir string) error {
	if _, err := os.Stat(dir); errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	lock := cacheLock(dir)
	switch locked, err := lock.TryLock(); {
	case err != nil:
		return err
	case !locked:
		return ErrCacheInUse
	}
	return errors.Join(filetree.RemoveAll(dir), lock.Close())
}
