package policy

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"swarm/internal/disk"
)

// WorkDir leads to a thread's worktree, if the sandbox can mount it. That stands
// at the path of the user's checkout, or here if there is none, as on a worker.
const WorkDir = "/swarm/work"

// Scope is where an agent works.
type Scope struct {
	// Root is the thread's worktree or the user's tree, on the host.
	Root string
	// SeenAt is where commands see Root, if that is elsewhere.
	SeenAt string
	// UserTree says that what happens under Root happens to the user's own files.
	UserTree bool
	// ReadOnly says that the task may change nothing, so no grant to delete, install or push could help it.
	ReadOnly bool
	// ExtraDirs are more of the user's folders, which count as the project.
	ExtraDirs []string
}

// Within reports whether path is dir or lies under it. Both must be clean.
func Within(path, dir string) bool {
	return path == dir || strings.HasPrefix(path, strings.TrimSuffix(dir, "/")+"/")
}

// place is where a path leads.
type place struct {
	path     string // on the host, with no link left in it
	inside   string // relative to the project folder that holds it; "" if none does
	users    bool   // the file is the user's own, not a worktree's
	dangling bool   // a link on the way leads nowhere, so path is a guess
	exists   bool
}

// OnHost returns the host's path for one that a command would use.
func (s Scope) OnHost(path string) string {
	if s.UserTree {
		s.SeenAt = "" // it keeps its path
	}
	for _, seenAt := range []string{s.SeenAt, WorkDir} {
		if rest, ok := strings.CutPrefix(path+"/", seenAt+"/"); ok && seenAt != "" && !Within(path, s.Root) {
			return s.Root + "/" + rest
		}
	}
	return path
}

// locate finds where path really leads. It need not exist yet.
func (s Scope) locate(path string) place {
	if path = s.OnHost(path); !filepath.IsAbs(path) {
		path = s.Root + "/" + path // not Join, which would take ".." back across a link
	}
	p := resolve(path)
	for i, dir := range slices.Concat([]string{s.Root}, s.ExtraDirs) {
		if dir = resolve(dir).path; Within(p.path, dir) {
			p.inside, _ = filepath.Rel(dir, p.path)
			p.users = s.UserTree || i > 0
			break
		}
	}
	return p
}

func resolve(path string) place {
	if resolved, err := disk.RealPath(path); err == nil {
		return place{path: resolved, exists: true}
	}
	dir, name := filepath.Split(strings.TrimRight(path, "/"))
	if dir == "" {
		return place{path: path, dangling: true}
	}
	parent := resolve(dir)
	p := place{path: filepath.Join(parent.path, name), dangling: parent.dangling}
	if info, err := os.Lstat(p.path); err == nil && info.Mode()&fs.ModeSymlink != 0 {
		// A link that leads nowhere, or one reached by backing out of a missing folder.
		p.dangling = true
	} else if err == nil || errors.Is(err, fs.ErrPermission) {
		p.exists = true
	}
	return p
}

func (p place) inGit() bool {
	return passesThrough(strings.ToLower(p.inside), []string{".git"})
}

// isSecret reports whether the file, or the name by which it was reached, is secret-like.
func (p place) isSecret(reachedBy string, looksSecret func(string) bool) bool {
	if p.inside == "" {
		return looksSecret(p.path) || looksSecret(reachedBy)
	}
	if info, err := os.Stat(p.path); err == nil && info.IsDir() { // a virtual environment may be called .env
		return passesThrough(p.inside, secretFolders)
	}
	return looksSecret(p.inside) || hasSecretName(filepath.Base(reachedBy))
}

// isCommon reports whether a path outside the project is one that any command
// uses: the sandbox's own /tmp, or the system's programs.
func (p place) isCommon(write bool) bool {
	dirs := []string{"/dev/null", "/dev/stdin", "/dev/stdout", "/dev/stderr", "/dev/zero", "/dev/urandom"}
	if !write {
		dirs = append(dirs, "/usr", "/bin")
	}
	return slices.ContainsFunc(dirs, func(dir string) bool { return Within(p.path, dir) })
}

func isRawDisk(path string) bool {
	name, ok := strings.CutPrefix(filepath.Clean(path), "/dev/")
	return ok && slices.ContainsFunc([]string{
		"sd", "hd", "vd", "xvd", "nvme", "mmcblk", "disk", "rdisk", "mapper/", "dm-", "md", "loop", "block/", "mem", "kmem", "root",
	}, func(prefix string) bool { return strings.HasPrefix(name, prefix) })
}
