package helper

import "syscall"

// endDescendants kills what the command left running, and returns when it is
// gone. Every orphan becomes the helper's child, so having no child is the proof.
func endDescendants(group int) {
	_ = syscall.Kill(-group, syscall.SIGKILL)
	for {
		switch pid, err := syscall.Wait4(-1, nil, syscall.WNOHANG|syscall.WALL, nil); {
		case err == syscall.ECHILD:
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
			if pid := leadingNumber([]byte(name)); pid > 0 && statusField(uint32(pid), "\nPPid:\t") == syscall.Getpid() {
				_ = syscall.Kill(pid, syscall.SIGKILL)
			}
		}
	}
}

// statusField returns the number after label in a process's status.
// The process's name comes earlier, but with its line breaks escaped.
func statusField(pid uint32, label string) int {
	return procField("/proc/"+decimal(pid)+"/status", label)
}

// procField returns the number after label near the start of a file, or -1.
func procField(path, label string) int {
	fd, err := syscall.Open(path, syscall.O_RDONLY|syscall.O_CLOEXEC, 0)
	if err != nil {
		return -1
	}
	defer syscall.Close(fd) //nolint:errcheck // only read
	var status [512]byte
	n, _ := syscall.Read(fd, status[:])
	for end := len(label); end <= n; end++ {
		if string(status[end-len(label):end]) == label {
			return leadingNumber(status[end:n])
		}
	}
	return -1
}

func decimal(n uint32) string {
	digit := string(rune('0' + n%10))
	if n < 10 {
		return digit
	}
	return decimal(n/10) + digit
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
