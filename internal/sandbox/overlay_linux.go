package sandbox

import (
	"errors"
	"fmt"
	"maps"
	"net"
	"os"
	"slices"
	"strings"
	"unsafe"

	"golang.org/x/sys/unix"

	"swarm/internal/filetree"
	"swarm/internal/overlay"
	"swarm/internal/policy"
	"swarm/internal/sandbox/helper"
)

// startHolder returns a holder that has passed a trial in dir.
func (s *Sandbox) startHolder(b boundary, dir string) (*overlay.Holder, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	trial, err := os.MkdirTemp(dir, "trial")
	if err != nil {
		return nil, err
	}
	defer filetree.RemoveAll(trial) //nolint:errcheck // it holds a few empty files
	holder, err := overlay.NewHolder()
	if err != nil {
		return nil, err
	}
	if err := tryOverlay(b, holder, trial); err != nil {
		return nil, errors.Join(fmt.Errorf("a trial in %s failed: %w", dir, err), holder.Close())
	}
	var stat unix.Stat_t
	if unix.Stat(dir, &stat) == nil { // that trial asks more than canOverlay's
		_ = s.once(overlayTrial(stat), func() error { return nil })
	}
	return holder, nil
}

// tryOverlay does all that threads need of an overlay. Some file systems mount one and fail later.
func tryOverlay(b boundary, holder *overlay.Holder, dir string) (err error) {
	stack := overlay.Stack{dir + "/top", dir + "/base"}
	err = os.Mkdir(stack[0], 0o700)
	for _, folder := range []string{"/renamed", "/replaced"} {
		err = errors.Join(err, os.MkdirAll(stack[1]+folder, 0o700), os.WriteFile(stack[1]+folder+"/file", nil, 0o600))
	}
	if err != nil {
		return err
	}
	m, err := holder.Mount(dir+"/mount", stack)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, m.Close()) }()
	if err := errors.Join(os.RemoveAll(m.Path+"/replaced"), os.Mkdir(m.Path+"/replaced", 0o700)); err != nil {
		return err
	}
	v := &view{boundary: b, entries: []entry{{source: m.Path, target: "/trial", writable: true}}, command: Command{Dir: m.Path, overlays: holder}}
	if err := tryRename(v, "/trial/renamed"); err != nil {
		return err
	}
	changes, err := stack.Changes()
	if err == nil && !slices.Equal(slices.Concat(changes.Added, slices.Sorted(maps.Keys(changes.Gone))), []string{"renamed.new", "renamed", "renamed/file", "replaced/file"}) {
		return errors.New("the overlay does not record changes as expected")
	}
	return err
}

// holdRenames hands each rename to the filter's listener.
func (f *filter) holdRenames() {
	for _, call := range writingCalls() {
		if call.moves {
			f.answerIf(unix.SECCOMP_RET_USER_NOTIF, call.number)
		}
	}
}

// serveRenames returns a function that answers the helper until it has ended.
func serveRenames(from *net.UnixConn, c Command, spec *helper.Spec) (serve func(), err error) {
	raw, err := from.SyscallConn()
	if err != nil {
		return nil, err
	}
	_ = raw.Control(func(fd uintptr) { err = unix.SetsockoptInt(int(fd), unix.SOL_SOCKET, unix.SO_PASSCRED, 1) }) // it is open
	m, tree := c.renamesIn(), slices.IndexFunc(spec.Mounts, func(m helper.Mount) bool { return m.Source == c.Dir })
	return func() {
		defer from.Close() //nolint:errcheck // it buffers nothing
		for {
			var held heldCall
			credentials := make([]byte, unix.CmsgSpace(unix.SizeofUcred))
			_, n, _, _, err := from.ReadMsgUnix(unsafe.Slice((*byte)(unsafe.Pointer(&held)), unsafe.Sizeof(held)), credentials)
			messages, _ := unix.ParseSocketControlMessage(credentials[:max(n, 0)])
			if err != nil || len(messages) == 0 {
				return
			}
			if caller, err := unix.ParseUnixCredentials(&messages[0]); err == nil {
				held.thread = uint32(caller.Pid)
				held.allowRename(m, spec.Mounts[tree].Target)
			}
			_, _ = from.Write([]byte{0}) // the helper may be gone
		}
	}, err
}

// allowRename lets the kernel move the folders of an overlay that a held call names. Commands see the overlay at seenAt.
func (h *heldCall) allowRename(m *overlay.Mount, seenAt string) {
	var paths []string
	for _, call := range writingCalls() {
		if call.number == h.number {
			paths = h.paths(call)
		}
	}
	outside := func(path string) bool { return !strings.HasPrefix(path, seenAt+"/") }
	if len(paths) != 2 || slices.ContainsFunc(paths, outside) || policy.Within(paths[0], paths[1]) || policy.Within(paths[1], paths[0]) {
		return // the call fails on any folder, or does nothing
	}
	if h.number != unix.SYS_RENAMEAT2 || h.arguments[4]&unix.RENAME_EXCHANGE == 0 {
		paths = paths[:1]
	}
	for _, path := range paths {
		if h.seesPlainFolder(path) {
			_ = m.AllowRename(path[len(seenAt)+1:]) // then the command gets the kernel's error
		}
	}
}

// seesPlainFolder reports whether a path is a folder that the caller could rename. A sandbox
// of the command's own may have mounted it, and replacing the folder would undo that.
func (h *heldCall) seesPlainFolder(path string) bool {
	path = fmt.Sprint("/proc/", h.thread, "/root", path)
	var file unix.Statx_t
	var mount unix.Statfs_t
	return unix.Statx(unix.AT_FDCWD, path, unix.AT_SYMLINK_NOFOLLOW, unix.STATX_TYPE, &file) == nil &&
		file.Mode&unix.S_IFMT == unix.S_IFDIR && file.Attributes&unix.STATX_ATTR_MOUNT_ROOT == 0 &&
		unix.Statfs(path, &mount) == nil && mount.Flags&unix.ST_RDONLY == 0
}
