package helper

import (
	"runtime"
	"syscall"
	"unsafe"
)

// On an overlay, swarm has to prepare a folder before it is renamed. Seccomp cannot tell a folder
// from a file, so it holds every rename. The helper lets those of files go on at once, and so they
// never wait for a swarm that is busy or stopped. It only sorts: swarm checks what it is sent.

const toSwarm = 4

// relayRenames applies the filter to the calling thread, and serves what it holds. Swarm gets each call
// that may move a folder, as a struct seccomp_notif with the caller's credentials, and answers with a byte.
func relayRenames(program *syscall.SockFprog) error {
	listener, errno := listenTo(program)
	if errno != 0 {
		return errno
	}
	b := broker{listener: listener}
	self := make([]byte, 16)
	n, _ := syscall.Readlink("/proc/self", self)
	ownProc := n > 0 && leadingNumber(self[:n]) == syscall.Getpid() // a container's has other numbers
	turn := make(chan struct{}, 1)
	goOn := func(n notification) {
		_ = b.ioctl(seccompSend, unsafe.Pointer(&response{id: n.id, flags: seccompContinue})) // the caller may be gone
	}
	go b.receive(func(n notification) {
		if ownProc && movesNoFolder(n) {
			goOn(n)
			return
		}
		go func() {
			turn <- struct{}{}
			askSwarm(n)
			<-turn
			goOn(n)
		}()
	})
	return nil
}

// askSwarm returns once swarm has answered, or is gone. The kernel translates the thread's ID for it.
func askSwarm(n notification) {
	caller := syscall.UnixCredentials(&syscall.Ucred{Pid: int32(n.thread), Uid: uint32(syscall.Getuid()), Gid: uint32(syscall.Getgid())})
	err := syscall.Sendmsg(toSwarm, unsafe.Slice((*byte)(unsafe.Pointer(&n)), unsafe.Sizeof(n)), caller, nil, syscall.MSG_NOSIGNAL)
	for again := err == nil; again; again = err == syscall.EINTR {
		_, err = syscall.Read(toSwarm, make([]byte, 1))
	}
}

// movesNoFolder reports whether a rename's source is surely a file or a link.
func movesNoFolder(n notification) bool {
	const sysRename, renameExchange = 82, 2 // only amd64 has the first
	dir, path := int32(n.fd), n.pointer
	if runtime.GOARCH == "amd64" && n.call == sysRename {
		dir, path = -100, n.fd
	} else if n.more[1]&renameExchange != 0 && n.call != syscall.SYS_RENAMEAT {
		return false
	}
	var text [4096]byte
	size, _ := readMemory(notification{thread: n.thread, pointer: path, length: uint64(len(text))}, text[:])
	end := 0
	for end < size && text[end] != 0 {
		end++
	}
	start := "/cwd/"
	if text[0] == '/' {
		start = "/root"
	} else if dir >= 0 {
		start = "/fd/" + decimal(uint32(dir)) + "/"
	}
	var stat syscall.Stat_t
	return end < size && syscall.Lstat("/proc/"+decimal(n.thread)+start+string(text[:end]), &stat) == nil && stat.Mode&syscall.S_IFMT != syscall.S_IFDIR
}
