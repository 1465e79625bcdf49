//go:build !linux

package gitcmd

import "syscall"

// endWithParent needs Linux. Elsewhere git finishes its one step by itself.
func endWithParent(*syscall.SysProcAttr) {}
