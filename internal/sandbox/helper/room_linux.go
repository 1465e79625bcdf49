package helper

import "syscall"

// Many commands exit with 0 after a write has failed, and then free the space again. So a folder in
// memory counts as full a little early, and the helper looks again before the rest could be filled.
const (
	leastRoom    = 64 << 20
	fastestWrite = 16 // bytes in a nanosecond
	shortestWait = 2_000_000
)

// fullFolder returns a folder in memory that is full, or else the least room that any has.
func fullFolder(mounts []Mount) (full string, room int64) {
	room = 1 << 40
	for i, m := range mounts {
		var stat syscall.Statfs_t
		if m.Kind != Memory || isCovered(m, mounts[i+1:]) || syscall.Statfs(m.Target, &stat) != nil {
			continue
		}
		free := int64(stat.Bavail) * stat.Bsize
		if free < min(leastRoom, int64(stat.Blocks)*stat.Bsize/2) || stat.Files > 0 && stat.Ffree == 0 {
			return m.Target, 0
		}
		room = min(room, free)
	}
	return "", room
}

func isCovered(m Mount, later []Mount) bool {
	for _, other := range later {
		if other.Target == m.Target {
			return true
		}
	}
	return false
}

// awaitStop returns a folder in memory once it is full, or "" once swarm has closed the socket.
func awaitStop(mounts []Mount) string {
	for {
		full, room := fullFolder(mounts)
		if full != "" {
			return full
		}
		wait := syscall.NsecToTimeval(max(room/fastestWrite, shortestWait))
		var ready syscall.FdSet
		ready.Bits[0] = 1 << socket
		if n, err := syscall.Select(socket+1, &ready, nil, nil, &wait); n != 0 && err != syscall.EINTR {
			return ""
		}
	}
}
