package helper

import (
	"syscall"
	"unsafe"
)

// Package syscall predates these. The numbers are the same on every architecture.
const (
	sysOpenTree        = 428
	sysMoveMount       = 429
	sysCloseRange      = 436
	sysMountSetattr    = 442
	sysLandlockCreate  = 444
	sysLandlockAddRule = 445
	sysLandlockEnforce = 446

	rlimitTasks = 6 // RLIMIT_NPROC

	prSetChildSubreaper = 36
	prSetNoNewPrivs     = 38
	seccompModeFilter   = 2
	closeRangeCloexec   = 4
	capabilityVersion3  = 0x20080522
	openPath            = 0x200000
	landlockPathBeneath = 1

	// landlockFileAccess is the access that makes sense for a file: execute,
	// write, read, truncate, ioctl and connect.
	landlockFileAccess = 1<<0 | 1<<1 | 1<<2 | 1<<14 | 1<<15 | 1<<16
)

// prepare does what holds for the whole helper process.
func prepare(spec *Spec) error {
	// Whoever started swarm may have left descriptors open across exec.
	_, _, errno := syscall.Syscall(sysCloseRange, socket, 1<<32-1, closeRangeCloexec)
	if errno != 0 && spec.Seccomp != "" {
		return failed("closing inherited files", errno)
	}
	if len(spec.Mounts) > 0 {
		if err := buildRoot(spec.Mounts); err != nil {
			return err
		}
	}
	if spec.Loopback {
		if err := raiseLoopback(); err != nil {
			return failed("bringing up loopback", err)
		}
	}
	if err := prctl(prSetChildSubreaper, 1); err != nil {
		return failed("becoming a subreaper", err)
	}
	return failed("refusing tracers", prctl(syscall.PR_SET_DUMPABLE, 0))
}

// confine restricts the calling thread and whatever it starts.
func confine(spec *Spec) error {
	if spec.Seccomp == "" {
		return nil
	}
	if err := prctl(prSetNoNewPrivs, 1); err != nil {
		return failed("setting no_new_privs", err)
	}
	if spec.Landlock.Handled|spec.Landlock.Scoped != 0 {
		if err := enforce(spec.Landlock); err != nil {
			return failed("applying Landlock", err)
		}
	}
	// Under no_new_privs not even root gets them back on exec.
	header, none := [2]uint32{capabilityVersion3}, [6]uint32{}
	if _, _, errno := syscall.Syscall(syscall.SYS_CAPSET, uintptr(unsafe.Pointer(&header)), uintptr(unsafe.Pointer(&none)), 0); errno != 0 {
		return failed("dropping capabilities", errno)
	}
	filter := []byte(spec.Seccomp)
	program := syscall.SockFprog{Len: uint16(len(filter) / 8), Filter: (*syscall.SockFilter)(unsafe.Pointer(&filter[0]))}
	if spec.Announce {
		return failed("announcing writes", sendListener(&program))
	}
	if spec.Renames {
		return failed("holding renames", relayRenames(&program))
	}
	if spec.Broker {
		return failed("brokering loopback", startBroker(&program, spec.Landlock))
	}
	_, _, errno := syscall.Syscall(syscall.SYS_PRCTL, syscall.PR_SET_SECCOMP, seccompModeFilter, uintptr(unsafe.Pointer(&program)))
	return failed("applying seccomp", asError(errno))
}

func enforce(set Ruleset) error {
	attr := [3]uint64{set.Handled, set.HandledNet, set.Scoped}
	ruleset, _, errno := syscall.Syscall(sysLandlockCreate, uintptr(unsafe.Pointer(&attr)), unsafe.Sizeof(attr), 0)
	if errno != 0 {
		return errno
	}
	for _, rule := range set.Rules {
		fd, err := syscall.Open(rule.Path, openPath|syscall.O_CLOEXEC, 0)
		if err != nil {
			continue // what cannot be reached needs no rule
		}
		beneath := struct {
			access uint64
			fd     int32
		}{rule.Access & set.Handled, int32(fd)}
		if !isDir(fd) {
			beneath.access &= landlockFileAccess
		}
		_, _, errno := syscall.Syscall6(sysLandlockAddRule, ruleset, landlockPathBeneath, uintptr(unsafe.Pointer(&beneath)), 0, 0, 0)
		_ = syscall.Close(fd)
		if errno != 0 {
			return failed(rule.Path, errno)
		}
	}
	_, _, errno = syscall.Syscall(sysLandlockEnforce, ruleset, 0, 0)
	return asError(errno)
}

func raiseLoopback() error {
	fd, err := syscall.Socket(syscall.AF_INET, syscall.SOCK_DGRAM|syscall.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	request := struct {
		name  [16]byte
		flags uint16
		_     [22]byte
	}{name: [16]byte{'l', 'o'}, flags: syscall.IFF_UP}
	_, _, errno := syscall.Syscall(syscall.SYS_IOCTL, uintptr(fd), syscall.SIOCSIFFLAGS, uintptr(unsafe.Pointer(&request)))
	_ = syscall.Close(fd)
	return asError(errno)
}

func prctl(option, value uintptr) error {
	_, _, errno := syscall.Syscall6(syscall.SYS_PRCTL, option, value, 0, 0, 0, 0)
	return asError(errno)
}

func isDir(fd int) bool {
	var stat syscall.Stat_t
	return syscall.Fstat(fd, &stat) == nil && stat.Mode&syscall.S_IFMT == syscall.S_IFDIR
}

func asError(errno syscall.Errno) error {
	if errno == 0 {
		return nil
	}
	return errno
}
