package filetree

import (
	"maps"
	"os"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// sameAttributes compares two files' extended attributes, which hold their ACLs, and the flags of chattr.
func sameAttributes(root *os.Root, a, b string) bool {
	return maps.Equal(attributes(root, a), attributes(root, b))
}

// attributes leaves out what cannot be read, as on a file system that has none.
func attributes(root *os.Root, name string) map[string]string {
	f, _, err := Open(root, name)
	if err != nil {
		return nil
	}
	defer f.Close() //nolint:errcheck // only read
	fd := int(f.Fd())
	flags, _ := unix.IoctlGetUint32(fd, unix.FS_IOC_GETFLAGS)
	found := map[string]string{"": strconv.Itoa(int(flags))}
	buffer := make([]byte, 64<<10) // the kernel's limit for a list and for a value
	n, _ := unix.Flistxattr(fd, buffer)
	for _, key := range strings.FieldsFunc(string(buffer[:max(n, 0)]), func(r rune) bool { return r == 0 }) {
		n, _ := unix.Fgetxattr(fd, key, buffer)
		found[key] = string(buffer[:max(n, 0)])
	}
	return found
}
