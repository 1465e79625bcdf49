//go:build !linux

package sandbox

import "net"

// AnnouncesWrites is false, since only Linux can hold a system call.
func (*Sandbox) AnnouncesWrites() bool { return false }

func announceWrites(*net.UnixConn, func(string, bool)) {}
