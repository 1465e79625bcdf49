package filetree

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"testing"

	"golang.org/x/sys/unix"
)

func TestStampAtHasGosModes(t *testing.T) {
	t.Chdir(t.TempDir())
	err := errors.Join(os.WriteFile("file", nil, 0o640), os.WriteFile("setuid", nil, 0o755), os.Symlink("file", "link"), os.Mkdir("shared", 0o775),
		os.Chmod("setuid", fs.ModeSetuid|0o755), os.Chmod("shared", fs.ModeSetgid|fs.ModeSticky|0o775))
	if err != nil {
		t.Fatal(err)
	}
	for _, name := range []string{"file", "setuid", "link", "shared"} {
		got, err := StampAt(unix.AT_FDCWD, name)
		want, statErr := os.Lstat(name)
		if err := errors.Join(err, statErr); err != nil {
			t.Fatal(err)
		}
		if got.Mode != want.Mode() {
			t.Errorf("%s: got %v, want %v", name, got.Mode, want.Mode())
		}
	}
}

// Exec's undo log compares the stamps that a killed process stored with new ones.
func TestAStampThatTheFirstReleaseStoredStillMatches(t *testing.T) {
	now := StampOf(os.Lstat("stamp.go"))
	text := fmt.Sprintf(`{"mode":%d,"size":%d,"inode":%d,"changed":%d}`, now.Mode, now.Size, now.Inode, now.Changed)
	var stored Stamp
	if err := json.Unmarshal([]byte(text), &stored); err != nil || !stored.IsFile() || stored != now {
		t.Errorf("got %+v and %v, want %+v", stored, err, now)
	}
}
