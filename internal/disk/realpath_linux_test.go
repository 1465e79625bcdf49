package disk_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"swarm/internal/disk"
	"swarm/internal/gittest"
)

func TestRealPathAgreesWithEvalSymlinksAndKeepsItsStart(t *testing.T) {
	dir, outside := gittest.Temp(t), gittest.Temp(t)
	dir.Write(gittest.Files{"a/b/file": "", "in": "-> a/b", "a/up": "-> ../in/", "out": "-> " + outside.Path, "loop": "-> loop", "lost": "-> none"})
	folder, err := os.Open(dir.Path)
	if err != nil {
		t.Fatal(err)
	}
	defer folder.Close() //nolint:errcheck // only a handle
	through := disk.Through(folder)
	for _, name := range []string{"a", "a//b/./file", "in/file", "in/..", "a/up/../b/", "out", "out/none", "loop", "lost", "in/file/x", "in/file/.."} {
		want, wantErr := filepath.EvalSymlinks(dir.Path + "/" + name)
		got, err := disk.RealPath(through + "/" + name)
		if want = strings.Replace(want, dir.Path, through, 1); got != want || (err == nil) != (wantErr == nil) {
			t.Errorf("%s: got %q, %v; want %q, %v", name, got, err, want, wantErr)
		}
	}
}
