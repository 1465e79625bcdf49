package sandbox

import (
	"errors"
	"os"
	"sync"
	"sync/atomic"
	"testing"
)

func TestAPathResolvesWhileOtherFilesAreRenamed(t *testing.T) {
	dir := t.TempDir()
	root, err := os.Open("/")
	if err := errors.Join(err, os.Mkdir(dir+"/sub", 0o700), os.WriteFile(dir+"/a", nil, 0o600)); err != nil {
		t.Fatal(err)
	}
	defer root.Close() //nolint:errcheck // only read
	var done atomic.Bool
	var renaming sync.WaitGroup
	renaming.Go(func() {
		for range 2000 {
			if err := errors.Join(os.Rename(dir+"/a", dir+"/b"), os.Rename(dir+"/b", dir+"/a")); err != nil {
				t.Error(err)
			}
		}
		done.Store(true)
	})
	defer renaming.Wait()
	for !done.Load() {
		if got := resolveIn(int(root.Fd()), dir+"/sub/../new", false); got != dir+"/new" {
			t.Fatalf("got %q", got)
		}
	}
}
