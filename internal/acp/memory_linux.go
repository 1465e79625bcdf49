package acp

import (
	"fmt"
	"os"
	"strings"
)

// freeMemory returns the bytes that new programs can use, within a container's limit.
func freeMemory() int64 {
	meminfo, _ := os.ReadFile("/proc/meminfo") // without it, one agent runs at a time
	_, available, _ := strings.Cut(string(meminfo), "MemAvailable:")
	free := leadingNumber(available) << 10
	for _, path := range []string{"/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"} {
		text, _ := os.ReadFile(path) // only one exists, and it may say "max"
		if limit := leadingNumber(string(text)); limit > 0 {
			free = min(free, limit)
		}
	}
	return free
}

func leadingNumber(text string) (n int64) {
	_, _ = fmt.Sscan(text, &n)
	return n
}
