package filetree

import (
	"errors"
	"os"
	"path/filepath"
)

// Roots are the open folders that an agent may use: its own, then any extra ones.
type Roots []*os.Root

// OpenRoots opens folders whose paths are absolute and hold no link.
func OpenRoots(dirs []string) (roots Roots, err error) {
	for _, dir := range dirs {
		root, err := os.OpenRoot(dir)
		if err != nil {
			return nil, errors.Join(err, roots.Close())
		}
		roots = append(roots, root)
	}
	return roots, nil
}

// Find returns the first root that holds an absolute path, and its name there. The root is nil if none does.
func (roots Roots) Find(path string) (*os.Root, string) {
	for _, root := range roots {
		if name, err := filepath.Rel(root.Name(), path); err == nil && filepath.IsLocal(name) {
			return root, name
		}
	}
	return nil, path
}

// Close closes every root.
func (roots Roots) Close() (err error) {
	for _, root := range roots {
		err = errors.Join(err, root.Close())
	}
	return err
}
