package acp

import "golang.org/x/sys/unix"

// freeMemory returns half the machine's memory: macOS keeps almost none free.
func freeMemory() int64 {
	total, _ := unix.SysctlUint64("hw.memsize") // without it, one agent runs at a time
	return int64(total / 2)
}
