package confine

import (
	"fmt"
	"os"
	"runtime/debug"
	"slices"
	"strings"
	"syscall"

	seccomp "github.com/elastic/go-seccomp-bpf"
)

// allowedCalls is what Go's run time, and C's under cgo, need for memory,
// threads, signals, time, and the descriptors that are already open.
const allowedCalls = `
	brk madvise mmap mprotect mremap munmap
	exit exit_group futex getpid gettid rseq sched_getaffinity sched_yield set_robust_list
	restart_syscall rt_sigaction rt_sigprocmask rt_sigreturn sigaltstack
	clock_gettime clock_nanosleep getrandom getrusage gettimeofday nanosleep
	close epoll_create1 epoll_ctl epoll_pwait eventfd2 fstat read write`

// Filter makes every other system call fail, in all threads and for good.
func Filter() error {
	allowIf := func(name string, operation seccomp.Operation, firstArgument int) seccomp.SyscallGroup {
		condition := seccomp.Condition{Argument: 0, Operation: operation, Value: uint64(firstArgument)}
		call := seccomp.NameWithConditions{Name: name, Conditions: seccomp.ArgumentConditions{condition}}
		return seccomp.SyscallGroup{Action: seccomp.ActionAllow, NamesWithCondtions: []seccomp.NameWithConditions{call}}
	}
	err := seccomp.LoadFilter(seccomp.Filter{
		NoNewPrivs: true,
		Flag:       seccomp.FilterFlagTSync,
		Policy: seccomp.Policy{
			DefaultAction: seccomp.ActionErrno,
			Syscalls: []seccomp.SyscallGroup{
				{Action: seccomp.ActionAllow, Names: strings.Fields(allowedCalls)},
				// A filter cannot read clone3's flags. Told that there is no such call, C falls back on clone.
				{Action: seccomp.ActionErrno | seccomp.Action(syscall.ENOSYS), Names: []string{"clone3"}},
				allowIf("clone", seccomp.BitsSet, syscall.CLONE_THREAD),
				allowIf("tgkill", seccomp.Equal, os.Getpid()),
				allowIf("prlimit64", seccomp.Equal, 0),
			},
		},
	})
	if err != nil {
		return fmt.Errorf("installing the seccomp filter: %w", err)
	}
	return nil
}

// CapMemory makes allocation fail beyond so many bytes, or a lower hard limit.
func CapMemory(bytes int64) error {
	if info, ok := debug.ReadBuildInfo(); ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		return nil // the race detector's shadow memory would count
	}
	var limit syscall.Rlimit
	if err := syscall.Getrlimit(syscall.RLIMIT_DATA, &limit); err != nil {
		return err
	}
	limit.Cur = min(uint64(bytes), limit.Max)
	return syscall.Setrlimit(syscall.RLIMIT_DATA, &limit)
}

// DieWithParent has the kernel kill a child when the thread that starts it ends.
func DieWithParent(attributes *syscall.SysProcAttr) { attributes.Pdeathsig = syscall.SIGKILL }
