package sandbox

import (
	"encoding/binary"
	"runtime"

	"golang.org/x/sys/unix"
)

// deniedCalls reach past namespaces and Landlock, or into parts of the kernel
// that no build needs.
var deniedCalls = []uint32{
	unix.SYS_KEYCTL, unix.SYS_ADD_KEY, unix.SYS_REQUEST_KEY, // the session's keyring
	unix.SYS_IO_URING_SETUP, // opens sockets unseen by this filter
	unix.SYS_SETNS, unix.SYS_OPEN_BY_HANDLE_AT,
	unix.SYS_BPF, unix.SYS_PERF_EVENT_OPEN, unix.SYS_USERFAULTFD, unix.SYS_SYSLOG,
}

var mountCalls = []uint32{
	unix.SYS_MOUNT, unix.SYS_UMOUNT2, unix.SYS_PIVOT_ROOT, unix.SYS_OPEN_TREE, unix.SYS_MOVE_MOUNT, unix.SYS_FSOPEN, unix.SYS_MOUNT_SETATTR,
}

// sharedMemoryCalls reach the user's other programs where there is no IPC namespace.
var sharedMemoryCalls = []uint32{
	unix.SYS_SHMGET, unix.SYS_SHMAT, unix.SYS_SHMCTL, unix.SYS_MSGGET, unix.SYS_MSGSND, unix.SYS_MSGRCV, unix.SYS_MSGCTL,
}

// Offsets in struct seccomp_data, on a little-endian machine.
const (
	seccompCall = 0
	seccompArch = 4
	seccompArg0 = 16
	seccompArg1 = 24
	seccompArg2 = 32
	seccompArg3 = 40

	x32Calls   = 0x40000000
	socketType = 0xf // the rest of the argument is flags
)

// seccompFilter returns the filter as the kernel takes it. It is a list of what
// is denied, so it first rules out the other ways to number system calls.
func seccompFilter(v *view) string {
	var f filter
	f.load(seccompArch)
	f.emit(unix.BPF_JMP|unix.BPF_JEQ, 1, 0, auditArch())
	f.answer(unix.SECCOMP_RET_KILL_PROCESS)
	f.load(seccompCall)
	f.emit(unix.BPF_JMP|unix.BPF_JGE, 0, 1, x32Calls)
	f.answer(refuse(unix.ENOSYS))
	f.answerIf(refuse(unix.EPERM), deniedCalls...)
	if v.command.BeforeWrite != nil {
		f.holdWrites()
	} else if v.command.renamesIn() != nil {
		f.holdRenames()
	}
	if v.nesting() {
		f.denyCgroupNamespaces()
	} else {
		f.answerIf(refuse(unix.EPERM), mountCalls...)
	}

	// Other families, such as vsock, belong to no network namespace.
	var families []uint32
	if v.level == Namespaces || v.network {
		families = append(families, unix.AF_INET, unix.AF_INET6, unix.AF_NETLINK)
	}
	if v.level != Namespaces {
		f.answerIf(refuse(unix.EPERM), sharedMemoryCalls...)
	}
	if v.level == Namespaces || v.abi >= abiResolveUnix {
		families = append(families, unix.AF_UNIX)
	} else {
		// Nothing else keeps a command from the host's Unix sockets, and a
		// datagram socket can send to any of them, even as one of a pair.
		f.when(unix.SYS_SOCKETPAIR, func(f *filter) {
			f.load(seccompArg1)
			f.emit(unix.BPF_ALU|unix.BPF_AND, 0, 0, socketType)
			f.answerIf(unix.SECCOMP_RET_ALLOW, unix.SOCK_STREAM, unix.SOCK_SEQPACKET)
			f.answer(refuse(unix.EACCES))
		})
	}
	if v.broker {
		f.when(unix.SYS_IOCTL, func(f *filter) {
			f.load(seccompArg1)
			f.answerIf(unix.SECCOMP_RET_USER_NOTIF, unix.TIOCGPTPEER)
			f.answer(unix.SECCOMP_RET_ALLOW)
		})
	}
	brokered := v.broker && !v.network
	if brokered {
		f.brokerLoopback()
	}
	f.when(unix.SYS_SOCKET, func(f *filter) {
		f.load(seccompArg0)
		if brokered {
			f.when(unix.AF_INET, (*filter).brokerTCP)
			f.when(unix.AF_INET6, (*filter).brokerTCP)
			f.when(unix.AF_UNIX, func(f *filter) { f.brokerUnix(v.abi >= abiResolveUnix) })
		}
		f.answerIf(unix.SECCOMP_RET_ALLOW, families...)
		f.when(unix.AF_NETLINK, func(f *filter) { // to list the interfaces; changing one takes a capability
			f.load(seccompArg2)
			f.answerIf(unix.SECCOMP_RET_ALLOW, unix.NETLINK_ROUTE)
			f.answer(refuse(unix.EACCES))
		})
		f.answer(refuse(unix.EACCES))
	})
	f.answer(unix.SECCOMP_RET_ALLOW)
	program, _ := binary.Append(nil, binary.NativeEndian, f) // every field has a fixed size
	return string(program)
}

// denyCgroupNamespaces keeps a command that may mount from mounting swarm's own cgroup.
func (f *filter) denyCgroupNamespaces() {
	f.answerIf(refuse(unix.ENOSYS), unix.SYS_CLONE3) // its flags cannot be seen; callers fall back to clone
	f.denyFlag(unix.SYS_CLONE, seccompArg0, unix.CLONE_NEWCGROUP)
	f.denyFlag(unix.SYS_UNSHARE, seccompArg0, unix.CLONE_NEWCGROUP)
}

func (f *filter) denyFlag(call, argument, flag uint32) {
	f.when(call, func(f *filter) {
		f.load(argument)
		f.emit(unix.BPF_ALU|unix.BPF_AND, 0, 0, flag)
		f.answerIf(unix.SECCOMP_RET_ALLOW, 0)
		f.answer(refuse(unix.EPERM))
	})
}

// brokerLoopback hands the helper the calls that give a TCP socket an address,
// and denies the one other way to connect: sending with MSG_FASTOPEN.
func (f *filter) brokerLoopback() {
	f.answerIf(unix.SECCOMP_RET_USER_NOTIF, unix.SYS_BIND, unix.SYS_LISTEN, unix.SYS_CONNECT)
	f.denyFlag(unix.SYS_SENDTO, seccompArg3, unix.MSG_FASTOPEN)
	f.denyFlag(unix.SYS_SENDMSG, seccompArg2, unix.MSG_FASTOPEN)
	f.denyFlag(unix.SYS_SENDMMSG, seccompArg3, unix.MSG_FASTOPEN)
}

// brokerUnix answers a call of socket. A datagram needs no connection, so only Landlock can judge where it goes.
func (f *filter) brokerUnix(datagrams bool) {
	f.load(seccompArg1)
	f.emit(unix.BPF_ALU|unix.BPF_AND, 0, 0, socketType)
	f.answerIf(unix.SECCOMP_RET_USER_NOTIF, unix.SOCK_STREAM, unix.SOCK_SEQPACKET)
	if datagrams {
		f.answerIf(unix.SECCOMP_RET_ALLOW, unix.SOCK_DGRAM)
	}
	f.answer(refuse(unix.EACCES))
}

// brokerTCP answers a call of socket. Landlock governs no other protocol.
func (f *filter) brokerTCP() {
	f.load(seccompArg1)
	f.emit(unix.BPF_ALU|unix.BPF_AND, 0, 0, socketType)
	f.when(unix.SOCK_STREAM, func(f *filter) {
		f.load(seccompArg2)
		f.answerIf(unix.SECCOMP_RET_USER_NOTIF, 0, unix.IPPROTO_TCP)
		f.answer(refuse(unix.EPROTONOSUPPORT))
	})
	f.answer(refuse(unix.EACCES))
}

func auditArch() uint32 {
	switch runtime.GOARCH {
	case "arm64":
		return unix.AUDIT_ARCH_AARCH64
	case "riscv64":
		return unix.AUDIT_ARCH_RISCV64
	}
	return unix.AUDIT_ARCH_X86_64 // on any other machine nothing runs, which is safe
}

func refuse(errno unix.Errno) uint32 { return unix.SECCOMP_RET_ERRNO | uint32(errno) }

// filter is a classic BPF program.
type filter []unix.SockFilter

func (f *filter) emit(code uint16, skipIfTrue, skipIfFalse uint8, k uint32) {
	*f = append(*f, unix.SockFilter{Code: code, Jt: skipIfTrue, Jf: skipIfFalse, K: k})
}

func (f *filter) load(offset uint32) { f.emit(unix.BPF_LD|unix.BPF_W|unix.BPF_ABS, 0, 0, offset) }

func (f *filter) answer(action uint32) { f.emit(unix.BPF_RET, 0, 0, action) }

// answerIf answers if what was loaded is one of values.
func (f *filter) answerIf(action uint32, values ...uint32) {
	for _, value := range values {
		f.emit(unix.BPF_JMP|unix.BPF_JEQ, 0, 1, value)
		f.answer(action)
	}
}

// when runs body, which must answer, if what was loaded is value.
func (f *filter) when(value uint32, body func(*filter)) {
	var inner filter
	body(&inner)
	f.emit(unix.BPF_JMP|unix.BPF_JEQ, 0, uint8(len(inner)), value)
	*f = append(*f, inner...)
}
