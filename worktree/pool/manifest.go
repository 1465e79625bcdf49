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

	"swarm/internal/disk"
	"swarm/internal/filetree"
	"swarm/internal/pathset"
	"swarm/worktree/internal/object"
)

// A manifest records a worktree as swarm left it for a thread.
//
// The kernel sets a file's change time on every write, rename or chmod, and no
// process can set it back, so a file with an unchanged stamp is unchanged, and a
// folder with one holds the same names. A stamp that is out of
// date is harmless: the file only looks changed.
type manifest struct {
	Tree     string        // what is checked out, and in the index
	Settings string        // the git settings that it was checked out under
	Cost     time.Duration // what making the worktree took

	Prepared   []string // what is there beyond Tree: included files, submodules, setup's output
	PrepareKey string   // what those were made from

	Files *node
	// Root is Files as the first release wrote it, with stat's mode bits in the stamps.
	Root *node

	newest int64 // the latest change time recorded since waitForClock
}

type node struct {
	Stamp    filetree.Stamp
	Children map[string]*node
}

func stampOf(path string) (filetree.Stamp, error) { return filetree.StampAt(unix.AT_FDCWD, path) }

// findings is how a worktree differs from its manifest.
type findings struct {
	altered []string                  // recorded files that changed, and anything recorded that is gone
	missing map[string]filetree.Stamp // those of altered that are gone, as they were
	added   []string                  // names that are not recorded; what is inside a new folder is not listed
	folders map[string]fs.FileMode    // recorded folders whose stamp changed, with their recorded mode
	// originals is, on an overlay, where a lower layer has each of missing.
	originals map[string]string
}

// scan compares a worktree with the manifest. It follows no link.
func (m *manifest) scan(root string) (*findings, error) {
	found := &findings{missing: map[string]filetree.Stamp{}, folders: map[string]fs.FileMode{}}
	now, err := stampOf(root)
	if err != nil {
		return nil, err
	}
	return found, found.scanFolder(unix.AT_FDCWD, root, "", m.Files, now)
}

func (f *findings) scanFolder(parent int, name, rel string, recorded *node, now filetree.Stamp) error {
	if now.Mode&0o700 != 0o700 {
		_ = unix.Fchmodat(parent, name, uint32(now.Mode.Perm()|0o700), 0) // if this fails, so does the next step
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
		// Where case is ignored, stat finds a file that was renamed to another case. The listing does not.
		if listed != nil && !listed[name] {
			f.gone(path.Join(rel, name), child)
			continue
		}
		now, err := filetree.StampAt(fd, name)
		switch {
		case errors.Is(err, fs.ErrNotExist):
			f.gone(path.Join(rel, name), child)
		case err != nil:
			return err
		case now.Mode.IsDir() != child.Stamp.Mode.IsDir():
			f.gone(path.Join(rel, name), child)
			f.added = append(f.added, path.Join(rel, name))
		case now.Mode.IsDir():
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
	if !now.Mode.IsDir() {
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

func (m *manifest) restamp(n *node, now filetree.Stamp) {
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
	m.restamp(m.Files, now)
	fresh := map[*node]bool{}
	for _, rel := range paths {
		parent, full := m.Files, root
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
			parent = parent.Children[name]
			if parent == nil || !parent.Stamp.Mode.IsDir() {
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
	case child != nil && child.Stamp.Mode.IsDir() && now.Mode.IsDir():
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
	folder := filetree.Stamp{Mode: fs.ModeDir | 0o755}
	m := &manifest{Tree: tree, Files: &node{Stamp: folder}}
	for _, file := range files {
		n := m.Files
		for name := range strings.SplitSeq(file.Path, "/") {
			if n.Children[name] == nil {
				n.put(name, &node{Stamp: folder})
			}
			n = n.Children[name]
		}
		if file.To.IsBlob() {
			n.Stamp = filetree.Stamp{}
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
	if err != nil || gob.NewDecoder(bytes.NewReader(content)).Decode(&m) != nil {
		return nil
	}
	if m.Root != nil {
		m.Root.convertModes()
		m.Files, m.Root = m.Root, nil
	}
	if index, err := os.Stat(filepath.Join(dir, indexFile)); m.Files == nil || err != nil || index.Size() == 0 { // as after a power cut
		return nil
	}
	return &m
}

func (n *node) convertModes() {
	n.Stamp.Mode = filetree.ModeOf(uint32(n.Stamp.Mode))
	for _, child := range n.Children {
		child.convertModes()
	}
}
