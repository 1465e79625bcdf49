package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
)

// memoryOf returns a size from one of a process's files in /proc, in bytes.
// It is 0 if the process has ended, or the system has no /proc.
func memoryOf(pid int, file, field string) int64 {
	text, _ := os.ReadFile(fmt.Sprintf("/proc/%d/%s", pid, file))
	var kilobytes int64
	if _, rest, found := strings.Cut(string(text), "\n"+field+":"); found {
		_, _ = fmt.Sscan(rest, &kilobytes)
	}
	return kilobytes << 10
}

// familyMemory returns the memory of a process and its descendants, with shared pages counted once.
func familyMemory(pid int) int64 {
	total, command := memoryOf(pid, "smaps_rollup", "Pss"), commandOf(pid)
	lists, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/children", pid))
	for _, list := range lists {
		children, _ := os.ReadFile(list)
		for field := range strings.FieldsSeq(string(children)) {
			// Until it has started its own program, a child has its parent's very memory.
			if child, err := strconv.Atoi(field); err == nil && commandOf(child) != command {
				total += familyMemory(child)
			}
		}
	}
	return total
}

func commandOf(pid int) string {
	line, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", pid)) // it may have ended
	return string(line)
}
