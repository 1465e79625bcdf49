package sandbox

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"unsafe"

	"golang.org/x/sys/unix"
)

// This file serves Command.BeforeWrite. Seccomp holds each system call that changes a
// file until swarm has seen its path, and the kernel then makes it as usual.

// none stands for an argument that a call does not have.
const none = -1

// A pathArgument says which of a call's arguments hold a path, and the folder that it starts from.
type pathArgument struct {
	dir, path int
	follows   bool // a link at its end
}

// A writingCall is a system call that changes files.
type writingCall struct {
	number uint32
	paths  []pathArgument
	flags  int // the argument that holds the flags of open
	moves  bool
}

func writingCalls() []writingCall {
	first, followed, both := []pathArgument{{0, 1, false}}, []pathArgument{{0, 1, true}}, []pathArgument{{0, 1, false}, {2, 3, false}}
	return append(olderWritingCalls(),
		writingCall{unix.SYS_OPENAT, followed, 2, false},
		writingCall{unix.SYS_OPENAT2, followed, none, false},
		writingCall{unix.SYS_TRUNCATE, []pathArgument{{none, 0, true}}, none, false},
		writingCall{unix.SYS_FCHMOD, []pathArgument{{0, none, true}}, none, false},
		writingCall{unix.SYS_FCHMODAT, followed, none, false},
		writingCall{unix.SYS_FCHMODAT2, followed, none, false},
		writingCall{unix.SYS_UNLINKAT, first, none, false},
		writingCall{unix.SYS_SYMLINKAT, []pathArgument{{1, 2, false}}, none, false},
		writingCall{unix.SYS_LINKAT, both, none, false},
		writingCall{unix.SYS_RENAMEAT, both, none, true},
		writingCall{unix.SYS_RENAMEAT2, both, none, true},
	)
}

const openForWriting = unix.O_WRONLY | unix.O_RDWR | unix.O_CREAT | unix.O_TRUNC

// holdWrites hands each writing call to the filter's listener.
func (f *filter) holdWrites() {
	for _, call := range writingCalls() {
		f.when(call.number, func(f *filter) {
			if call.flags != none {
				f.load(seccompArg0 + 8*uint32(call.flags))
				f.emit(unix.BPF_ALU|unix.BPF_AND, 0, 0, openForWriting)
				f.answerIf(unix.SECCOMP_RET_ALLOW, 0)
			}
			f.answer(unix.SECCOMP_RET_USER_NOTIF)
		})
	}
}

// AnnouncesWrites reports whether Command.BeforeWrite is called on this machine.
func (s *Sandbox) AnnouncesWrites() bool {
	b, _ := s.boundary()
	return b.level == Namespaces && s.once("announcing writes", func() error {
		return try(&view{boundary: b, command: Command{BeforeWrite: func(string, bool) {}}})
	}) == nil
}

// heldCall is struct seccomp_notif.
type heldCall struct {
	id        uint64
	thread, _ uint32
	number, _ uint32
	_         uint64
	arguments [6]uint64
}

// announceWrites takes the listener that the helper sends, and serves it until the command has ended.
func announceWrites(from *net.UnixConn, announce func(path string, move bool)) {
	defer from.Close() //nolint:errcheck // only read
	rights := make([]byte, unix.CmsgSpace(4))
	_, n, _, _, _ := from.ReadMsgUnix(make([]byte, 1), rights) // a helper that fails says so in its report
	messages, _ := unix.ParseSocketControlMessage(rights[:n])
	if len(messages) == 0 {
		return
	}
	fds, _ := unix.ParseUnixRights(&messages[0])
	defer unix.Close(fds[0]) //nolint:errcheck // any call that is still held fails
	ioctl := func(request uintptr, argument unsafe.Pointer) bool {
		_, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(fds[0]), request, uintptr(argument))
		return errno == 0
	}
	calls := map[uint32]writingCall{}
	for _, call := range writingCalls() {
		calls[call.number] = call
	}
	for {
		ready := []unix.PollFd{{Fd: int32(fds[0]), Events: unix.POLLIN}}
		_, _ = unix.Poll(ready, -1) // after a signal, nothing is ready
		var held heldCall
		if ready[0].Revents&unix.POLLIN != 0 && ioctl(unix.SECCOMP_IOCTL_NOTIF_RECV, unsafe.Pointer(&held)) {
			for _, path := range held.paths(calls[held.number]) {
				announce(path, calls[held.number].moves)
			}
			goOn := struct {
				id, _    uint64
				_, flags uint32
			}{id: held.id, flags: unix.SECCOMP_USER_NOTIF_FLAG_CONTINUE}
			ioctl(unix.SECCOMP_IOCTL_NOTIF_SEND, unsafe.Pointer(&goOn)) // the caller may be gone
		} else if ready[0].Revents&unix.POLLHUP != 0 {
			return
		}
	}
}

// paths returns the files that a held call would change, as the command sees them but with no link on the way.
func (h *heldCall) paths(call writingCall) (paths []string) {
	process := fmt.Sprint("/proc/", h.thread)
	if call.number == unix.SYS_OPENAT2 {
		if how := h.memory(2, 2); len(how) == 2 && (int(how[0])|int(how[1])<<8)&openForWriting == 0 {
			return nil
		}
	}
	root, err := unix.Open(process+"/root", unix.O_PATH|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil
	}
	defer unix.Close(root) //nolint:errcheck // only a handle
	for _, argument := range call.paths {
		var name string
		if argument.path != none {
			name, _, _ = strings.Cut(string(h.memory(argument.path, unix.PathMax)), "\x00")
		}
		if !filepath.IsAbs(name) {
			start := process + "/cwd"
			if argument.dir != none && int32(h.arguments[argument.dir]) != unix.AT_FDCWD {
				start = fmt.Sprint(process, "/fd/", int32(h.arguments[argument.dir]))
			}
			dir, _ := os.Readlink(start) // then the call fails too
			name = dir + "/" + name
		}
		if path := resolveIn(root, strings.TrimRight(name, "/"), argument.follows); path != "" {
			paths = append(paths, path)
		}
	}
	return paths
}

// memory returns as many of the bytes that an argument points to as can be read.
func (h *heldCall) memory(argument, size int) []byte {
	data := make([]byte, size)
	address := uintptr(h.arguments[argument])
	// A transfer stops only between pieces, so the first ends with its page.
	first := min(size, os.Getpagesize()-int(address)%os.Getpagesize())
	local := []unix.Iovec{{Base: &data[0], Len: uint64(size)}}
	n, _ := unix.ProcessVMReadv(int(h.thread), local, []unix.RemoteIovec{{Base: address, Len: first}, {Base: address + uintptr(first), Len: size - first}}, 0)
	return data[:max(n, 0)]
}

// resolveIn follows the links in an absolute path, within a root. Its last part need not exist.
func resolveIn(root int, path string, follow bool) string {
	for range 8 {
		dir, name := filepath.Split(path)
		how := &unix.OpenHow{Flags: unix.O_PATH | unix.O_CLOEXEC, Resolve: unix.RESOLVE_IN_ROOT}
		fd, err := unix.Openat2(root, dir, how)
		// The kernel gives up on a path with ".." if anything on the machine is renamed or mounted meanwhile.
		for err == unix.EAGAIN || err == unix.EINTR {
			fd, err = unix.Openat2(root, dir, how)
		}
		if err != nil {
			return ""
		}
		dir, _ = os.Readlink(fmt.Sprint("/proc/self/fd/", fd))
		target := make([]byte, unix.PathMax)
		n, err := unix.Readlinkat(fd, name, target)
		_ = unix.Close(fd)
		if !follow || err != nil {
			return filepath.Join(dir, name)
		}
		if path = string(target[:n]); !filepath.IsAbs(path) {
			path = dir + "/" + path
		}
	}
	return ""
}
