// Package confine puts the kernel's limits on the process that runs a plan: a
// filter that allows it no file, program or socket, and a cap on its memory.
// They hold whatever the plan manages to call.
package confine

import (
	"fmt"
	"io"
	"os"
	"syscall"
	"time"

	"swarm/runtime/rtype"
)

// CPUTime returns the processor time that this process has used.
func CPUTime() time.Duration {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // it cannot fail with these arguments
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// ReadInherited returns the content of an inherited file, and closes it. A
// regular file is mapped, not copied, so it must not change afterwards.
func ReadInherited(fd int) (content string, mapped bool, err error) {
	file := os.NewFile(uintptr(fd), "the context")
	defer file.Close() //nolint:errcheck // it was only read
	info, err := file.Stat()
	if err != nil {
		return "", false, err
	}
	if info.Mode().IsRegular() && info.Size() > 0 {
		pages, err := syscall.Mmap(fd, 0, int(info.Size()), syscall.PROT_READ, syscall.MAP_PRIVATE)
		if err != nil {
			return "", false, fmt.Errorf("mapping the context: %w", err)
		}
		return rtype.String(pages), true, nil
	}
	all, err := io.ReadAll(file)
	return rtype.String(all), false, err
}
