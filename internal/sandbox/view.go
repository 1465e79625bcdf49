package sandbox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"swarm/internal/disk"
	"swarm/internal/filetree"
	"swarm/internal/policy"
)

// Where things are under Namespaces, beside policy.WorkDir.
const (
	insideGit     = "/swarm/git"
	insideObjects = "/swarm/objects"
)

// entry is a host path that a command sees.
type entry struct {
	source   string
	target   string // differs from source only under Namespaces
	writable bool
	link     string // if set, target is only a link to this
}

// view is the world as one command sees it.
type view struct {
	boundary
	box     *Sandbox
	host    *host
	project Project
	command Command
	network bool
	limits  limits // if set, in place of the machine's

	entries []entry
	// covers lie on top of entries, to take something out of them. The target
	// is read-only and shows the source, if the level can do that.
	covers   []entry
	hidden   []string // the secret-like files among them
	layers   []layer
	listed   []string // folders whose names may be read, but not their files
	cleanups []func() error

	scratch, cacheDir string // on the host
	root, home, tmp   string // as the command sees them, like what follows
	cache, site       string
	standInBin        string // goes first on PATH
	storeEnv, wheels  []string
	gitSettings       [][2]string
	gitEnv            []string
}

func newView(ctx context.Context, s *Sandbox, b boundary, c Command) (*view, error) {
	if c.UserTree && !b.level.InPlace() {
		return nil, errors.New("without user namespaces, commands cannot be confined in your own tree; they need a git worktree")
	}
	c.Cache = cmp.Or(c.Cache, ThreadCache)
	v := &view{box: s, host: s.host(), project: s.project, boundary: b, command: c, limits: s.limits, scratch: c.Scratch, network: c.Grants.Has(policy.Network)}
	var err error
	if v.command.Dir, err = realPath(c.Dir); err != nil {
		return nil, fmt.Errorf("the folder to run in: %w", err)
	}
	v.root = v.command.Dir
	if v.scratch == "" {
		if v.scratch, err = os.MkdirTemp("", "swarm-"); err != nil {
			return nil, fmt.Errorf("making a scratch folder: %w", err)
		}
		v.cleanups = append(v.cleanups, func() error { return filetree.RemoveAll(v.scratch) })
	}
	addGit := func() error { return v.addGit(ctx) }
	steps := []func() error{s.holdCache, v.addFolders, v.addTrees, addGit, v.addStores, v.addSettings, v.addShares, v.addPythonHook, v.addVersionFiles}
	if v.level == Off {
		steps = []func() error{v.addPythonHook, func() error { return v.addStandIns(ctx) }, v.addVersionFiles}
	}
	for _, step := range steps {
		if err := step(); err != nil {
			return nil, errors.Join(fmt.Errorf("preparing the sandbox: %w", err), v.release())
		}
	}
	return v, nil
}

// addFolders adds the home, the temporary folder and the build cache.
func (v *view) addFolders() (err error) {
	c := v.command
	// Under Namespaces, empty ones are mounted there.
	v.home, v.tmp = v.host.home, "/tmp"
	if v.level != Namespaces || c.Scratch != "" {
		tmp := filepath.Join(v.scratch, "tmp")
		if v.level != Namespaces && c.Scratch != "" {
			tmp = v.box.shortTemp(c.Scratch)
		}
		if v.tmp, err = v.addFolder(tmp, v.tmp); err != nil {
			return err
		}
	}
	if v.level != Namespaces || c.Home != "" {
		if v.home, err = v.addFolder(cmp.Or(c.Home, filepath.Join(v.scratch, "home")), v.home); err != nil {
			return err
		}
	}
	if v.cacheDir, err = filepath.Abs(cmp.Or(v.box.options.CacheDir, v.scratch)); err != nil {
		return err
	}
	// Nothing says how a tool outside the table keys its cache, so a verdict's starts empty.
	cache := filepath.Join(v.cacheDir, string(c.Cache))
	if c.Cache.judges() {
		cache = filepath.Join(v.scratch, "cache")
	}
	if v.cache, err = v.addFolder(cache, filepath.Join(v.home, ".cache")); v.level != Namespaces {
		link(v.home, ".cache", v.cache)
	}
	return err
}

func (v *view) pushing() bool { return v.network && v.command.Grants.Has(policy.Push) }

// add shows source at inside, or where it is if the level cannot move it. It
// returns the path that the command sees.
func (v *view) add(source, inside string, writable bool) string {
	if v.level != Namespaces {
		inside = source
	}
	v.entries = append(v.entries, entry{source: source, target: inside, writable: writable})
	return inside
}

// addFolder makes a folder of swarm's own and adds it, writable.
func (v *view) addFolder(source, inside string) (string, error) {
	source, err := filepath.Abs(source)
	if err == nil {
		err = os.MkdirAll(source, 0o700)
	}
	return v.add(source, inside, true), err
}

func (v *view) addTrees() error {
	c := v.command
	if c.UserTree {
		if err := v.addUserTree(c.Dir); err != nil {
			return err
		}
	} else {
		v.root = v.add(c.Dir, v.box.WorkDir(c.Dir), !c.ReadOnly)
		if v.level == Namespaces && v.root != policy.WorkDir {
			v.entries = append(v.entries, entry{target: policy.WorkDir, link: v.root})
		}
	}
	for _, dir := range c.ExtraDirs {
		resolved, err := realPath(dir)
		if err != nil {
			return err
		}
		if err := v.addUserTree(resolved); err != nil {
			return err
		}
	}
	return nil
}

// addShares adds the toolchains, and what the command itself asks for.
func (v *view) addShares() error {
	shares := v.host.shares
	for _, program := range v.command.Programs {
		shares = outermost(slices.Concat(shares, v.host.program(program)))
	}
	if v.relocates() { // in the copy that swarm exec makes, their scripts still name them
		shares = slices.Concat(shares, v.host.environments)
	}
	trees := slices.Clone(v.entries)
	for _, share := range shares {
		// The PATH may lead into the user's tree, to a virtual environment.
		if slices.ContainsFunc(trees, func(e entry) bool { return e.source == e.target && policy.Within(share.Path, e.source) }) {
			continue
		}
		if err := v.addShared(share); err != nil {
			return err
		}
	}
	for _, share := range v.host.inHome {
		if inside := v.inHome(share.InHome); v.level != Namespaces {
			v.linkInHome(share.InHome, share.Path)
		} else if inside != share.Path {
			v.entries = append(v.entries, entry{source: share.Path, target: inside, link: share.Path})
		}
	}
	for _, share := range shares {
		if name, ok := strings.CutPrefix(share.Path, v.host.home+"/"); ok && v.level != Namespaces {
			v.linkInHome(name, share.Path)
		}
	}
	more := v.command.Shares
	if v.pushing() {
		more = slices.Concat(more, v.host.pushCredentials())
	}
	for _, share := range more {
		if name, ok := strings.CutPrefix(share.Path, v.host.home+"/"); ok || share.InHome != "" {
			v.addToHome(share.Path, cmp.Or(share.InHome, name), share.Writable)
		} else {
			v.add(share.Path, share.Path, share.Writable)
		}
	}
	return nil
}

// inHome returns the path at which the command sees a name in its home.
func (v *view) inHome(name string) string {
	if rest, ok := strings.CutPrefix(name, ".cache/"); ok {
		return filepath.Join(v.cache, rest)
	}
	return filepath.Join(v.home, name)
}

// addToHome shows source under a name in the command's home, and returns the path that the command sees.
func (v *view) addToHome(source, name string, writable bool) string {
	if v.level != Namespaces {
		v.linkInHome(name, source)
	}
	return v.add(source, v.inHome(name), writable)
}

// linkInHome makes the command's home look the same without mounts.
func (v *view) linkInHome(name, target string) {
	if rest, ok := strings.CutPrefix(name, ".cache/"); ok {
		link(v.cache, rest, target)
	} else {
		link(v.home, name, target)
	}
}

// link makes a link in a folder that commands can write. If that fails, the thread has itself to blame.
func link(dir, name, target string) {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return
	}
	defer root.Close() //nolint:errcheck // it buffers nothing
	if now, err := root.Readlink(name); err == nil && now != target {
		_ = root.Remove(name)
	}
	_ = root.MkdirAll(filepath.Dir(name), 0o700)
	_ = root.Symlink(target, name)
}

func (v *view) argv() []string {
	if script := v.command.Script; script != "" {
		if v.command.Strict {
			script = strict(script)
		}
		return []string{v.host.shell, "-c", "--", script}
	}
	// The shell finds the program on the command's own PATH.
	return append([]string{"/bin/sh", "-c", `exec "$@"`, "sh"}, v.command.Argv...)
}

func (v *view) cwd() string { return filepath.Join(v.root, v.command.Cwd) }

// release keeps what the command downloaded, and removes the scratch folder unless that is the caller's.
func (v *view) release() (err error) {
	for _, cleanup := range slices.Backward(v.cleanups) {
		err = errors.Join(err, cleanup())
	}
	return err
}

func realPath(path string) (string, error) {
	if path == "" {
		return "", errors.New("none was given")
	}
	path, err := filepath.Abs(path)
	if err != nil {
		return "", err
	}
	return disk.RealPath(path)
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
