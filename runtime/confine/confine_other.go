//go:build !linux

package confine

import "syscall"

// Filter does nothing: only Linux has seccomp. The allowlist alone keeps a plan in.
func Filter() error { return nil }

// CapMemory does nothing: only Linux counts mapped memory against a limit.
func CapMemory(int64) error { return nil }

// DieWithParent does nothing. The child exits when its input closes.
func DieWithParent(*syscall.SysProcAttr) {}
