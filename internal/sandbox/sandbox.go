// Package sandbox runs a command so that it reaches its worktree, the machine's
// toolchains and nothing else: no network, no secret, no other file.
//
// A command goes through three stages. First its view is worked out: the paths
// that it may read or write, where it sees them, and its environment (view.go,
// with toolchain.go, store.go, git.go and env.go, which go by the table in
// tools.go). Then the strongest boundary that this
// machine offers, its [Level], turns the view into instructions (boundary_linux.go,
// seatbelt.go). Last, package helper carries those out in a process of its own,
// which stays to end whatever the command leaves running (process.go).
//
// Everything is an allowlist: a path or a variable that nothing here names does
// not exist for a command. The host never trusts what a command could have
// written, so it follows no link in a worktree, a cache or a used scratch folder.
package sandbox

import (
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"

	"github.com/gofrs/flock"

	"swarm/internal/overlay"
	"swarm/internal/policy"
)

// Options configure a [Sandbox].
type Options struct {
	// CacheDir holds the build caches that commands share. Empty means none is kept.
	CacheDir string
	// Off runs commands with no boundary. Their processes are still ended.
	Off bool
	// Parent, if set, lends its boundary, its overlays and what it has found out about the machine. Close it last.
	Parent *Sandbox
}

// Level names a boundary.
type Level string

// The boundaries.
const (
	Namespaces Level = "namespaces" // Linux: namespaces, with Landlock and seccomp on top
	Landlock   Level = "landlock"   // Linux without user namespaces: Landlock and seccomp alone
	Seatbelt   Level = "seatbelt"   // macOS: sandbox-exec
	Off        Level = "off"        // --no-sandbox
)

// InPlace reports whether commands may run in the user's own tree. Landlock
// cannot take .git or a secret out of a folder that it allows.
func (l Level) InPlace() bool { return l != Landlock }

// boundary is what a machine offers.
type boundary struct {
	level Level
	// broker says that under Landlock the helper can give a command loopback, Unix sockets and terminals.
	broker bool
	abi    int // the version of Landlock
}

// abiResolveUnix is the first version of Landlock that can keep a command from a Unix socket.
const abiResolveUnix = 9

// Cache says whose downloads and build caches a command sees.
type Cache string

// The caches. Under the last two, no test result comes from one.
const (
	// ThreadCache, the default, is shared by all threads.
	ThreadCache Cache = "thread"
	// TrustedCache is only for a commit that the user made. What the toolchains
	// download and build there is kept, and is all that a verdict starts with.
	TrustedCache Cache = "trusted"
	// VerdictCache is for a run that lets a tree land. Nothing that a thread or
	// another verdict wrote reaches it, and what it writes ends with its Scratch.
	VerdictCache Cache = "verdict"
)

func (c Cache) judges() bool { return c == TrustedCache || c == VerdictCache }

// Project is what the user and the repository add to the view of every command.
type Project struct {
	// Checkout is the real path of the user's own tree, if there is one.
	Checkout string
	Env      map[string]string
	PassEnv  []string // globs of the user's variables
	Read     []string // the user's folders; each starts with / or ~/
}

// Command is a command and what it may reach.
type Command struct {
	Script string   // for the shell, or else
	Argv   []string // a program and its arguments
	// Strict makes Script fail when any of its lines does, or any part of a pipe.
	Strict bool

	// Dir is the root of the tree to work in. Under Namespaces a worktree is
	// seen at the checkout's path, so that what points there leads to it.
	Dir string
	// Cwd is where the command starts, relative to Dir.
	Cwd string
	// Git locates Dir's repository; the zero value if it has none.
	Git Git
	// UserTree says that Dir is the user's own. It keeps its path, .git is
	// read-only, and secret-like files are hidden without the secrets grant.
	UserTree bool
	// ReadOnly makes Dir and ExtraDirs read-only.
	ReadOnly bool
	// ExtraDirs are more of the user's folders, treated like a UserTree.
	ExtraDirs []string
	// BeforeWrite gets the path of each file that the command is about to change, or to move with all
	// below it, and the command waits for it. Set it only if Sandbox.AnnouncesWrites.
	BeforeWrite func(path string, move bool)

	// Scratch is a folder, empty at first, that keeps /tmp and git's private
	// state from one command of a thread to the next. The caller removes it,
	// with filetree.RemoveAll. Without one, that state ends with the command.
	Scratch string
	// Alone says that no other command will use Scratch.
	Alone bool
	// Home, if set, is a host folder that serves as the home in place of an empty one. It has no effect with Off.
	Home string
	// Programs are files that the command needs to run, with the toolchains
	// that they belong to, even if they are not on PATH.
	Programs []string
	// Shares are more host paths for the command to see.
	Shares []Share

	// Nesting lets the command build a sandbox of its own, under Namespaces.
	// Landlock forbids that, so the mounts alone then guard the files.
	Nesting bool

	// Grants open the sandbox: network, secrets, and push together with network.
	Grants policy.Grants
	Cache  Cache
	// Env is added to the allowlisted environment, as NAME=value.
	Env []string

	Stdin          io.Reader
	Stdout, Stderr io.Writer

	overlays *overlay.Holder // the Sandbox's
}

// Share shows a host file or folder to a command.
type Share struct {
	Path string
	// InHome is where it appears, relative to the command's home. If empty,
	// it keeps its path.
	InHome   string
	Writable bool

	link string // where Path leads, if it is a link to another share
}

// Sandbox runs commands. It is safe for concurrent use.
type Sandbox struct {
	options   Options
	survey    func() *host // for no project
	host      func() *host
	boundary  func() (boundary, error)
	project   Project
	cacheHold *flock.Flock
	limits    limits // if set, in place of the machine's
	temps     tempFolders
	done      sync.Map // for once
	searched  sync.Map // for secretsIn
	histories sync.Map // by their repositories' git folders
	overlays  atomic.Pointer[overlay.Holder]
}

// New returns a Sandbox. It looks at the machine only when first used.
func New(options Options) *Sandbox {
	s := &Sandbox{options: options}
	s.boundary = sync.OnceValues(func() (boundary, error) {
		if options.Off {
			return boundary{level: Off}, nil
		}
		if options.Parent != nil {
			return options.Parent.boundary()
		}
		return probe()
	})
	return s.For(Project{})
}

// For returns a Sandbox with the same boundary, for the commands of a project.
func (s *Sandbox) For(project Project) *Sandbox {
	if policy.Within(userHome(), project.Checkout) || project.Checkout == "/tmp" {
		project.Checkout = "" // a worktree there would hide the toolchains, or take in every temporary file
	}
	box := &Sandbox{options: s.options, boundary: s.boundary, project: project, cacheHold: cacheLock(s.options.CacheDir)}
	box.survey = sync.OnceValue(func() *host { return surveyHost(s.options.Off) })
	if !s.options.Off {
		box.survey = box.machine().survey
	}
	box.host = sync.OnceValue(func() *host { return box.survey().with(project, s.options.Off, &box.machine().searched) })
	return box
}

// machine returns the Sandbox that keeps what is known of the machine.
func (s *Sandbox) machine() *Sandbox { return cmp.Or(s.options.Parent, s) }

// Survey finds out now what the first command would have to wait for. dir is as for Overlays.
func (s *Sandbox) Survey(dir string) {
	_, _ = s.Overlays(dir) // whoever needs them is told
	s.host()
}

// history returns what commands see of a repository.
func (s *Sandbox) history(common string) *history {
	h := &history{}
	if s.options.CacheDir != "" {
		h.folder = filepath.Join(s.options.CacheDir, historyFolder)
	}
	found, _ := s.histories.LoadOrStore(common, h)
	return found.(*history)
}

// Close removes what the Sandbox has made for its commands, which must have ended.
func (s *Sandbox) Close() (err error) {
	for _, h := range s.histories.Range {
		err = errors.Join(err, h.(*history).remove())
	}
	if holder := s.overlays.Swap(nil); holder != nil && s.options.Parent == nil {
		err = errors.Join(err, holder.Close())
	}
	return errors.Join(err, s.temps.remove(func(string) bool { return true }), s.cacheHold.Close())
}

// Level returns the boundary in force. If the machine offers none, the error
// says how to get one.
func (s *Sandbox) Level(context.Context) (Level, error) {
	b, err := s.boundary()
	return b.level, err
}

// WorkDir returns the path at which a command sees a thread's worktree.
func (s *Sandbox) WorkDir(worktree string) string {
	if b, _ := s.boundary(); b.level == Namespaces {
		return cmp.Or(s.project.Checkout, policy.WorkDir)
	}
	return worktree
}

// TempDir returns the path at which a command with a Scratch sees its temporary folder.
func (s *Sandbox) TempDir(c Command) string {
	switch b, _ := s.boundary(); b.level {
	case Namespaces:
		return "/tmp"
	case Off:
		return os.TempDir()
	default:
		return s.shortTemp(c.Scratch)
	}
}

// Run runs a command and returns its exit status: 128 plus the signal, if one
// ended it. The error is for a command that could not start or that ctx ended.
// When Run returns, none of the command's processes is left.
func (s *Sandbox) Run(ctx context.Context, c Command) (int, error) {
	process, err := s.Start(ctx, c)
	if err != nil {
		return -1, err
	}
	return process.Wait()
}

// Start starts a command, which ends when ctx does. The caller must call Wait.
func (s *Sandbox) Start(ctx context.Context, c Command) (*Process, error) {
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	if (c.Script == "") == (len(c.Argv) == 0) {
		return nil, errors.New("the command is empty")
	}
	b, err := s.boundary()
	if err != nil {
		return nil, err
	}
	c.overlays = s.overlays.Load()
	v, err := newView(ctx, s, b, c)
	if err != nil {
		return nil, cmp.Or(ctx.Err(), err)
	}
	spec := instructions(v)
	if b.level != Off {
		spec.FileSize, spec.Tasks = maxFileSize(v.command.Dir), maxTasks
	}
	process, err := launch(ctx, spec, c, v.release)
	if err != nil {
		return nil, errors.Join(err, v.release())
	}
	if b.level != Off {
		process.holdTo(cmp.Or(s.limits, machineLimits()))
	}
	return process, nil
}
