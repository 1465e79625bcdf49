package filetree

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// A Stamp changes whenever its file does. It holds the change time, which,
// unlike the modification time, no program can set back.
type Stamp struct {
	Mode    fs.FileMode `json:"mode"`
	Size    int64       `json:"size"`
	Inode   uint64      `json:"inode"`
	Changed int64       `json:"changed"` // Unix nanoseconds
	// Modified survives a rename, and so helps to recognise a moved file. Only StampAt sets it.
	Modified int64 `json:"-"`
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

// StampAt stamps a name in an open folder, or a path given unix.AT_FDCWD, and follows no link.
// Unlike [StampOf] it gives a folder a full stamp, which changes whenever the names in it do.
func StampAt(dir int, name string) (Stamp, error) {
	var st unix.Stat_t
	err := unix.Fstatat(dir, name, &st, unix.AT_SYMLINK_NOFOLLOW)
	for errors.Is(err, unix.EINTR) {
		err = unix.Fstatat(dir, name, &st, unix.AT_SYMLINK_NOFOLLOW)
	}
	if err != nil {
		return Stamp{}, &fs.PathError{Op: "stat", Path: name, Err: err}
	}
	return Stamp{ModeOf(uint32(st.Mode)), st.Size, st.Ino, st.Ctim.Nano(), st.Mtim.Nano()}, nil //nolint:unconvert // 16 bits on macOS
}

// ModeOf turns the mode bits of stat(2) into Go's. Pipes, sockets and devices are all irregular.
func ModeOf(bits uint32) fs.FileMode {
	// Go keeps the setuid, setgid and sticky bits higher up.
	mode := fs.FileMode(bits&0o777 | bits&(unix.S_ISUID|unix.S_ISGID)<<12 | bits&unix.S_ISVTX<<11)
	switch bits & unix.S_IFMT {
	case unix.S_IFREG:
		return mode
	case unix.S_IFDIR:
		return mode | fs.ModeDir
	case unix.S_IFLNK:
		return mode | fs.ModeSymlink
	}
	return mode | fs.ModeIrregular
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
