package filetree

import "golang.org/x/sys/unix"

// clone makes a file that shares another's blocks, with its mode and times, where the file system can.
func clone(from, to string) bool { return unix.Clonefile(from, to, unix.CLONE_NOOWNERCOPY) == nil }
