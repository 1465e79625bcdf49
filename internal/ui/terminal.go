package ui

import (
	"io/fs"
	"os"

	"golang.org/x/sys/unix"
	"golang.org/x/term"

	"swarm/internal/ui/format"
)

// holds asks about f's descriptor. Unlike f.Fd, it leaves the blocking mode alone.
func holds(f *os.File, test func(fd int) bool) (is bool) {
	conn, err := f.SyscallConn()
	return err == nil && conn.Control(func(fd uintptr) { is = test(int(fd)) }) == nil && is
}

func isTerminal(f *os.File) bool { return holds(f, term.IsTerminal) }

// inForeground reports whether f is a terminal that can be read. A job in the background would be stopped for trying.
func inForeground(f *os.File) bool {
	return holds(f, func(fd int) bool {
		group, err := unix.IoctlGetInt(fd, unix.TIOCGPGRP)
		return term.IsTerminal(fd) && (err != nil || group == unix.Getpgrp())
	})
}

func isPipe(f *os.File) bool {
	info, err := f.Stat()
	return err == nil && info.Mode()&(fs.ModeNamedPipe|fs.ModeSocket) != 0
}

func painter(f *os.File) format.Painter {
	return format.Painter(os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb" && isTerminal(f))
}
