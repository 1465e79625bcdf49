package userns

import (
	"errors"
	"fmt"
	"os"
	"os/exec"

	"golang.org/x/sys/unix"
)

// Start starts cmd in a new user namespace, and in the others that its SysProcAttr names. There it is the
// given user, and has only its AmbientCaps. It must wait for a word from the caller before it does anything.
//
// Go can map the IDs itself, but then copies all of this process's page tables for the child, which can take
// longer than a command does. So the child borrows the memory until exec, as any other does, and is mapped after that.
func Start(cmd *exec.Cmd, user int) error {
	cmd.SysProcAttr.Cloneflags |= unix.CLONE_NEWUSER | unix.CLONE_VM | unix.CLONE_VFORK
	if err := cmd.Start(); err != nil {
		return fmt.Errorf("making namespaces: %w", err)
	}
	for _, file := range []struct{ name, content string }{
		{"uid_map", fmt.Sprintln(user, os.Geteuid(), 1)},
		{"setgroups", "deny"},
		{"gid_map", fmt.Sprintln(os.Getegid(), os.Getegid(), 1)},
	} {
		if err := os.WriteFile(fmt.Sprintf("/proc/%d/%s", cmd.Process.Pid, file.name), []byte(file.content), 0); err != nil {
			err = errors.Join(err, cmd.Process.Kill())
			_ = cmd.Wait() // it says that it was killed
			return fmt.Errorf("making namespaces: %w", err)
		}
	}
	return nil
}
