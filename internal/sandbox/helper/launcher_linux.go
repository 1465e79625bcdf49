package helper

import "syscall"

// launch starts the helper in new namespaces, and ends as that does. Go copies all of a process's
// page tables to start a child in a user namespace. For swarm itself, that can take longer than the command.
func launch() {
	number := func(variable string) int {
		text, _ := syscall.Getenv(variable)
		return leadingNumber([]byte(text))
	}
	const capDacOverride, capNetAdmin, capSysAdmin = 1, 12, 21
	group := syscall.Getegid()
	pid, err := syscall.ForkExec("/proc/self/exe", []string{"sandbox-helper"}, &syscall.ProcAttr{
		Env:   []string{Variable + "=1", "GOMAXPROCS=1"},
		Files: []uintptr{0, 1, 2}, // the others that swarm gave stay open too
		Sys: &syscall.SysProcAttr{
			Cloneflags:  uintptr(number(FlagsVariable)),
			UidMappings: []syscall.SysProcIDMap{{ContainerID: number(UserVariable), HostID: syscall.Geteuid(), Size: 1}},
			GidMappings: []syscall.SysProcIDMap{{ContainerID: group, HostID: group, Size: 1}},
			AmbientCaps: []uintptr{capSysAdmin, capNetAdmin, capDacOverride}, // an overlay needs the last
		},
	})
	if err != nil {
		_, _ = readSpec() // or swarm would meet a reset in place of the report
		report := Report{Failure: failed("making namespaces", err).Error()}
		_, _ = syscall.Write(socket, encode(report.fields)) // swarm may be gone
		syscall.Exit(0)
	}
	for fd := range MaxFiles {
		_ = syscall.Close(fd)
	}
	var status syscall.WaitStatus
	for err = syscall.EINTR; err == syscall.EINTR; {
		_, err = syscall.Wait4(pid, &status, 0, nil)
	}
	if status.Signaled() {
		syscall.Exit(128 + int(status.Signal()))
	}
	syscall.Exit(status.ExitStatus())
}
