package sandbox

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

// limits cap one command, far above what a build needs, so that it cannot take the machine down.
//
// The kernel's own cap on memory counts what is reserved, which sanitizers and
// JavaScript engines do by the terabyte, and its cap on processes does not hold
// for root. So swarm watches both from outside. That needs Linux's /proc.
type limits struct {
	memory    int64 // in bytes, of all its processes
	processes int
}

const (
	maxProcesses = 4096
	maxTasks     = 32768 // threads too; the kernel holds a fork bomb to it between two looks
	watchPeriod  = 250 * time.Millisecond
)

var machineLimits = sync.OnceValue(func() limits {
	total := procNumber("/proc/meminfo", "MemTotal:") << 10
	own, _ := os.ReadFile("/proc/self/cgroup") // there may be none
	_, group, _ := strings.Cut(string(own), "0::")
	for _, file := range []string{strings.TrimSpace(group) + "/memory.max", "/memory.max", "/memory/memory.limit_in_bytes"} {
		if limit := procNumber("/sys/fs/cgroup"+file, ""); limit > 0 {
			total = min(total, limit)
		}
	}
	return limits{memory: total / 4 * 3, processes: maxProcesses}
})

// maxFileSize returns the cap on one file: half of the room that is left beside dir, from 1 GB to 64.
func maxFileSize(dir string) uint64 {
	var disk unix.Statfs_t
	_ = unix.Statfs(dir, &disk) // then the lowest cap holds
	return min(max(disk.Bavail*uint64(disk.Bsize)/2, 1<<30), 64<<30)
}

// watch returns which limit the descendants of a process have passed, or "" once done is closed.
func (l limits) watch(pid int, done <-chan struct{}) string {
	ticker := time.NewTicker(watchPeriod)
	defer ticker.Stop()
	for {
		select {
		case <-done:
			return ""
		case <-ticker.C:
		}
		pids := descendants(strconv.Itoa(pid), l.processes+1)
		if len(pids) > l.processes {
			return fmt.Sprintf("it had over %d processes", l.processes)
		}
		// The first sum is quick, but counts a page that forked processes share once for each.
		if sumOf(pids, "status", "RssAnon:", "RssShmem:", "VmSwap:") > l.memory && sumOf(pids, "smaps_rollup", "Pss_Anon:", "Pss_Shmem:", "SwapPss:") > l.memory {
			return fmt.Sprintf("it used over %d MB, three quarters of this machine's memory", l.memory>>20)
		}
	}
}

// descendants lists the processes below one, and stops once it has found enough.
func descendants(pid string, enough int) []string {
	pids := []string{pid}
	for i := 0; i < len(pids) && len(pids) <= enough; i++ {
		threads, _ := os.ReadDir("/proc/" + pids[i] + "/task") // it may have ended
		for _, thread := range threads {
			children, _ := os.ReadFile("/proc/" + pids[i] + "/task/" + thread.Name() + "/children")
			pids = append(pids, strings.Fields(string(children))...)
		}
	}
	return pids[1:]
}

// sumOf adds up, in bytes, the sizes that one of each process's files gives.
func sumOf(pids []string, file string, labels ...string) (sum int64) {
	for _, pid := range pids {
		sum += procNumber("/proc/"+pid+"/"+file, labels...) << 10
	}
	return sum
}

// procNumber adds up the numbers that follow the labels in a file. What is missing counts as 0.
func procNumber(path string, labels ...string) (sum int64) {
	text, _ := os.ReadFile(path)
	for _, label := range labels {
		var n int64
		_, rest, _ := strings.Cut("\n"+string(text), "\n"+label)
		_, _ = fmt.Sscan(rest, &n)
		sum += n
	}
	return sum
}
