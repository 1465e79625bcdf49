package helper

import (
	"syscall"
	"unsafe"
)

const (
	atWorkingDir = ^uintptr(99) // AT_FDCWD, -100
	atEmptyPath  = 0x1000
	atRecursive  = 0x8000

	openTreeClone      = 1
	moveMountEmptyPath = 4

	attrReadOnly = 1
	attrNoSuid   = 2
	attrNoDev    = 4

	// stage is where the new root is mounted until it becomes the root.
	stage = "/dev"
)

// buildRoot replaces the root file system. It takes hold of every source first
// and attaches them once the host's tree is gone, so no symbolic link that an
// earlier command left on the way to a target can lead out of the sandbox.
func buildRoot(mounts []Mount) error {
	if err := syscall.Mount("", "/", "", syscall.MS_REC|syscall.MS_PRIVATE, ""); err != nil {
		return failed("making mounts private", err)
	}
	trees := make([]int, len(mounts))
	for i, m := range mounts {
		var err error
		if trees[i], err = detach(m); err != nil {
			return failed("mounting "+m.Source, err)
		}
	}
	if err := pivot(); err != nil {
		return failed("changing the root", err)
	}
	for i, m := range mounts {
		if err := attach(m, trees[i]); err != nil {
			return failed("mounting "+m.Target, err)
		}
	}
	root, err := syscall.Open("/", openPath|syscall.O_CLOEXEC, 0)
	if err == nil {
		err = setAttributes(root, 0, attrReadOnly)
	}
	return failed("making the root read-only", err)
}

// detach returns a copy of the mount's source that is attached nowhere, or -1
// if it has none.
func detach(m Mount) (int, error) {
	var attributes uint64
	switch m.Kind {
	case ReadOnly:
		attributes = attrNoSuid | attrNoDev | attrReadOnly
	case Writable:
		attributes = attrNoSuid | attrNoDev
	case Device:
		attributes = attrNoSuid | attrReadOnly // the node, not what it leads to
	case Proc, WritableProc:
		// Containers forbid a new /proc. Theirs then serves: from another user
		// namespace, the files, memory and environment of its processes are closed.
		_ = syscall.Mount("proc", m.Source, "proc", syscall.MS_NOSUID|syscall.MS_NODEV|syscall.MS_NOEXEC, "")
		if attributes = attrNoSuid | attrNoDev; m.Kind == Proc {
			attributes |= attrReadOnly
		}
	case Overlay:
		if err := syscall.Mount("overlay", stage, "overlay", 0, m.Source); err != nil {
			return -1, err
		}
		defer syscall.Unmount(stage, syscall.MNT_DETACH) //nolint:errcheck // the root changes next
		m.Source, attributes = stage, attrNoSuid|attrNoDev
	case Memory, Symlink, Terminals:
		return -1, nil
	}
	if m.Tree != 0 {
		return int(m.Tree), setAttributes(int(m.Tree), atRecursive, attributes)
	}
	tree, err := cloneTree(m.Source)
	if err == syscall.ENOENT && m.Kind != Writable { //nolint:errorlint // a bare Errno
		return -1, nil
	}
	if err != nil {
		return -1, err
	}
	return tree, setAttributes(tree, atRecursive, attributes)
}

func pivot() error {
	if err := syscall.Mount("tmpfs", stage, "tmpfs", syscall.MS_NOSUID|syscall.MS_NODEV, "mode=755"); err != nil {
		return err
	}
	if err := syscall.Chdir(stage); err != nil {
		return err
	}
	if err := syscall.PivotRoot(".", "."); err != nil {
		return err
	}
	if err := syscall.Unmount(".", syscall.MNT_DETACH); err != nil {
		return err
	}
	return syscall.Chdir("/")
}

func attach(m Mount, tree int) error {
	switch m.Kind {
	case Symlink:
		create(m.Target, func() error { return syscall.Symlink(m.Source, m.Target) })
		return nil
	case Memory:
		makeDir(m.Target)
		return syscall.Mount("tmpfs", m.Target, "tmpfs", syscall.MS_NOSUID|syscall.MS_NODEV, "mode=700,"+m.Source)
	case Terminals:
		makeDir(m.Target)
		return syscall.Mount("devpts", m.Target, "devpts", syscall.MS_NOSUID|syscall.MS_NOEXEC, "ptmxmode=666")
	case ReadOnly, Writable, Device, Proc, WritableProc, Overlay:
	}
	if tree < 0 {
		return nil
	}
	if isDir(tree) {
		makeDir(m.Target)
	} else {
		create(m.Target, func() error { return syscall.Mknod(m.Target, syscall.S_IFREG|0o600, 0) })
	}
	target, err := syscall.BytePtrFromString(m.Target)
	if err != nil {
		return err
	}
	var empty byte
	_, _, errno := syscall.Syscall6(sysMoveMount, uintptr(tree), uintptr(unsafe.Pointer(&empty)), atWorkingDir, uintptr(unsafe.Pointer(target)), moveMountEmptyPath, 0)
	_ = syscall.Close(tree)
	return asError(errno)
}

func setAttributes(tree int, flags uintptr, attributes uint64) error {
	var empty byte
	attr := [4]uint64{attributes}
	_, _, errno := syscall.Syscall6(sysMountSetattr, uintptr(tree), uintptr(unsafe.Pointer(&empty)), atEmptyPath|flags, uintptr(unsafe.Pointer(&attr)), unsafe.Sizeof(attr), 0)
	return asError(errno)
}

func makeDir(path string) {
	create(path, func() error { return syscall.Mkdir(path, 0o755) })
}

// create calls makeIt, and again after making the folders above path if they
// were missing. It may exist already; any other failure shows when mounting on it.
func create(path string, makeIt func() error) {
	if makeIt() != syscall.ENOENT { //nolint:errorlint // a bare Errno
		return
	}
	for i := len(path) - 1; i > 0; i-- {
		if path[i] == '/' {
			makeDir(path[:i])
			_ = makeIt()
			return
		}
	}
}
