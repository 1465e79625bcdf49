package helper

import "syscall"

// The broker makes each stream socket for the command and keeps a copy, until
// the socket listens or connects. It could take a copy when it needs one, but
// Docker forbids that.

// heldSocket is the broker's copy of a socket, and where it put the command's.
type heldSocket struct {
	copy int
	path string // under /proc
}

// heldSockets holds them by inode, in a channel for a lock.
type heldSockets chan map[uint64]heldSocket

const manyHeld = 256

// makeSocket answers a call of socket.
func (b broker) makeSocket(n notification) error {
	fd, err := syscall.Socket(int(int32(n.fd)), int(int32(n.pointer))|syscall.SOCK_CLOEXEC, int(int32(n.length)))
	if err != nil {
		return err
	}
	var stat syscall.Stat_t
	_ = syscall.Fstat(fd, &stat) // it is open
	process := statusField(n.thread, "\nTgid:\t")
	held := <-b.held // taken first, so that the command's next call finds the socket
	defer func() { b.held <- held }()
	if len(held) >= manyHeld {
		dropClosed(held)
	}
	theirs, err := b.give(n, fd, n.pointer&syscall.SOCK_CLOEXEC != 0)
	if err != nil {
		_ = syscall.Close(fd)
		return err
	}
	held[stat.Ino] = heldSocket{fd, procPath(uint32(process), "fd", theirs)}
	return errAnswered
}

// borrow returns a copy of the socket that a call names, or -1 if it is not held. Close it.
func (h heldSockets) borrow(n notification) (fd int, inode uint64) {
	var stat syscall.Stat_t
	if syscall.Stat(procPath(n.thread, "fd", uint32(n.fd)), &stat) != nil || stat.Mode&syscall.S_IFMT != syscall.S_IFSOCK {
		return -1, 0
	}
	held := <-h
	defer func() { h <- held }()
	socket, ok := held[stat.Ino]
	if !ok {
		return -1, stat.Ino
	}
	fd, _ = syscall.Dup(socket.copy)
	return fd, stat.Ino
}

// release closes the broker's copy, so that the socket ends when the command closes it.
func (h heldSockets) release(inode uint64) {
	held := <-h
	if socket, ok := held[inode]; ok {
		_ = syscall.Close(socket.copy)
		delete(held, inode)
	}
	h <- held
}

// dropClosed releases the sockets that the command has closed unused, such as one that found a free port.
func dropClosed(held map[uint64]heldSocket) {
	for inode, socket := range held {
		var stat syscall.Stat_t
		if syscall.Stat(socket.path, &stat) != nil || stat.Ino != inode {
			_ = syscall.Close(socket.copy)
			delete(held, inode)
		}
	}
}

// connectUnix connects to a socket in a folder that the command can write, or to an abstract one of its own.
func (b broker) connectUnix(n notification, fd int) error {
	var raw [syscall.SizeofSockaddrUnix]byte
	size, err := readMemory(n, raw[:])
	if err != nil || size < 3 {
		return syscall.EINVAL
	}
	name := string(raw[2:size])
	if name[0] == 0 {
		if !b.listensOn(endpoint{name: "@" + name[1:]}) {
			return syscall.ECONNREFUSED
		}
		return syscall.Connect(fd, &syscall.SockaddrUnix{Name: "@" + name[1:]})
	}
	for i := range len(name) {
		if name[i] == 0 {
			name = name[:i]
			break
		}
	}
	if name[0] != '/' {
		name = "/proc/" + decimal(n.thread) + "/cwd/" + name
	}
	// The handle pins the file, so no link can be swapped between the check and the connection.
	file, err := syscall.Open(name, openPath|syscall.O_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer syscall.Close(file) //nolint:errcheck // only a handle
	handle := "/proc/self/fd/" + decimal(uint32(file))
	found := readLink(handle)
	for _, dir := range b.writable {
		if len(found) > len(dir) && found[:len(dir)+1] == dir+"/" {
			return syscall.Connect(fd, &syscall.SockaddrUnix{Name: handle})
		}
	}
	return syscall.EACCES
}

// writableFolders returns the real paths of the folders in which the rules let a command make a socket.
func writableFolders(rules []Rule) (dirs []string) {
	const makeSocket = 1 << 9
	for _, rule := range rules {
		if rule.Access&makeSocket == 0 {
			continue
		}
		if fd, err := syscall.Open(rule.Path, openPath|syscall.O_DIRECTORY|syscall.O_CLOEXEC, 0); err == nil {
			if dir := readLink("/proc/self/fd/" + decimal(uint32(fd))); dir != "" {
				dirs = append(dirs, dir)
			}
			_ = syscall.Close(fd)
		}
	}
	return dirs
}

func readLink(path string) string {
	var target [syscall.PathMax]byte
	n, _ := syscall.Readlink(path, target[:])
	return string(target[:max(n, 0)])
}

// openTerminal answers TIOCGPTPEER: it opens the other end of a terminal that the
// command has made. Landlock could allow only all of /dev/pts, the user's terminals too.
func (b broker) openTerminal(n notification) error {
	index := func() int { return procField(procPath(n.thread, "fdinfo", uint32(n.fd)), "\ntty-index:\t") }
	number := index()
	if number < 0 {
		return syscall.ENOTTY
	}
	flags := int(n.length) & (syscall.O_ACCMODE | syscall.O_NONBLOCK)
	fd, err := syscall.Open("/dev/pts/"+decimal(uint32(number)), flags|syscall.O_NOCTTY|syscall.O_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer syscall.Close(fd) //nolint:errcheck // the command has its own
	if index() != number {  // it was closed meanwhile, so the number may be someone else's
		return syscall.EIO
	}
	if _, err := b.give(n, fd, n.length&syscall.O_CLOEXEC != 0); err != nil {
		return err
	}
	return errAnswered
}

func procPath(pid uint32, folder string, fd uint32) string {
	return "/proc/" + decimal(pid) + "/" + folder + "/" + decimal(fd)
}
