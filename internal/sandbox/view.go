package sandbox

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"swarm/internal/filetree"
	"swarm/internal/policy"
)

// Where things are under Namespaces, beside policy.WorkDir.
const (
	insideCache   = "/swarm/cache"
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
	host    *host
	command Command
	network bool

	entries []entry
	// covers lie on top of entries, to take something out of them. The target
	// is read-only and shows the source, if the level can do that.
	covers []entry
	hidden []string // the secret-like files among them

	scratch, cacheOnHost string // on the host
	root, home, tmp      string // as the command sees them, like what follows
	cache                string
	gitSettings          [][2]string
	gitEnv               []string
}

func newView(h *host, b boundary, cacheDir string, c Command) (*view, error) {
	if c.UserTree && !b.level.InPlace() {
		return nil, errors.New("without user namespaces, commands cannot be confined in your own tree; they need a git worktree")
	}
	v := &view{host: h, boundary: b, command: c, scratch: c.Scratch, network: c.Grants.Has(policy.Network)}
	var err error
	if v.command.Dir, err = realPath(c.Dir); err != nil {
		return nil, fmt.Errorf("the folder to run in: %w", err)
	}
	v.root = v.command.Dir
	if v.level == Off {
		return v, nil
	}
	if v.scratch == "" {
		if v.scratch, err = os.MkdirTemp("", "swarm-"); err != nil {
			return nil, fmt.Errorf("making a scratch folder: %w", err)
		}
	}
	if err := v.build(cacheDir); err != nil {
		return nil, errors.Join(fmt.Errorf("preparing the sandbox: %w", err), v.release())
	}
	return v, nil
}

func (v *view) build(cacheDir string) (err error) {
	c := v.command
	// Under Namespaces, empty ones are mounted there.
	v.home, v.tmp = v.host.home, "/tmp"
	if v.level != Namespaces || c.Scratch != "" {
		if v.tmp, err = v.addFolder(filepath.Join(v.scratch, "tmp"), v.tmp); err != nil {
			return err
		}
	}
	if v.level != Namespaces {
		if v.home, err = v.addFolder(filepath.Join(v.scratch, "home"), ""); err != nil {
			return err
		}
	}
	v.cache = filepath.Join(v.tmp, ".cache")
	if cacheDir != "" {
		v.cacheOnHost = filepath.Join(cacheDir, string(cmp.Or(c.Cache, ThreadCache)))
		if v.cache, err = v.addFolder(v.cacheOnHost, insideCache); err != nil {
			return err
		}
	}
	if err := v.addTrees(); err != nil {
		return err
	}
	shares := v.host.shares
	for _, program := range c.Programs {
		shares = outermost(slices.Concat(shares, v.host.program(program)))
	}
	shares = slices.Concat(shares, c.Shares)
	if !v.network {
		shares = append(shares, v.host.crates...)
	}
	if v.pushing() {
		shares = append(shares, v.host.pushCredentials()...)
	}
	return v.addShares(shares)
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
		v.root = v.add(c.Dir, policy.WorkDir, !c.ReadOnly)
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
	return v.addGit()
}

func (v *view) addShares(shares []Share) error {
	trees := slices.Clone(v.entries)
	var home *os.Root
	for _, share := range shares {
		// The PATH may lead into the user's tree, to a virtual environment.
		inTree := func(e entry) bool { return e.source == e.target && policy.Within(share.Path, e.source) }
		if share.InHome == "" && slices.ContainsFunc(trees, inTree) {
			continue
		}
		inside := share.Path
		if share.InHome != "" {
			inside = filepath.Join(v.host.home, share.InHome)
		}
		v.add(share.Path, inside, share.Writable)
		v.entries[len(v.entries)-1].link = share.link
		if v.level == Namespaces || !policy.Within(inside, v.host.home) {
			continue
		}
		// Without mounts, links make the command's home look the same.
		if home == nil {
			var err error
			if home, err = os.OpenRoot(v.home); err != nil {
				return err
			}
			defer home.Close() //nolint:errcheck // nothing was written
		}
		name, _ := filepath.Rel(v.host.home, inside)
		_ = home.MkdirAll(filepath.Dir(name), 0o700)
		_ = home.Symlink(share.Path, name) // there already, or in the way by the thread's own doing
	}
	return nil
}

func (v *view) argv() []string {
	if v.command.Script != "" {
		return []string{v.host.shell, "-c", "--", v.command.Script}
	}
	// The shell finds the program on the command's own PATH.
	return append([]string{"/bin/sh", "-c", `exec "$@"`, "sh"}, v.command.Argv...)
}

func (v *view) cwd() string { return filepath.Join(v.root, v.command.Cwd) }

// release removes the scratch folder, unless it is the caller's.
func (v *view) release() error {
	if v.scratch == v.command.Scratch {
		return nil
	}
	return filetree.RemoveAll(v.scratch)
}

func realPath(path string) (string, error) {
	if path == "" {
		return "", errors.New("none was given")
	}
	path, err := filepath.Abs(path)
	if err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(path)
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
