//go:build !linux

package helper

import "syscall"

// Outside Linux the boundary is part of the command line, and the helper only supervises.

const rlimitTasks = 7 // RLIMIT_NPROC

func prepare(*Spec) error { return nil }

func hold() {}

func confine(*Spec) error { return nil }

func endDescendants(group int) { _ = syscall.Kill(-group, syscall.SIGKILL) }

func fullFolder([]Mount) (full string, room int64) { return "", 0 }

func awaitStop([]Mount) string {
	_, _ = read(make([]byte, 1))
	return ""
}
