package helper

import (
	"runtime"
	"syscall"
	"unsafe"
)

// Without a network namespace, a test suite still needs to listen on loopback or
// a Unix socket and connect to itself, and must reach nothing else. Landlock denies
// the command every TCP bind and connect. Seccomp hands those calls, and listen, to the
// broker, which makes the harmless ones itself: on its own copy of the socket and of
// the address, so that the command cannot change them after they were checked.

const (
	seccompSetModeFilter = 1
	seccompNewListener   = 8
	seccompWaitKillable  = 32 // or a signal would restart a call that the broker has made
	seccompReceive       = 0xc0502100
	seccompSend          = 0xc0182101
	seccompStillValid    = 0x40082102
	seccompAddFile       = 0x40182103
	seccompAddAndSend    = 2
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
	fd, pointer uint64 // with length, the call's first three arguments
	length      uint64
	more        [3]uint64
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
	held     heldSockets
	// endpoints holds, in a channel for a lock, what the command has listened on.
	endpoints chan map[endpoint]bool
	writable  []string
	// guarded says that Landlock judges a connection to a Unix socket.
	guarded bool
}

// endpoint is a TCP address, or the name of a Unix socket.
type endpoint struct {
	address [16]byte
	port    int
	name    string
}

// startBroker applies the filter to the calling thread, and answers what it hands over.
func startBroker(program *syscall.SockFprog, rules Ruleset) error {
	const resolveUnix = 1 << 16
	b := broker{held: make(heldSockets, 1), endpoints: make(chan map[endpoint]bool, 1), writable: writableFolders(rules.Rules), guarded: rules.Handled&resolveUnix != 0}
	b.held <- map[uint64]heldSocket{}
	b.endpoints <- map[endpoint]bool{}
	listener, errno := listenTo(program)
	if errno != 0 {
		return errno
	}
	b.listener = listener
	go b.receive(func(n notification) { go b.answer(n) }) // a connect may block
	return nil
}

// receive hands each held call to take, until the filter has no process left.
func (b broker) receive(take func(notification)) {
	for b.awaitCall() {
		var n notification
		switch errno := b.ioctl(seccompReceive, unsafe.Pointer(&n)); {
		case errno == 0:
			take(n)
		case errno != syscall.EINTR && errno != syscall.ENOENT:
			_ = syscall.Close(int(b.listener)) // which fails the calls to come
			return
		}
	}
}

// awaitCall reports false once no call can come. On a recent kernel, receiving would then fail at once, again and again.
func (b broker) awaitCall() bool {
	const pollIn, pollHangUp = 1, 16
	ready := struct {
		fd             int32
		events, result int16
	}{fd: int32(b.listener), events: pollIn}
	_, _, _ = syscall.Syscall6(syscall.SYS_PPOLL, uintptr(unsafe.Pointer(&ready)), 1, 0, 0, 0, 0) // after a signal, receiving waits instead
	return ready.result&pollHangUp == 0
}

func (b broker) ioctl(request uintptr, argument unsafe.Pointer) syscall.Errno {
	_, _, errno := syscall.Syscall(syscall.SYS_IOCTL, b.listener, request, uintptr(argument))
	return errno
}

// give answers a call with a copy of fd, and returns the number that the command knows it by.
func (b broker) give(n notification, fd int, closeOnExec bool) (uint32, error) {
	request := struct {
		id                         uint64
		flags, source, _, newFlags uint32
	}{id: n.id, flags: seccompAddAndSend, source: uint32(fd)}
	if closeOnExec {
		request.newFlags = syscall.O_CLOEXEC
	}
	theirs, _, errno := syscall.Syscall(syscall.SYS_IOCTL, b.listener, seccompAddFile, uintptr(unsafe.Pointer(&request)))
	return uint32(theirs), asError(errno)
}

const (
	errAnswered = failure("the call has its answer")
	// errContinue leaves the call to the kernel. The command may have changed its
	// arguments by then, so it is only for what Landlock judges whatever they are.
	errContinue = failure("the kernel is to make the call")
)

func (b broker) answer(n notification) {
	r := response{id: n.id}
	switch err := b.perform(n).(type) { //nolint:errorlint // never wrapped
	case syscall.Errno:
		r.errno = -int32(err)
	case failure:
		if r.flags = seccompContinue; err == errAnswered {
			return
		}
	}
	_ = b.ioctl(seccompSend, unsafe.Pointer(&r)) // the caller may be gone
}

func (b broker) perform(n notification) error {
	switch n.call {
	case syscall.SYS_SOCKET:
		return b.makeSocket(n)
	case syscall.SYS_IOCTL:
		return b.openTerminal(n)
	}
	fd, inode := b.held.borrow(n)
	switch {
	case fd >= 0:
	case inode == 0:
		return syscall.ENOTSOCK
	case n.call == syscall.SYS_LISTEN:
		return nil // it listens already
	case n.call == syscall.SYS_BIND || b.guarded:
		return errContinue
	default:
		return syscall.EISCONN
	}
	defer syscall.Close(fd) //nolint:errcheck // a copy
	err := b.use(n, fd)
	if n.call != syscall.SYS_BIND && (err == nil || err == syscall.EINPROGRESS) { //nolint:errorlint // a bare Errno
		b.held.release(inode)
	}
	return err
}

// use makes a call of bind, listen or connect on the broker's copy of the socket.
func (b broker) use(n notification, fd int) error {
	family, _ := syscall.GetsockoptInt(fd, syscall.SOL_SOCKET, syscall.SO_DOMAIN)
	switch {
	case n.call == syscall.SYS_LISTEN:
		return b.listen(fd, family, int(int32(n.pointer)))
	case family == syscall.AF_UNIX && n.call == syscall.SYS_BIND:
		return errContinue
	case family == syscall.AF_UNIX:
		return b.connectUnix(n, fd)
	}
	address, err := readAddress(n, family)
	if err != nil {
		return err
	}
	// The thread's id was still its own while it was used.
	if errno := b.ioctl(seccompStillValid, unsafe.Pointer(&n.id)); errno != 0 {
		return errno
	}
	if n.call == syscall.SYS_CONNECT {
		return b.connect(fd, family, address)
	}
	held := <-b.held
	dropClosed(held) // one of them may hold the port
	b.held <- held
	return bindLoopback(fd, family, address)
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
	var own endpoint
	if family == syscall.AF_UNIX {
		name, _ := syscall.Getsockname(fd)
		if unix, ok := name.(*syscall.SockaddrUnix); ok {
			own.name = unix.Name
		}
	} else {
		if localAddress(fd).Port == 0 {
			if err := bindLoopback(fd, family, syscall.SockaddrInet6{}); err != nil {
				return err
			}
		}
		if own.address, own.port = localAddress(fd).Addr, localAddress(fd).Port; own.address != loopback4 && own.address != loopback6 {
			return syscall.EACCES
		}
	}
	endpoints := <-b.endpoints
	defer func() { b.endpoints <- endpoints }()
	err := syscall.Listen(fd, backlog)
	endpoints[own] = endpoints[own] || err == nil
	return err
}

func (b broker) listensOn(e endpoint) bool {
	endpoints := <-b.endpoints
	defer func() { b.endpoints <- endpoints }()
	return endpoints[e]
}

func (b broker) connect(fd, family int, address syscall.SockaddrInet6) error {
	address, err := onLoopback(fd, address)
	if err != nil {
		return err
	}
	if !b.listensOn(endpoint{address: address.Addr, port: address.Port}) {
		return syscall.ECONNREFUSED
	}
	return syscall.Connect(fd, inFamily(family, address))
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

// readMemory copies a call's address from the memory of its thread.
func readMemory(n notification, raw []byte) (int, error) {
	memory, err := syscall.Open("/proc/"+decimal(n.thread)+"/mem", syscall.O_RDONLY|syscall.O_CLOEXEC, 0)
	if err != nil {
		return 0, err
	}
	defer syscall.Close(memory) //nolint:errcheck // only read
	return syscall.Pread(memory, raw[:min(uint32(n.length), uint32(len(raw)))], int64(n.pointer))
}

func readAddress(n notification, family int) (address syscall.SockaddrInet6, err error) {
	var raw [syscall.SizeofSockaddrInet6]byte
	if _, err := readMemory(n, raw[:]); err != nil {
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

// listenTo applies a filter to the calling thread, and returns the listener for the calls that it hands over.
func listenTo(program *syscall.SockFprog) (uintptr, syscall.Errno) {
	sysSeccomp := uintptr(277)
	if runtime.GOARCH == "amd64" {
		sysSeccomp = 317
	}
	listener, _, errno := syscall.Syscall(sysSeccomp, seccompSetModeFilter, seccompNewListener|seccompWaitKillable, uintptr(unsafe.Pointer(program)))
	return listener, errno
}

// sendListener applies a filter whose calls swarm answers.
func sendListener(program *syscall.SockFprog) error {
	listener, errno := listenTo(program)
	if errno != 0 {
		return errno
	}
	defer syscall.Close(int(listener)) //nolint:errcheck // swarm has a copy
	return syscall.Sendmsg(toSwarm, []byte{0}, syscall.UnixRights(int(listener)), nil, 0)
}
