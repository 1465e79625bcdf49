package disk

import (
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
	"syscall"
)

// Through returns a path that leads to an open folder, even one that is mounted
// nowhere in this process's view. It is a link whose text means nothing here.
func Through(folder *os.File) string { return fmt.Sprint(openFiles(), folder.Fd()) }

func openFiles() string { return fmt.Sprint("/proc/", os.Getpid(), "/fd/") }

// RealPath is filepath.EvalSymlinks for a path that may start with one from [Through], which it keeps.
// Use it for any path in a thread's worktree: EvalSymlinks would silently answer for another folder.
func RealPath(name string) (string, error) {
	if !strings.HasPrefix(name, openFiles()) {
		return filepath.EvalSymlinks(name)
	}
	const maxLinks = 40
	real, rest := "/", name
	for links := 0; rest != ""; {
		var part string
		part, rest, _ = strings.Cut(rest, "/")
		next := path.Join(real, part)
		info, err := os.Lstat(real + "/" + part)
		switch {
		case err != nil:
			return "", err
		case info.Mode()&fs.ModeSymlink == 0 || path.Dir(next)+"/" == openFiles():
			real = next
			continue
		case links == maxLinks:
			return "", &fs.PathError{Op: "resolve", Path: name, Err: syscall.ELOOP}
		}
		target, err := os.Readlink(next)
		if err != nil {
			return "", err
		}
		if links, rest = links+1, strings.TrimSuffix(target+"/"+rest, "/"); path.IsAbs(target) {
			real = "/"
		}
	}
	return real, nil
}
