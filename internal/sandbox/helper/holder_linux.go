package helper

import (
	"syscall"
	"unsafe"
)

// hold answers each [Request] until swarm goes away. Its mounts end with it.
func hold() {
	data := make([]byte, 32<<10)
	for {
		n, _ := read(data)
		var request Request
		if n <= 0 || !decode(data[:n], request.fields) {
			return
		}
		var report Report
		var rights []byte
		tree, err := request.perform()
		if err == nil {
			rights = syscall.UnixRights(tree)
		} else {
			report.Failure = err.Error()
		}
		err = syscall.Sendmsg(socket, encode(report.fields), rights, nil, syscall.MSG_NOSIGNAL)
		_ = syscall.Close(tree)
		if err != nil {
			return
		}
	}
}

func (r *Request) perform() (tree int, err error) {
	if err := syscall.Chdir(r.Dir); err != nil {
		return -1, failed("entering "+r.Dir, err)
	}
	if r.Options == "" {
		tree, err = cloneTree(r.Target)
		return tree, failed("copying a mount", err)
	}
	if err := syscall.Mount("overlay", r.Target, "overlay", syscall.MS_NOSUID|syscall.MS_NODEV, r.Options); err != nil {
		return -1, failed("mounting an overlay", err)
	}
	tree, err = cloneTree(".")
	return tree, failed("copying a mount", err)
}

// cloneTree returns a copy of the mounts at and below a path that is attached nowhere, or -1.
func cloneTree(path string) (int, error) {
	source, err := syscall.BytePtrFromString(path)
	if err != nil {
		return -1, err
	}
	tree, _, errno := syscall.Syscall(sysOpenTree, atWorkingDir, uintptr(unsafe.Pointer(source)), openTreeClone|atRecursive|syscall.O_CLOEXEC)
	return int(tree), asError(errno)
}
