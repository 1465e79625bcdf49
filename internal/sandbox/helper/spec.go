// Package helper is the small program that stands between swarm and a command.
// It builds the sandbox, starts the command in it, and ends every process that
// is left when the command exits or swarm goes away.
//
// The helper is swarm's own binary, started again with [Variable] set. It takes
// over in this package's init. Go initializes a package as soon as its imports
// are ready, so as long as this one imports nothing but syscall, runtime and
// unsafe, a command does not pay for initializing the rest of swarm. That is why
// it makes its system calls itself, and why it decides nothing: package sandbox
// sends it a [Spec] that lists every step.
//
// File descriptor 3 is a socket to swarm. The Spec arrives on it and a [Report]
// goes back. When it reads as closed, swarm has cancelled the command or died.
package helper

// Variable is set in the environment of a process that is to be the helper.
const Variable = "SWARM_SANDBOX_HELPER"

// AsHolder, as Variable's value, makes the process keep mounts for swarm, and run
// no command. It answers each [Request] with a Report and, unless that fails, a descriptor.
const AsHolder = "holder"

// A Request asks a holder for a copy of the mount at Target, which is in Dir. With
// Options, it is for a new overlay there, and for a copy of Dir with that mount in it.
type Request struct{ Dir, Target, Options string }

// Encode returns the bytes that the holder expects on its socket.
func (r *Request) Encode() []byte { return encode(r.fields) }

func (r *Request) fields(c *codec) {
	c.text(&r.Dir)
	c.text(&r.Target)
	c.text(&r.Options)
}

// Spec is everything that the helper does.
type Spec struct {
	// Mounts, if there are any, replace the root file system, in order.
	// The helper must have been started in new user, mount and pid namespaces.
	Mounts []Mount
	// Loopback brings up the loopback interface of a new network namespace.
	Loopback bool
	// Broker says that Seccomp hands calls to the helper, which gives
	// the command sockets and terminals of its own making.
	Broker bool
	// Announce says that Seccomp hands calls to swarm, which gets the listener through file descriptor 4.
	Announce bool
	// Renames says that Seccomp hands renames to the helper, which asks swarm through that descriptor before one of a folder.
	Renames bool
	// Landlock is applied unless it handles and scopes nothing.
	Landlock Ruleset
	// Seccomp is an array of struct sock_filter. With one, the command also
	// loses all capabilities and can gain no privilege.
	Seccomp string
	// FileSize and Tasks, if set, cap the size of a file and the user's threads.
	FileSize, Tasks uint64

	Argv []string // Argv[0] is an absolute path; empty to build the sandbox and run nothing
	Env  []string
	Dir  string
	// Rename is a path to add ".new" to from inside the sandbox, as a trial.
	Rename string
}

// MountKind says what appears at a [Mount]'s target.
type MountKind uint64

// The kinds of mount.
const (
	ReadOnly     MountKind = iota // the host's Source
	Writable                      // the host's Source
	Device                        // the host's device Source
	Memory                        // an empty, writable folder, with the options in Source
	Symlink                       // a link to Source
	Proc                          // the process list
	WritableProc                  // the same, through which a user namespace can be set up
	Terminals                     // a private devpts
	Overlay                       // an overlay file system, of which Source has the options
)

// Mount is one entry of the sandbox's file system.
type Mount struct {
	Kind           MountKind
	Source, Target string
	// Tree, if set, is a descriptor of a mount that is attached nowhere, and stands for Source.
	Tree uint64
}

// Ruleset is a Landlock ruleset: what it handles is denied, but for Rules.
type Ruleset struct {
	Handled, HandledNet, Scoped uint64
	Rules                       []Rule
}

// Rule allows Access beneath Path, which need not exist.
type Rule struct {
	Path   string
	Access uint64
}

// Report is how a command ended.
type Report struct {
	Code    uint64 // its exit status, or 128 plus the signal that ended it
	Failure string // why it could not be started
	Filled  string // a Memory folder that it filled, for which it was ended
}

// Encode returns the bytes that the helper expects on its socket.
func (s *Spec) Encode() []byte { return encode(s.fields) }

// DecodeReport reads all that the helper wrote to its socket. It returns false
// if the helper ended without a whole report.
func DecodeReport(data []byte) (Report, bool) {
	var r Report
	ok := decode(data, r.fields)
	return r, ok
}

func (s *Spec) fields(c *codec) {
	list(c, &s.Mounts, func(m *Mount) {
		c.number((*uint64)(&m.Kind))
		c.text(&m.Source)
		c.text(&m.Target)
		c.number(&m.Tree)
	})
	c.flag(&s.Loopback)
	c.flag(&s.Broker)
	c.flag(&s.Announce)
	c.flag(&s.Renames)
	c.number(&s.Landlock.Handled)
	c.number(&s.Landlock.HandledNet)
	c.number(&s.Landlock.Scoped)
	list(c, &s.Landlock.Rules, func(r *Rule) {
		c.text(&r.Path)
		c.number(&r.Access)
	})
	c.text(&s.Seccomp)
	c.number(&s.FileSize)
	c.number(&s.Tasks)
	list(c, &s.Argv, c.text)
	list(c, &s.Env, c.text)
	c.text(&s.Dir)
	c.text(&s.Rename)
}

func (r *Report) fields(c *codec) {
	c.number(&r.Code)
	c.text(&r.Failure)
	c.text(&r.Filled)
}
