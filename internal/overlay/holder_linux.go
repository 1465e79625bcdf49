package overlay

import (
	"errors"
	"net"
	"os"
	"os/exec"
	"syscall"

	"golang.org/x/sys/unix"

	"swarm/internal/sandbox/helper"
	"swarm/internal/userns"
)

// NewHolder starts a holder, which ends with Close or with swarm.
func NewHolder() (*Holder, error) {
	fds, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_SEQPACKET|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	ours, theirs := os.NewFile(uintptr(fds[0]), "holder"), os.NewFile(uintptr(fds[1]), "swarm")
	defer ours.Close()   //nolint:errcheck // nothing was written
	defer theirs.Close() //nolint:errcheck // nothing was written
	socket, err := net.FileConn(ours)
	if err != nil {
		return nil, err
	}
	process := &exec.Cmd{
		Path: "/proc/self/exe", Args: []string{"overlay-holder"}, Dir: "/", ExtraFiles: []*os.File{theirs},
		Env: []string{helper.Variable + "=" + helper.AsHolder, "GOMAXPROCS=1"},
		SysProcAttr: &syscall.SysProcAttr{
			Setsid:      true, // so that it outlasts Ctrl-C
			Cloneflags:  unix.CLONE_NEWNS,
			AmbientCaps: []uintptr{unix.CAP_SYS_ADMIN, unix.CAP_DAC_OVERRIDE}, // the kernel's work folder has no permissions
		},
	}
	if err := userns.Start(process, os.Geteuid()); err != nil {
		return nil, errors.Join(err, socket.Close())
	}
	return &Holder{process: process, socket: socket.(*net.UnixConn)}, nil
}
