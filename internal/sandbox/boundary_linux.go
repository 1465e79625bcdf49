package sandbox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"swarm/internal/filetree"
	"swarm/internal/sandbox/helper"
	"swarm/internal/userns"
)

// minLandlockABI is the first version (Linux 6.2) that can deny truncating a file.
const minLandlockABI = 3

const nobody = 65534

var devices = []string{"/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/dev/tty"}

// probe builds each boundary for real, strongest first. Ubuntu, for one, lets a
// user namespace be made and then denies everything in it.
func probe() (boundary, error) {
	abi := landlockABI()
	b := boundary{level: Namespaces, abi: abi}
	noNamespaces := try(&view{boundary: b})
	if noNamespaces == nil {
		return b, nil
	}
	if b.level, b.broker = Landlock, true; abi >= abiNetwork && try(&view{boundary: b}) == nil {
		return b, nil
	}
	noLandlock := errors.New("it needs Linux 6.2 or later, with Landlock enabled")
	if b.broker = false; abi >= minLandlockABI {
		if noLandlock = try(&view{boundary: b}); noLandlock == nil {
			return b, nil
		}
	}
	return boundary{}, fmt.Errorf(`no command was run, because this machine offers no sandbox.
  User namespaces: %w
  Landlock: %w
Allow user namespaces (sysctl user.max_user_namespaces=15000; on Ubuntu also kernel.apparmor_restrict_unprivileged_userns=0;
in Docker, --security-opt seccomp=unconfined), or pass --no-sandbox to give commands all your own access`, noNamespaces, noLandlock)
}

// try builds a view's boundary, and runs nothing in it.
func try(v *view) error { return tryRename(v, "") }

// tryRename is try that renames a path from inside, if one is given.
func tryRename(v *view, path string) error {
	v.home = "/home/sandbox"
	spec := confinement(v)
	spec.Rename = path
	process, err := launch(context.Background(), spec, v.command, func() error { return nil })
	if err == nil {
		_, err = process.Wait()
	}
	return err
}

func instructions(v *view) *helper.Spec {
	spec := confinement(v)
	spec.Argv, spec.Env, spec.Dir = v.argv(), v.environment(), v.cwd()
	return spec
}

func confinement(v *view) *helper.Spec {
	if v.level == Off {
		return &helper.Spec{}
	}
	spec := &helper.Spec{Landlock: ruleset(v, v.abi), Seccomp: seccompFilter(v), Broker: v.broker, Announce: v.command.BeforeWrite != nil}
	spec.Renames = v.command.renamesIn() != nil
	if v.broker && !v.network {
		spec.Landlock.HandledNet = unix.LANDLOCK_ACCESS_NET_BIND_TCP | unix.LANDLOCK_ACCESS_NET_CONNECT_TCP
	}
	if v.level == Namespaces {
		spec.Mounts, spec.Loopback = mounts(v), !v.network
	}
	return spec
}

func mounts(v *view) []helper.Mount {
	list := []helper.Mount{
		{Kind: helper.Memory, Target: v.home},
		{Kind: helper.Memory, Target: "/tmp"},
		{Kind: helper.Memory, Target: "/dev/shm"},
		{Kind: helper.Terminals, Target: "/dev/pts"},
		{Kind: helper.Symlink, Source: "pts/ptmx", Target: "/dev/ptmx"},
		{Kind: helper.Symlink, Source: "/proc/self/fd", Target: "/dev/fd"},
		{Kind: helper.Symlink, Source: "fd/0", Target: "/dev/stdin"},
		{Kind: helper.Symlink, Source: "fd/1", Target: "/dev/stdout"},
		{Kind: helper.Symlink, Source: "fd/2", Target: "/dev/stderr"},
		{Kind: helper.Memory, Target: "/var/tmp"},
	}
	list = append(list, procMounts(v)...)
	for _, device := range devices {
		list = append(list, helper.Mount{Kind: helper.Device, Source: device, Target: device})
	}
	for _, e := range slices.Concat(v.entries, v.covers) {
		m := helper.Mount{Kind: helper.ReadOnly, Source: e.source, Target: e.target}
		if e.writable {
			m.Kind = helper.Writable
		} else if e.link != "" {
			m.Kind, m.Source = helper.Symlink, e.link
		}
		list = append(list, m)
	}
	for _, l := range v.layers {
		list = append(list, l.mount())
	}
	for i, m := range list {
		if m.Kind == helper.Memory {
			list[i].Source = fmt.Sprint("size=", cmp.Or(v.limits, machineLimits()).memory/5) // all four together stay below the cap
		}
	}
	// What holds a target is mounted before it.
	slices.SortStableFunc(list, func(a, b helper.Mount) int { return cmp.Compare(len(a.Target), len(b.Target)) })
	return list
}

func (l layer) mount() helper.Mount {
	escape := strings.NewReplacer(`\`, `\\`, ",", `\,`, ":", `\:`).Replace
	var lowers []string
	for _, dir := range l.lowers {
		lowers = append(lowers, escape(dir))
	}
	// Without volatile, unmounting would sync the whole file system.
	options := fmt.Sprintf("userxattr,volatile,upperdir=%s,workdir=%s,lowerdir=%s", escape(l.upper), escape(l.work), strings.Join(lowers, ":"))
	return helper.Mount{Kind: helper.Overlay, Source: options, Target: l.target}
}

// overlayTrial is the key under which a file system is tried once.
func overlayTrial(of unix.Stat_t) string { return fmt.Sprint("overlay on ", of.Dev) }

// canOverlay reports whether a layer can keep its files in dir. Docker's root, for one, is an overlay itself.
func (s *Sandbox) canOverlay(dir string) bool {
	var stat unix.Stat_t
	if b, _ := s.boundary(); b.level != Namespaces || os.MkdirAll(dir, 0o700) != nil || unix.Stat(dir, &stat) != nil {
		return false
	}
	return s.machine().once(overlayTrial(stat), func() error {
		trial, err := os.MkdirTemp(dir, "trial")
		if err != nil {
			return err
		}
		l := layer{upper: trial + "/upper", work: trial + "/work", lowers: []string{trial + "/lower"}, target: "/trial"}
		err = errors.Join(os.Mkdir(l.upper, 0o700), os.Mkdir(l.work, 0o700), os.Mkdir(l.lowers[0], 0o700))
		if err == nil {
			// Without these attributes it would mount, and fail later.
			err = errors.Join(unix.Setxattr(l.upper, "user.swarm", nil, 0), try(&view{boundary: boundary{level: Namespaces}, layers: []layer{l}}))
		}
		return errors.Join(err, filetree.RemoveAll(trial))
	}) == nil
}

// procMounts keeps all of /proc read-only, or for nesting all but its processes:
// root can change the kernel's settings there with no capability.
func procMounts(v *view) []helper.Mount {
	readOnly := []helper.Mount{{Kind: helper.Proc, Source: "/proc", Target: "/proc"}}
	if !v.nesting() {
		return readOnly
	}
	entries, err := os.ReadDir("/proc")
	if err != nil {
		return readOnly
	}
	list := []helper.Mount{{Kind: helper.WritableProc, Source: "/proc", Target: "/proc"}}
	for _, e := range entries {
		if _, err := strconv.Atoi(e.Name()); err != nil && e.Type()&fs.ModeSymlink == 0 {
			list = append(list, helper.Mount{Kind: helper.ReadOnly, Source: "/proc/" + e.Name(), Target: "/proc/" + e.Name()})
		}
	}
	return list
}

func (v *view) nesting() bool { return v.command.Nesting && v.level == Namespaces }

// Landlock's rights, and the version that brought each of the later ones.
const (
	landlockRead        = unix.LANDLOCK_ACCESS_FS_EXECUTE | unix.LANDLOCK_ACCESS_FS_READ_FILE | unix.LANDLOCK_ACCESS_FS_READ_DIR
	landlockAll         = ^uint64(0)
	landlockResolveUnix = 1 << 16

	abiRefer    = 2
	abiTruncate = 3
	abiNetwork  = 4
	abiScopes   = 6
)

func ruleset(v *view, abi int) helper.Ruleset {
	if abi < abiRefer {
		return helper.Ruleset{} // the first version forbids every move between folders
	}
	set := helper.Ruleset{Handled: unix.LANDLOCK_ACCESS_FS_REFER<<1 - 1}
	if abi >= abiTruncate {
		set.Handled |= unix.LANDLOCK_ACCESS_FS_TRUNCATE
	}
	if abi >= abiScopes {
		set.Scoped = unix.LANDLOCK_SCOPE_ABSTRACT_UNIX_SOCKET | unix.LANDLOCK_SCOPE_SIGNAL
	}
	if v.nesting() {
		return helper.Ruleset{Scoped: set.Scoped}
	}
	if abi >= abiResolveUnix {
		set.Handled |= landlockResolveUnix
	}
	allow := func(access uint64, paths ...string) {
		for _, path := range paths {
			set.Rules = append(set.Rules, helper.Rule{Path: path, Access: access})
		}
	}
	if v.level == Namespaces {
		allow(landlockRead, "/")
		allow(landlockAll, "/dev", "/tmp", "/var/tmp", v.home)
	} else {
		allow(landlockRead, "/proc")
		allow(landlockAll, devices...)
		allow(landlockAll, "/dev/ptmx")
	}
	allow(unix.LANDLOCK_ACCESS_FS_READ_DIR, v.listed...)
	for _, l := range v.layers {
		allow(landlockAll, l.target)
	}
	for _, e := range v.entries {
		if e.writable {
			allow(landlockAll, e.target)
		} else if v.level != Namespaces {
			allow(landlockRead, e.target)
		}
	}
	return set
}

func landlockABI() int {
	abi, _, errno := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET, 0, 0, unix.LANDLOCK_CREATE_RULESET_VERSION)
	if errno != 0 {
		return 0
	}
	return int(abi)
}

// helperProgram is still this very binary if an upgrade has replaced its file.
func helperProgram() (string, error) { return "/proc/self/exe", nil }

// startHelper starts it in the namespaces that a spec needs.
func startHelper(cmd *exec.Cmd, spec *helper.Spec) error {
	if len(spec.Mounts) == 0 {
		return cmd.Start()
	}
	attr := cmd.SysProcAttr
	attr.AmbientCaps = []uintptr{unix.CAP_SYS_ADMIN, unix.CAP_NET_ADMIN, unix.CAP_DAC_OVERRIDE} // an overlay needs the last
	attr.Cloneflags = unix.CLONE_NEWNS | unix.CLONE_NEWPID | unix.CLONE_NEWIPC
	if spec.Loopback {
		attr.Cloneflags |= unix.CLONE_NEWNET
	}
	user := os.Geteuid()
	if user == 0 && slices.ContainsFunc(spec.Mounts, func(m helper.Mount) bool { return m.Kind == helper.WritableProc }) {
		user = nobody // root cannot be mapped into a further namespace without a capability
	}
	return userns.Start(cmd, user)
}
