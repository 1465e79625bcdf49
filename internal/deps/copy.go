package deps

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"swarm/internal/disk"
	"swarm/internal/filetree"
	"swarm/internal/policy"
)

const (
	// results matches the folders in which tools keep what they have built or tested.
	results = "**/node_modules/{.cache,.vite,.vite-temp,.vitest}"
	// published matches the files of installed packages, which are nobody's secret whatever their names.
	published = "**/{node_modules,site-packages}/*/**/*"
	// namesCheckout matches the installed files that hold the checkout's absolute path.
	namesCheckout = "**/{bin/*,.bin/*,*.pth,*.egg-link,__editable__*.py,_editable_*.py,direct_url.json,pyvenv.cfg,.pnpm-workspace-state*.json}"
)

// walk visits the files and links that are copied.
func (s *Set) walk(visit func(name string, d fs.DirEntry) error) error {
	for _, top := range s.copied {
		err := filepath.WalkDir(filepath.Join(s.checkout, top), func(path string, d fs.DirEntry, err error) error {
			name := strings.TrimPrefix(path, s.checkout+"/")
			switch {
			case err != nil:
				return nil //nolint:nilerr // what cannot be read is left out
			case d.IsDir() && doublestar.MatchUnvalidated(results, name):
				return fs.SkipDir
			case d.IsDir() || disk.Storable(d.Type()) && (!policy.IsSecret(name) || doublestar.MatchUnvalidated(published, name)):
				return visit(name, d)
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// Key changes when anything that is copied does.
func (s *Set) Key() string {
	sum := sha256.New()
	_ = s.walk(func(name string, d fs.DirEntry) error { // this function returns no error
		// Python writes its compiled files whenever the user runs it.
		if info, err := d.Info(); err == nil && !d.IsDir() && !strings.HasSuffix(name, ".pyc") {
			fmt.Fprintln(sum, name, info.Size(), info.ModTime().UnixNano())
		}
		return nil
	})
	return fmt.Sprintf("%x", sum.Sum(nil))
}

// Copy adds the set to a worktree in which no command runs, except where that has something.
func (s *Set) Copy(ctx context.Context, tree string) error {
	return s.walk(func(name string, d fs.DirEntry) error {
		from, to := filepath.Join(s.checkout, name), filepath.Join(tree, name)
		if slices.Contains(s.copied, name) && (disk.Exists(to) || disk.Blocked(tree, name)) {
			if d.IsDir() {
				return fs.SkipDir
			}
			return nil
		}
		var err error
		if d.IsDir() {
			err = errors.Join(ctx.Err(), os.MkdirAll(to, 0o777))
			if err == nil && slices.Contains(s.python, name) && !disk.Exists(from+"/.gitignore") {
				err = os.WriteFile(to+"/.gitignore", []byte("*\n"), 0o666) // as Python does from 3.13 on; projects leave it out of their own
			}
		} else if d.Type().IsRegular() {
			err = filetree.CopyFile(from, to)
		} else if from, err = os.Readlink(from); err == nil {
			err = os.Symlink(from, to)
		}
		if errors.Is(err, fs.ErrNotExist) {
			return nil // the user is installing something
		}
		return err
	})
}

// Relocate makes the set's folders in a worktree name that worktree, for commands
// that do not see it at the checkout's path. Otherwise .venv/bin/pip would change the user's own.
func (s *Set) Relocate(tree string) error {
	root, err := os.OpenRoot(tree)
	if err != nil {
		return err
	}
	defer root.Close() //nolint:errcheck // it buffers nothing
	whole := regexp.MustCompile(regexp.QuoteMeta(s.checkout) + `([/"'\s:]|$)`)
	for _, top := range slices.Compact(slices.Sorted(slices.Values(slices.Concat(s.node, s.python, s.copied)))) {
		err = errors.Join(err, fs.WalkDir(root.FS(), top, func(name string, d fs.DirEntry, err error) error {
			if err != nil || d.IsDir() {
				return nil //nolint:nilerr // it was not copied
			}
			if target, err := root.Readlink(name); err == nil && policy.Within(target, s.checkout) {
				return errors.Join(root.Remove(name), root.Symlink(tree+strings.TrimPrefix(target, s.checkout), name))
			}
			if !d.Type().IsRegular() || !doublestar.MatchUnvalidated(namesCheckout, name) {
				return nil
			}
			text, err := filetree.Read(root, name, 1<<20)
			if err != nil || bytes.IndexByte(text, 0) >= 0 || !whole.Match(text) {
				return nil //nolint:nilerr // a large or binary file holds no path that could be changed
			}
			return root.WriteFile(name, whole.ReplaceAll(text, []byte(strings.ReplaceAll(tree, "$", "$$")+"${1}")), 0o666)
		}))
	}
	return err
}
