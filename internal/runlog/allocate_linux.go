package runlog

import (
	"os"
	"syscall"
)

// allocate is several milliseconds quicker than writing, where the file system has it.
func allocate(file *os.File) error { return syscall.Fallocate(int(file.Fd()), 0, 0, reserveSize) }
