package helper

import "syscall"

// endDescendants kills what the command left running, and returns when it is
// gone. Every orphan becomes the helper's child, so having no child is the proof.
func endDescendants(group int) {
	_ = syscall.Kill(-group, syscall.SIGKILL)
	for {
		switch pid, err := syscall.Wait4(-1, nil, syscall.WNOHANG|syscall.WALL, nil); {
		case err == syscall.ECHILD: //nolint:errorlint // a bare Errno
			return
		case pid > 0:
			continue
		}
		if syscall.Getpid() == 1 { // the first process of its own pid namespace
			_ = syscall.Kill(-1, syscall.SIGKILL)
		} else {
			killChildren()
		}
		_ = syscall.Nanosleep(&syscall.Timespec{Nsec: 500_000}, nil)
	}
}

// killChildren kills the processes whose parent is the helper. Their ids cannot
// pass to another process before the helper has reaped them.
func killChildren() {
	proc, err := syscall.Open("/proc", syscall.O_RDONLY|syscall.O_DIRECTORY, 0)
	if err != nil {
		return
	}
	defer syscall.Close(proc) //nolint:errcheck // only read
	buffer := make([]byte, 32<<10)
	for {
		n, _ := syscall.ReadDirent(proc, buffer)
		if n <= 0 {
			return
		}
		_, _, names := syscall.ParseDirent(buffer[:n], -1, nil)
		for _, name := range names {
			if pid := leadingNumber([]byte(name)); pid > 0 && parentOf(name) == syscall.Getpid() {
				_ = syscall.Kill(pid, syscall.SIGKILL)
			}
		}
	}
}

// parentOf reads PPID from "PID (NAME) S PPID ...", where NAME may hold anything.
func parentOf(pid string) int {
	fd, err := syscall.Open("/proc/"+pid+"/stat", syscall.O_RDONLY, 0)
	if err != nil {
		return 0
	}
	defer syscall.Close(fd) //nolint:errcheck // only read
	var stat [256]byte
	n, _ := syscall.Read(fd, stat[:])
	for i := n - len(") S "); i >= 0; i-- {
		if stat[i] == ')' {
			return leadingNumber(stat[i+len(") S ") : n])
		}
	}
	return 0
}

func leadingNumber(text []byte) int {
	n := 0
	for _, c := range text {
		if c < '0' || c > '9' {
			break
		}
		n = n*10 + int(c-'0')
	}
	return n
}
