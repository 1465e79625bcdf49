package filetree

import (
	"os"

	"golang.org/x/sys/unix"
)

// MayBeOpenForWriting is false only if no process has the file open for writing. The kernel gives a read lease only then.
func MayBeOpenForWriting(root *os.Root, name string) bool {
	f, _, err := Open(root, name)
	if err != nil {
		return true
	}
	defer f.Close() //nolint:errcheck // it ends the lease, and nothing was written
	_, err = unix.FcntlInt(f.Fd(), unix.F_SETLEASE, unix.F_RDLCK)
	return err != nil
}
