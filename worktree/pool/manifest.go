package pool

import (
	"bytes"
	"encoding/gob"
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"swarm/worktree/internal/disk"
	"swarm/worktree/internal/object"
	"swarm/worktree/internal/pathset"
)

// A manifest records a worktree as swarm left it for a thread.
//
// The kernel sets a file's change time on every write, rename or chmod, and no
// process can set it back, so a file whose stamp is the same is the same. A
// folder whose stamp is the same holds the same names. A stamp that is out of
// date is harmless: the file only looks changed.
type manifest struct {
	Tree     string        // what is checked out, and in the index
	Settings string        // the git settings that it was checked out under
	Cost     time.Duration // what making the worktree took

	Prepared   []string // what is there beyond Tree: included files, submodules, setup's output
	PrepareKey string   // what those were made from

	Root *node

	newest int64 // the latest change time recorded since this was last reset
}

type node struct {
	Stamp    stamp
	Children map[string]*node
}

type stamp struct {
	Inode             uint64
	Size              int64
	Modified, Changed int64
	Mode              uint32
}

func (s stamp) isDir() bool { return s.Mode&unix.S_IFMT == unix.S_IFDIR }

// stampAt returns the stamp of a name in an open folder, without following a link.
func stampAt(dir int, name string) (stamp, error) {
	var st unix.Stat_t
	err := unix.Fstatat(dir, name, &st, unix.AT_SYMLINK_NOFOLLOW)
	for errors.Is(err, unix.EINTR) {
		err = unix.Fstatat(dir, name, &st, unix.AT_SYMLINK_NOFOLLOW)
	}
	if err != nil {
		return stamp{}, &fs.PathError{Op: "stat", Path: name, Err: err}
	}
	return stamp{st.Ino, st.Size, st.Mtim.Nano(), st.Ctim.Nano(), uint32(st.Mode)}, nil //nolint:unconvert // 16 bits on macOS
}

func stampOf(path string) (stamp, error) { return stampAt(unix.AT_FDCWD, path) }

// findings is how a worktree differs from its manifest.
type findings struct {
	altered []string          // recorded files that changed, and anything recorded that is gone
	missing map[string]stamp  // those of altered that are gone, as they were
	added   []string          // names that are not recorded; what is inside a new folder is not listed
	folders map[string]uint32 // recorded folders whose stamp changed, with their recorded mode
}

// scan compares a worktree with the manifest. It follows no link.
func (m *manifest) scan(root string) (*findings, error) {
	found := &findings{missing: map[string]stamp{}, folders: map[string]uint32{}}
	now, err := stampOf(root)
	if err != nil {
		return nil, err
	}
	return found, found.scanFolder(unix.AT_FDCWD, root, "", m.Root, now)
}

func (f *findings) scanFolder(parent int, name, rel string, recorded *node, now stamp) error {
	if now.Mode&0o700 != 0o700 {
		_ = unix.Fchmodat(parent, name, now.Mode&0o777|0o700, 0) // if this fails, so does the next step
	}
	fd, err := unix.Openat(parent, name, unix.O_RDONLY|unix.O_DIRECTORY|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	if err != nil {
		return &fs.PathError{Op: "open", Path: rel, Err: err}
	}
	defer unix.Close(fd) //nolint:errcheck // only read
	var listed map[string]bool
	if now != recorded.Stamp {
		f.folders[rel] = recorded.Stamp.Mode
		names, err := readNames(fd)
		if err != nil {
			return &fs.PathError{Op: "list", Path: rel, Err: err}
		}
		listed = pathset.Of(names)
		for _, name := range names {
			if recorded.Children[name] == nil {
				f.added = append(f.added, path.Join(rel, name))
			}
		}
	}
	for name, child := range recorded.Children {
		// The listing knows better than stat where case is ignored.
		if listed != nil && !listed[name] {
			f.gone(path.Join(rel, name), child)
			continue
		}
		now, err := stampAt(fd, name)
		switch {
		case errors.Is(err, fs.ErrNotExist):
			f.gone(path.Join(rel, name), child)
		case err != nil:
			return err
		case now.isDir() != child.Stamp.isDir():
			f.gone(path.Join(rel, name), child)
			f.added = append(f.added, path.Join(rel, name))
		case now.isDir():
			if err := f.scanFolder(fd, name, path.Join(rel, name), child, now); err != nil {
				return err
			}
		case now != child.Stamp:
			f.altered = append(f.altered, path.Join(rel, name))
		}
	}
	return nil
}

func (f *findings) gone(rel string, n *node) {
	f.altered, f.missing[rel] = append(f.altered, rel), n.Stamp
	for name, child := range n.Children {
		f.gone(rel+"/"+name, child)
	}
}

// readNames lists an open folder, and leaves it open.
func readNames(fd int) ([]string, error) {
	var names []string
	buffer := make([]byte, 16<<10)
	for {
		n, err := unix.ReadDirent(fd, buffer)
		if n <= 0 {
			return names, err
		}
		_, _, names = unix.ParseDirent(buffer[:n], -1, names)
	}
}

// record returns the node for a file, or for a folder and all that is in it.
func (m *manifest) record(path string) (*node, error) {
	now, err := stampOf(path)
	if err != nil {
		return nil, err
	}
	n := &node{}
	m.restamp(n, now)
	if !now.isDir() {
		return n, nil
	}
	entries, err := os.ReadDir(path)
	if err != nil {
		return nil, err
	}
	n.Children = make(map[string]*node, len(entries))
	for _, entry := range entries {
		if n.Children[entry.Name()], err = m.record(path + "/" + entry.Name()); err != nil {
			return nil, err
		}
	}
	return n, nil
}

func (m *manifest) restamp(n *node, now stamp) {
	n.Stamp = now
	m.newest = max(m.newest, now.Changed)
}

// update records the given paths, and the folders above them, as they are now.
// Every other name in those folders must be recorded already.
func (m *manifest) update(root string, paths []string) error {
	now, err := stampOf(root)
	if err != nil {
		return err
	}
	m.restamp(m.Root, now)
	fresh := map[*node]bool{}
	for _, rel := range paths {
		parent, full := m.Root, root
		for name := range strings.SplitSeq(rel, "/") {
			if name == "" {
				break
			}
			full += "/" + name
			if !fresh[parent.Children[name]] {
				if err := m.updateChild(parent, name, full); err != nil {
					return err
				}
			}
			if parent = parent.Children[name]; parent == nil || !parent.Stamp.isDir() {
				break
			}
			fresh[parent] = true
		}
	}
	return nil
}

func (m *manifest) updateChild(parent *node, name, full string) error {
	now, err := stampOf(full)
	switch child := parent.Children[name]; {
	case errors.Is(err, fs.ErrNotExist):
		delete(parent.Children, name)
		return nil
	case err != nil:
		return err
	case child != nil && child.Stamp.isDir() && now.isDir():
		m.restamp(child, now)
		return nil
	}
	child, err := m.record(full)
	if err == nil {
		parent.put(name, child)
	}
	return err
}

func (n *node) put(name string, child *node) {
	if n.Children == nil {
		n.Children = map[string]*node{}
	}
	n.Children[name] = child
}

// waitForClock returns once the file system's clock has moved past every recorded
// change time, so that no later write can get one of them. The clock is read
// by touching the given path.
func (m *manifest) waitForClock(clock string) error {
	// The coarsest clocks tick every two seconds. One that takes longer was set back.
	for start := time.Now(); time.Since(start) < 3*time.Second; time.Sleep(time.Millisecond) {
		if err := os.Chtimes(clock, time.Now(), time.Now()); err != nil {
			return err
		}
		if now, err := stampOf(clock); err != nil || now.Changed > m.newest {
			m.newest = 0
			return err
		}
	}
	m.newest = 0
	return nil
}

// allChanged returns a manifest under which every one of the files looks changed.
func allChanged(tree string, files []object.Change) *manifest {
	folder := stamp{Mode: unix.S_IFDIR | 0o755}
	m := &manifest{Tree: tree, Root: &node{Stamp: folder}}
	for _, file := range files {
		n := m.Root
		for name := range strings.SplitSeq(file.Path, "/") {
			if n.Children[name] == nil {
				n.put(name, &node{Stamp: folder})
			}
			n = n.Children[name]
		}
		if file.To.IsBlob() {
			n.Stamp = stamp{}
		}
	}
	return m
}

func (m *manifest) save(dir string) error {
	var content bytes.Buffer
	if err := gob.NewEncoder(&content).Encode(m); err != nil {
		return err
	}
	return disk.Replace(filepath.Join(dir, manifestFile), content.Bytes())
}

// loadManifest returns nil if there is none that can be read.
func loadManifest(dir string) *manifest {
	content, err := os.ReadFile(filepath.Join(dir, manifestFile))
	var m manifest
	if err != nil || gob.NewDecoder(bytes.NewReader(content)).Decode(&m) != nil || m.Root == nil {
		return nil
	}
	return &m
}
