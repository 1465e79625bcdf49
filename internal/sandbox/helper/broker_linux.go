package helper

import (
	"runtime"
	"syscall"
	"unsafe"
)

// Without a network namespace, a test suite still needs to listen on loopback
// and connect to itself, and must reach nothing else. Landlock denies the command
// every TCP bind and connect. Seccomp hands those calls, and listen, to the broker,
// which makes the harmless ones itself: on its own copy of the socket and of the
// address, so that the command cannot change them after they were checked.

const (
	sysPidfdOpen  = 434
	sysPidfdGetfd = 438

	seccompSetModeFilter = 1
	seccompNewListener   = 8
	seccompWaitKillable  = 32 // or a signal would restart a call that the broker has made
	seccompReceive       = 0xc0502100
	seccompSend          = 0xc0182101
	seccompStillValid    = 0x40082102
	seccompContinue      = 1
)

// notification is struct seccomp_notif.
type notification struct {
	id          uint64
	thread      uint32
	_           uint32
	call        int32
	_           uint32
	_           uint64
	fd, pointer uint64 // for listen, pointer is the backlog
	length      uint64
	_           [3]uint64
}

// response is struct seccomp_notif_resp.
type response struct {
	id    uint64
	_     int64
	errno int32
	flags uint32
}

type broker struct {
	listener uintptr
	// ports holds, in a channel for a lock, the addresses that the command has listened on.
	ports chan []syscall.SockaddrInet6
}

// checkBroker fails where the helper may not take a copy of another process's socket, as in Docker.
func checkBroker() error {
	fd, err := takeFile(syscall.Getpid(), socket)
	if err == nil {
		err = syscall.Close(fd)
	}
	return err
}

// startBroker applies the filter to the calling thread, and answers what it hands over.
func startBroker(program *syscall.SockFprog) error {
	sysSeccomp := uintptr(277)
	if runtime.GOARCH == "amd64" {
		sysSeccomp = 317
	}
	listener, _, errno := syscall.Syscall(sysSeccomp, seccompSetModeFilter, seccompNewListener|seccompWaitKillable, uintptr(unsafe.Pointer(program)))
	if errno != 0 {
		return errno
	}
	b := broker{listener, make(chan []syscall.SockaddrInet6, 1)}
	b.ports <- nil
	go func() {
		for {
			var n notification
			switch errno := b.ioctl(seccompReceive, unsafe.Pointer(&n)); {
			case errno == 0:
				go b.answer(n) // a connect may block
			case errno != syscall.EINTR && errno != syscall.ENOENT:
				_ = syscall.Close(int(listener)) // which fails the calls to come
				return
			}
		}
	}()
	return nil
}

func (b broker) ioctl(request uintptr, argument unsafe.Pointer) syscall.Errno {
	_, _, errno := syscall.Syscall(syscall.SYS_IOCTL, b.listener, request, uintptr(argument))
	return errno
}

func (b broker) answer(n notification) {
	r := response{id: n.id}
	err := b.perform(n)
	errno, isErrno := err.(syscall.Errno) //nolint:errorlint // never wrapped
	if isErrno {
		r.errno = -int32(errno)
	} else if err != nil {
		r.flags = seccompContinue // not TCP; should it have become so meanwhile, Landlock denies it
	}
	_ = b.ioctl(seccompSend, unsafe.Pointer(&r)) // the caller may be gone
}

const errNotTCP = failure("not a TCP socket")

func (b broker) perform(n notification) error {
	fd, err := takeFile(statusField(n.thread, "\nTgid:\t"), int(int32(n.fd)))
	if err != nil {
		return err
	}
	defer syscall.Close(fd) //nolint:errcheck // a copy
	family, _ := syscall.GetsockoptInt(fd, syscall.SOL_SOCKET, syscall.SO_DOMAIN)
	isTCP := family == syscall.AF_INET || family == syscall.AF_INET6
	var address syscall.SockaddrInet6
	if n.call != syscall.SYS_LISTEN {
		if !isTCP {
			return errNotTCP
		}
		if address, err = readAddress(n, family); err != nil {
			return err
		}
	}
	// The thread's id was still its own while it was used.
	if errno := b.ioctl(seccompStillValid, unsafe.Pointer(&n.id)); errno != 0 {
		return errno
	}
	switch {
	case n.call == syscall.SYS_BIND:
		return bindLoopback(fd, family, address)
	case n.call == syscall.SYS_CONNECT:
		return b.connect(fd, family, address)
	case isTCP:
		return b.listen(fd, family, int(int32(n.pointer)))
	}
	return syscall.Listen(fd, int(int32(n.pointer)))
}

// Addresses are handled in IPv6's form.
var (
	loopback4 = [16]byte{10: 0xff, 11: 0xff, 12: 127, 15: 1}
	loopback6 = [16]byte{15: 1}
	any4      = [16]byte{10: 0xff, 11: 0xff}
)

// onLoopback turns "every interface" into loopback, and refuses any other address.
func onLoopback(fd int, address syscall.SockaddrInet6) (syscall.SockaddrInet6, error) {
	switch address.Addr {
	case loopback4, loopback6:
	case any4, [16]byte{}:
		address.Addr = loopback4
		if only6, _ := syscall.GetsockoptInt(fd, syscall.IPPROTO_IPV6, syscall.IPV6_V6ONLY); only6 == 1 {
			address.Addr = loopback6
		}
	default:
		return address, syscall.ENETUNREACH
	}
	return address, nil
}

func bindLoopback(fd, family int, address syscall.SockaddrInet6) error {
	address, err := onLoopback(fd, address)
	if err != nil {
		return syscall.EADDRNOTAVAIL
	}
	// It would let the command share the port of one of the user's servers.
	const reusePort = 15
	_ = syscall.SetsockoptInt(fd, syscall.SOL_SOCKET, reusePort, 0)
	if address.Port > 0 && address.Port < 1024 {
		return syscall.EACCES // the helper may have a right that the command has not
	}
	return syscall.Bind(fd, inFamily(family, address))
}

func (b broker) listen(fd, family, backlog int) error {
	if localAddress(fd).Port == 0 {
		if err := bindLoopback(fd, family, syscall.SockaddrInet6{}); err != nil {
			return err
		}
	}
	if address := localAddress(fd).Addr; address != loopback4 && address != loopback6 {
		return syscall.EACCES
	}
	err := syscall.Listen(fd, backlog)
	if err == nil {
		b.ports <- append(<-b.ports, localAddress(fd))
	}
	return err
}

func (b broker) connect(fd, family int, address syscall.SockaddrInet6) error {
	address, err := onLoopback(fd, address)
	if err != nil {
		return err
	}
	ports := <-b.ports
	b.ports <- ports
	for _, own := range ports {
		if own.Addr == address.Addr && own.Port == address.Port {
			return syscall.Connect(fd, inFamily(family, address))
		}
	}
	return syscall.ECONNREFUSED
}

func inFamily(family int, address syscall.SockaddrInet6) syscall.Sockaddr {
	if family == syscall.AF_INET {
		return &syscall.SockaddrInet4{Port: address.Port, Addr: [4]byte(address.Addr[12:])}
	}
	return &address
}

func localAddress(fd int) (address syscall.SockaddrInet6) {
	switch name, _ := syscall.Getsockname(fd); name := name.(type) {
	case *syscall.SockaddrInet4:
		address.Port, address.Addr = name.Port, any4
		copy(address.Addr[12:], name.Addr[:])
	case *syscall.SockaddrInet6:
		address.Port, address.Addr = name.Port, name.Addr
	}
	return address
}

// readAddress copies a call's address from the memory of its thread.
func readAddress(n notification, family int) (address syscall.SockaddrInet6, err error) {
	memory, err := syscall.Open("/proc/"+decimal(n.thread)+"/mem", syscall.O_RDONLY|syscall.O_CLOEXEC, 0)
	if err != nil {
		return address, err
	}
	defer syscall.Close(memory) //nolint:errcheck // only read
	var raw [syscall.SizeofSockaddrInet6]byte
	if _, err := syscall.Pread(memory, raw[:min(uint32(n.length), uint32(len(raw)))], int64(n.pointer)); err != nil {
		return address, syscall.EFAULT
	}
	if int(raw[0]) != family {
		return address, syscall.EAFNOSUPPORT
	}
	address.Port, address.Addr = int(raw[2])<<8|int(raw[3]), [16]byte(raw[8:24])
	if family == syscall.AF_INET {
		address.Addr = any4
		copy(address.Addr[12:], raw[4:8])
	}
	return address, nil
}

// takeFile returns a copy of a process's file descriptor.
func takeFile(pid, fd int) (int, error) {
	process, _, errno := syscall.Syscall(sysPidfdOpen, uintptr(pid), 0, 0)
	if errno != 0 {
		return -1, errno
	}
	defer syscall.Close(int(process)) //nolint:errcheck // only a handle
	taken, _, errno := syscall.Syscall(sysPidfdGetfd, process, uintptr(fd), 0)
	return int(taken), asError(errno)
}
