package overlay

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"

	"golang.org/x/sys/unix"

	"swarm/internal/disk"
	"swarm/internal/sandbox/helper"
)

// A Holder mounts stacks. It is safe from many goroutines. If its process is
// killed, swarm can still use the mounts, but no further command can.
type Holder struct {
	process *exec.Cmd
	mounts  sync.Map // by Path

	mu     sync.Mutex
	socket *net.UnixConn
}

// A Mount is the view of a stack.
type Mount struct {
	Stack
	// Path is where swarm finds it. Resolve it only with disk.RealPath, and start no program in it.
	Path string

	holder *Holder
	dir    string
	handle *os.File
	moving sync.Mutex // held while a folder's files are between two names
}

// Mount mounts a stack. dir is a new folder for the mount's own files, on the top layer's file
// system. The paths from there to the layers must be of plain names. Close the mount, then delete dir.
func (h *Holder) Mount(dir string, s Stack) (*Mount, error) {
	layers := make([]string, len(s))
	for i, layer := range s {
		layers[i], _ = filepath.Rel(dir, layer) // both are absolute
	}
	// A descriptor's number is used again, so the name keeps a stale Path from leading to another mount.
	name := "tree-" + strings.ToLower(rand.Text()[:8])
	if err := errors.Join(os.Mkdir(dir, 0o700), os.Mkdir(dir+"/work", 0o700), os.Mkdir(dir+"/"+name, 0o700)); err != nil {
		return nil, err
	}
	// Without volatile, unmounting would sync the whole file system.
	options := fmt.Sprintf("userxattr,volatile,workdir=work,upperdir=%s,lowerdir=%s", layers[0], strings.Join(layers[1:], ":"))
	handle, err := h.ask(helper.Request{Dir: dir, Target: name, Options: options})
	if err != nil {
		return nil, err
	}
	_ = os.Chmod(dir+"/work/work", 0o700) // the kernel gives it no permissions, which would stop rm -r after a kill
	m := &Mount{Stack: s, Path: disk.Through(handle) + "/" + name, holder: h, dir: dir, handle: handle}
	h.mounts.Store(m.Path, m)
	return m, nil
}

// At returns the mount with this Path, or nil. A nil Holder has none.
func (h *Holder) At(path string) *Mount {
	if h == nil {
		return nil
	}
	found, _ := h.mounts.Load(path)
	m, _ := found.(*Mount)
	return m
}

// ask returns the descriptor with which the holder answers.
func (h *Holder) ask(request helper.Request) (*os.File, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	data, rights := make([]byte, 8<<10), make([]byte, unix.CmsgSpace(4))
	_, _ = h.socket.Write(request.Encode()) // if the holder is gone, so is its answer
	n, size, _, _, _ := h.socket.ReadMsgUnix(data, rights)
	report, whole := helper.DecodeReport(data[:max(n, 0)])
	switch {
	case !whole:
		return nil, errors.New("the process that holds the worktrees' mounts has ended")
	case report.Failure != "":
		return nil, errors.New(report.Failure)
	}
	if messages, _ := unix.ParseSocketControlMessage(rights[:size]); len(messages) > 0 {
		if fds, _ := unix.ParseUnixRights(&messages[0]); len(fds) > 0 {
			return os.NewFile(uintptr(fds[0]), request.Target), nil
		}
	}
	return nil, fmt.Errorf("receiving a mount: %w", unix.EMFILE)
}

// Close ends the holder.
func (h *Holder) Close() error { return errors.Join(h.socket.Close(), h.process.Wait()) }

// Clone returns a copy of the mount that is attached nowhere, for one command's sandbox.
func (m *Mount) Clone() (*os.File, error) {
	return m.holder.ask(helper.Request{Dir: m.dir, Target: filepath.Base(m.Path)})
}

// Lift brings a file into the top layer, if a lower one has it. Commands may be running.
func (m *Mount) Lift(name string) error {
	return m.lift(name, func(string, fs.FileInfo) error {
		root, err := os.OpenRoot(m.Path)
		if err != nil {
			return err
		}
		return errors.Join(root.Lchown(name, -1, -1), root.Close()) // the kernel copies a file for any change, even none
	})
}

// Close unmounts the stack. Its layers stay.
func (m *Mount) Close() error {
	m.holder.mounts.Delete(m.Path)
	// Removing a mount point takes the mount out of every other namespace.
	return errors.Join(m.handle.Close(), os.Remove(m.dir+"/"+filepath.Base(m.Path)))
}
