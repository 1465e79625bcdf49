package sandbox

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/bmatcuk/doublestar/v4"

	"swarm/internal/filetree"
	"swarm/internal/policy"
)

// A command sees a store as a stack of folders: the user's at the bottom, then
// what runs on the user's own commits have added, then what threads have
// downloaded. A verdict leaves out the threads'. On top is a layer that takes
// the command's writes. Where the kernel has an overlay for us, that is a mount.
// Elsewhere it is a folder of links to what lies below, which is read-only.

// layer is an overlay mount.
type layer struct {
	upper, work string
	lowers      []string // the topmost first
	target      string
}

// addStores shows every tool's downloads, and a verdict its build caches.
func (v *view) addStores() error {
	for _, t := range v.host.tools {
		for _, s := range t.stores {
			seen, err := v.addStore(t, s)
			if err != nil {
				return err
			}
			if s.variable != "" {
				v.storeEnv = append(v.storeEnv, s.variable+"="+seen)
			}
		}
	}
	return nil
}

// WarmUp returns a script to run with a [TrustedCache], which builds what a
// verify command would. It is empty unless verify names a tool that has a
// build cache, or has been seen to use one.
func (s *Sandbox) WarmUp(verify string) string {
	var lines []string
	for _, t := range tools() {
		for _, store := range t.stores {
			if !store.built() || len(existing(s.project.Checkout, t.marks...)) == 0 {
				continue
			}
			if slices.Contains(strings.Fields(verify), t.program) || exists(filepath.Join(s.options.CacheDir, "stores", string(TrustedCache), store.name())) {
				lines = append(lines, store.warmUp(verify))
			}
		}
	}
	return strings.Join(lines, "\n")
}

// addStore returns the path at which the command sees the store.
func (v *view) addStore(t tool, s store) (string, error) {
	cache, name := v.command.Cache, s.name()
	unshown := v.inHome(s.path) // an empty folder, or for a built store part of the threads' cache
	if s.built() && !cache.judges() {
		return unshown, nil
	}
	overlay := v.box.canOverlay(v.scratch) && v.box.canOverlay(v.cacheDir)
	if !overlay && !s.built() {
		name += "-links"
	}
	own, trusted := filepath.Join(v.cacheDir, "stores", string(cache), name), filepath.Join(v.cacheDir, "stores", string(TrustedCache), name)
	private := filepath.Join(v.scratch, "stores", name)
	if s.built() && cache == TrustedCache {
		return v.addToHome(own, s.path, true), seed(own, s.seed)
	}

	if s.built() && !exists(trusted) {
		v.cleanups = append(v.cleanups, func() error {
			if !exists(filepath.Join(v.scratch, "cache", filepath.Base(s.path))) {
				return nil
			}
			return seed(trusted, s.seed) // tells WarmUp that verify uses it
		})
	}

	var below []string
	if cache != TrustedCache && exists(trusted) {
		below = append(below, trusted)
	}
	users := v.host.locate(s.path)
	if !s.built() && exists(users) {
		below = append(below, users)
	}
	if s.wheels {
		v.addWheels(below)
	}
	secrets := slices.DeleteFunc(slices.Clone(v.host.storeSecrets), func(path string) bool { return filepath.Dir(path) != users })
	untouched := !v.network && !exists(own) && !exists(private)
	switch {
	case untouched && len(below) == 0:
		return unshown, nil
	case untouched && s.readable && slices.Equal(below, []string{users}) && len(secrets) == 0:
		return v.addToHome(users, s.path, false), nil
	case overlay:
		err := v.addLayer(s, own, private, below)
		for _, path := range secrets {
			err = errors.Join(err, v.cover(filepath.Join(unshown, filepath.Base(path)), hiddenNotice))
		}
		return unshown, err
	case !hasMark(v.command.Dir, t.marks): // links take too long to make for a tool that is not in use
		return unshown, nil
	case cache == VerdictCache:
		own = private
	}
	for _, dir := range below {
		v.addAround(dir, secrets)
	}
	if cache == VerdictCache && exists(own) {
		return v.addToHome(own, s.path, true), nil
	}
	return v.addToHome(own, s.path, true), v.box.once(own, func() error { return linkAll(own, below, secrets, s.whole) })
}

// addLayer mounts a store. What is downloaded, or written on a trusted commit, is kept in own.
func (v *view) addLayer(s store, own, private string, below []string) error {
	if exists(own) {
		_ = v.box.once(own, func() error { dropOutdated(own, v.host.locate(s.path), s.whole); return nil })
		below = slices.Insert(below, 0, own)
	}
	keep := v.command.Cache == TrustedCache || v.network && v.command.Cache != VerdictCache
	parent := private
	if keep {
		parent = filepath.Join(v.cacheDir, "stores", "incoming") // from where files can be moved to own
	}
	if err := os.MkdirAll(parent, 0o700); err != nil {
		return err
	}
	dir, err := os.MkdirTemp(parent, "")
	if err != nil {
		return err
	}
	l := layer{upper: filepath.Join(private, "upper"), work: dir, lowers: below, target: v.inHome(s.path)}
	if keep {
		l.upper, l.work = filepath.Join(dir, "upper"), filepath.Join(dir, "work")
	}
	v.cleanups = append(v.cleanups, func() error {
		if keep {
			moveInto(own, l.upper)
		}
		return filetree.RemoveAll(dir)
	})
	if len(below) == 0 {
		v.add(l.upper, l.target, true)
	} else {
		v.layers = append(v.layers, l)
	}
	return errors.Join(os.MkdirAll(l.upper, 0o700), os.MkdirAll(l.work, 0o700))
}

// seed makes a store that holds these files.
func seed(dir string, files map[string]string) error {
	root, err := makeRoot(dir)
	if err != nil {
		return err
	}
	for name, content := range files {
		err = errors.Join(err, filetree.Write(root, name, strings.NewReader(content), 0o600))
	}
	return errors.Join(err, root.Close())
}

func makeRoot(dir string) (*os.Root, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	return os.OpenRoot(dir)
}

// moveInto moves the files of a layer into a store that no command can write. A
// new folder moves whole, so no command sees half a package. What cannot be
// moved is only downloaded again.
func moveInto(store, from string) {
	entries, _ := os.ReadDir(from)
	if len(entries) == 0 || os.MkdirAll(store, 0o700) != nil {
		return
	}
	_, _ = os.Chmod(from, 0o700), os.Chmod(store, 0o700) // Go makes its modules read-only
	for _, e := range entries {
		source, target := filepath.Join(from, e.Name()), filepath.Join(store, e.Name())
		if e.IsDir() {
			_ = os.Chmod(source, 0o700)
		}
		if os.Rename(source, target) == nil || !e.IsDir() {
			continue
		}
		if info, err := os.Lstat(target); err == nil && info.IsDir() {
			moveInto(target, source)
		}
	}
}

// dropOutdated removes the files that would hide newer ones of the user's, such as an index.
func dropOutdated(own, users, whole string) {
	_ = fs.WalkDir(os.DirFS(own), ".", func(name string, d fs.DirEntry, err error) error {
		if err != nil || d.IsDir() {
			return skipWhole(name, whole)
		}
		if info, err := d.Info(); err == nil && isNewer(filepath.Join(users, name), info) {
			_ = os.Remove(filepath.Join(own, name))
		}
		return nil
	})
}

func skipWhole(name, whole string) error {
	if name != "." && doublestar.MatchUnvalidated(whole, name) {
		return fs.SkipDir
	}
	return nil
}

func isNewer(path string, than fs.FileInfo) bool {
	info, err := os.Stat(path)
	return err == nil && info.ModTime().After(than.ModTime())
}

// linkAll fills dir with links to what it lacks of the folders below it, less the
// secrets. Files that a tool may open for writing, such as locks and indexes, are copied.
// Commands may be changing dir, so what cannot be made there is left out.
func linkAll(dir string, below, secrets []string, whole string) error {
	root, err := makeRoot(dir)
	if err != nil {
		return err
	}
	for _, lower := range below {
		_ = fs.WalkDir(os.DirFS(lower), ".", func(name string, d fs.DirEntry, err error) error {
			if err != nil || slices.Contains(secrets, filepath.Join(lower, name)) {
				return nil //nolint:nilerr // what cannot be read is left out
			}
			if d.IsDir() && skipWhole(name, whole) == nil {
				_ = root.Mkdir(name, 0o700)
				return nil
			}
			linkOrCopy(root, name, filepath.Join(lower, name), d)
			if d.IsDir() {
				return fs.SkipDir
			}
			return nil
		})
	}
	return root.Close()
}

func linkOrCopy(root *os.Root, name, source string, d fs.DirEntry) {
	const smallFile = 4 << 10
	if there, err := root.Lstat(name); err == nil && (!there.Mode().IsRegular() || !isNewer(source, there)) {
		return
	}
	info, err := d.Info()
	if err != nil {
		return
	}
	if !info.Mode().IsRegular() || info.Size() > smallFile && !slices.Contains([]string{".db", ".db-wal", ".db-shm", ".bin", ".lock"}, filepath.Ext(name)) {
		if target, err := os.Readlink(source); err == nil {
			source = target
		}
		_ = root.Symlink(source, name)
	} else if file, err := os.Open(source); err == nil {
		_, _ = filetree.Write(root, name, file, info.Mode()), file.Close()
	}
}

// hasMark reports whether a file that matches any mark is near the top of the tree.
func hasMark(tree string, marks []string) bool {
	const levels = 3
	dirs := []string{tree}
	for range levels {
		var below []string
		for _, dir := range dirs {
			entries, _ := os.ReadDir(dir) // what cannot be read has no mark
			for _, e := range entries {
				if matchesAny(marks, e.Name()) {
					return true
				} else if e.IsDir() && !policy.IsDependencies(e.Name()) {
					below = append(below, filepath.Join(dir, e.Name()))
				}
			}
		}
		dirs = below
	}
	return false
}

// once calls do the first time that key is given, and returns its error every time.
func (s *Sandbox) once(key string, do func() error) error {
	first, _ := s.done.LoadOrStore(key, sync.OnceValue(do))
	return first.(func() error)()
}
