package thread

import (
	"os"
	"unsafe"

	"golang.org/x/sys/unix"
)

// quotaOn returns this user's quota on a folder's disk. It is zero if there is none, or if the kernel does not keep it, as for NFS.
func quotaOn(dir string) (q quota) {
	const getUserQuota = 0x800007 << 8
	fd, err := unix.Open(dir, unix.O_PATH|unix.O_CLOEXEC, 0)
	if err != nil {
		return q
	}
	defer unix.Close(fd) //nolint:errcheck // only a handle
	_, _, _ = unix.Syscall6(unix.SYS_QUOTACTL_FD, uintptr(fd), getUserQuota, uintptr(os.Geteuid()), uintptr(unsafe.Pointer(&q)), 0, 0)
	return q
}
