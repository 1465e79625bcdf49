package filetree

import (
	"encoding/binary"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/iotest"

	"golang.org/x/sys/unix"
)

// acl is what setfacl stores to let user 12345 read a file of mode 0640.
func acl() []byte {
	data := binary.LittleEndian.AppendUint32(nil, 2)
	for _, e := range [][3]uint32{{0x01, 6, ^uint32(0)}, {0x02, 4, 12345}, {0x04, 4, ^uint32(0)}, {0x10, 4, ^uint32(0)}, {0x20, 0, ^uint32(0)}} {
		data = binary.LittleEndian.AppendUint32(binary.LittleEndian.AppendUint32(data, e[0]|e[1]<<16), e[2])
	}
	return data
}

func TestRewriteKeepsWhatARenameWouldDrop(t *testing.T) {
	for name, prepare := range map[string]func(path string) error{
		"hard link":           func(path string) error { return os.Link(path, path+"2") },
		"read-only hard link": func(path string) error { return errors.Join(os.Link(path, path+"2"), os.Chmod(path, 0o444)) },
		"attribute":           func(path string) error { return unix.Setxattr(path, "user.note", []byte("kept"), 0) },
		"ACL":                 func(path string) error { return unix.Setxattr(path, "system.posix_acl_access", acl(), 0) },
		"no ACL from its folder": func(path string) error {
			return unix.Setxattr(filepath.Dir(path), "system.posix_acl_default", acl(), 0)
		},
	} {
		t.Run(name, func(t *testing.T) {
			path := filepath.Join(t.TempDir(), "f")
			root, err := os.OpenRoot(filepath.Dir(path))
			if err := errors.Join(err, os.WriteFile(path, []byte("the old content"), 0o640)); err != nil {
				t.Fatal(err)
			}
			defer root.Close() //nolint:errcheck // it buffers nothing
			if err := prepare(path); err != nil {
				t.Skip("this file system has none:", err)
			}
			before, _ := os.Stat(path)
			check := func(want string) {
				t.Helper()
				after, _ := os.Stat(path)
				drafts, _ := filepath.Glob(filepath.Dir(path) + "/.swarm*")
				if got, _ := os.ReadFile(path); string(got) != want || !os.SameFile(before, after) || after.Mode() != before.Mode() || drafts != nil {
					t.Errorf("it holds %q, is the same file: %v, has mode %s, and lies beside %v", got, os.SameFile(before, after), after.Mode(), drafts)
				}
			}
			if Rewrite(root, "f", io.MultiReader(strings.NewReader("half"), iotest.ErrReader(unix.ENOSPC)), before.Mode()) == nil {
				t.Error("a write that failed gave no error")
			}
			check("the old content")
			for _, content := range []string{"new", "something longer than the old content"} {
				if err := Rewrite(root, "f", strings.NewReader(content), before.Mode()); err != nil {
					t.Fatal(err)
				}
				check(content)
			}
		})
	}
}
