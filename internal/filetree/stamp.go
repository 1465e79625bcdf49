package filetree

import (
	"io"
	"io/fs"
	"os"
	"path"
	"strings"
	"syscall"
)

// A Stamp changes whenever its file does. It holds the change time, which,
// unlike the modification time, no program can set back.
type Stamp struct {
	Mode    fs.FileMode `json:"mode"`
	Size    int64       `json:"size"`
	Inode   uint64      `json:"inode"`
	Changed int64       `json:"changed"` // Unix nanoseconds
}

// Exists reports whether s is of anything.
func (s Stamp) Exists() bool { return s != Stamp{} }

// IsFile reports whether s is of a regular file or a link.
func (s Stamp) IsFile() bool { return s.Exists() && s.Mode.Type()&^fs.ModeSymlink == 0 }

// StampOf takes what Lstat or DirEntry.Info returns. After an error the Stamp is of nothing.
func StampOf(info fs.FileInfo, err error) Stamp {
	if err != nil {
		return Stamp{}
	}
	if info.IsDir() { // what it holds is told by the stamps of its entries
		return Stamp{Mode: fs.ModeDir}
	}
	stat := info.Sys().(*syscall.Stat_t)
	return Stamp{Mode: info.Mode(), Size: info.Size(), Inode: stat.Ino, Changed: changeTime(stat)}
}

// Content opens what Write takes: a regular file's bytes, or a link's target.
func Content(root *os.Root, name string, mode fs.FileMode) (io.ReadCloser, error) {
	if mode&fs.ModeSymlink != 0 {
		target, err := root.Readlink(name)
		return io.NopCloser(strings.NewReader(target)), err
	}
	f, _, err := Open(root, name)
	return f, err
}

// FileAbove returns the file or link that stands where one of name's folders should, or "".
func FileAbove(root *os.Root, name string) string {
	for dir := path.Dir(name); dir != path.Dir(dir); dir = path.Dir(dir) {
		if StampOf(root.Lstat(dir)).IsFile() {
			return dir
		}
	}
	return ""
}
