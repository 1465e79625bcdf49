package sandbox

import "golang.org/x/sys/unix"

// olderWritingCalls are those that take no folder to start from.
func olderWritingCalls() []writingCall {
	first, followed, both := []pathArgument{{none, 0, false}}, []pathArgument{{none, 0, true}}, []pathArgument{{none, 0, false}, {none, 1, false}}
	return []writingCall{
		{unix.SYS_OPEN, followed, 1, false},
		{unix.SYS_CREAT, followed, none, false},
		{unix.SYS_CHMOD, followed, none, false},
		{unix.SYS_UNLINK, first, none, false},
		{unix.SYS_SYMLINK, both[1:], none, false},
		{unix.SYS_LINK, both, none, false},
		{unix.SYS_RENAME, both, none, true},
	}
}
