package sandbox

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

// seatbeltBase is what programs need on macOS.
const seatbeltBase = `(version 1)
(deny default)
(allow process-exec process-fork ipc-posix-sem pseudo-tty file-read-metadata)

; Other processes' environments hold keys. Both ways to read them are closed:
; process-info, and the sysctl kern.procargs2, which this list leaves out.
(deny process-info*)
(allow signal process-info* (target same-sandbox))
(allow sysctl-read (sysctl-name-prefix "hw.") (sysctl-name-prefix "machdep.cpu.") (sysctl-name-prefix "kern.os")
  (sysctl-name-prefix "kern.proc.pid.") (sysctl-name-prefix "kern.proc.pgrp.") (sysctl-name-prefix "net.routetable.")
  (sysctl-name "kern.argmax" "kern.bootargs" "kern.boottime" "kern.hostname" "kern.ipc.somaxconn" "kern.maxfiles"
    "kern.maxfilesperproc" "kern.maxproc" "kern.ngroups" "kern.secure_kernel" "kern.usrstack64" "kern.version"
    "sysctl.proc_cputype" "sysctl.proc_translated" "vm.loadavg"))

; The JVM, Python's shared memory, and look-ups of users, groups and temporary folders.
(allow sysctl-write (sysctl-name "kern.grade_cputype"))
(allow iokit-open (iokit-registry-entry-class "RootDomainUserClient"))
(allow ipc-posix-shm)
(allow mach-lookup (global-name "com.apple.system.opendirectoryd.libinfo") (global-name "com.apple.system.opendirectoryd.membership")
  (global-name "com.apple.system.logger") (global-name "com.apple.bsd.dirhelper") (global-name "com.apple.PowerManagement.control"))

(allow file-read* (literal "/") (subpath "/System") (subpath "/Library/Apple") (subpath "/Library/Developer")
  (subpath "/Library/Frameworks") (subpath "/Library/Java") (subpath "/Library/Preferences") (regex #"^/Applications/Xcode[^/]*\.app(/|$)")
  (subpath "/private/var/db/timezone") (subpath "/private/var/db/dyld") (subpath "/private/var/select"))
(deny file-read-data (subpath "/System/Volumes/Data"))
; Apple's git and clang keep a cache of where their tools are.
(allow file-read* file-write* (regex #"^/private/var/folders/[^/]+/[^/]+/T/xcrun_db"))
(allow file-read* file-write-data file-ioctl (literal "/dev/null") (literal "/dev/zero") (literal "/dev/random")
  (literal "/dev/urandom") (literal "/dev/dtracehelper") (subpath "/dev/fd") (literal "/dev/ptmx"))
; The extension marks the terminals that were made in the sandbox.
(allow file-read* file-write-data file-ioctl (require-all (regex #"^/dev/ttys[0-9]+$") (extension "com.apple.sandbox.pty")))

; Seatbelt cannot tell a test's own server from the user's.
(allow network-bind network-inbound (local ip "localhost:*"))
(allow network-outbound (remote ip "localhost:*"))
(allow system-socket (socket-domain AF_UNIX))
`

const seatbeltNetwork = `(allow system-socket (require-all (socket-domain AF_SYSTEM) (socket-protocol 2)))
(allow network* (local ip) (remote ip))
(allow network-outbound (literal "/private/var/run/mDNSResponder"))
(allow mach-lookup (global-name "com.apple.trustd.agent") (global-name "com.apple.SecurityServer") (global-name "com.apple.ocspd")
  (global-name "com.apple.networkd") (global-name "com.apple.SystemConfiguration.configd")
  (global-name "com.apple.SystemConfiguration.DNSConfiguration"))
`

// seatbeltArgv returns the command line that runs a view's command under
// sandbox-exec. Paths go as parameters, so no name can change the profile.
func seatbeltArgv(v *view) []string {
	argv := []string{"/usr/bin/sandbox-exec"}
	var profile strings.Builder
	profile.WriteString(seatbeltBase)
	if v.network {
		profile.WriteString(seatbeltNetwork)
	}
	rule := func(verdict, filter, path string) {
		if resolved, err := filepath.EvalSymlinks(path); err == nil {
			path = resolved
		}
		name := fmt.Sprintf("P%d", len(argv))
		argv = append(argv, "-D", name+"="+path)
		fmt.Fprintf(&profile, "(%s (%s (param %q)))\n", verdict, filter, name)
	}
	for _, e := range v.entries {
		if e.writable {
			rule("allow file-read* file-write* network-bind network-inbound network-outbound", "subpath", e.source)
		} else {
			rule("allow file-read*", "subpath", e.source)
		}
	}
	if developer, err := os.Readlink("/private/var/select/developer_dir"); err == nil { // as xcode-select -p prints it
		rule("allow file-read*", "subpath", strings.TrimSuffix(developer, "/Contents/Developer"))
	}
	// A rule goes by path, so renaming a folder above a covered file would uncover it.
	pinned := map[string]bool{"/": true}
	for _, c := range v.covers {
		for dir := filepath.Dir(c.target); !pinned[dir]; dir = filepath.Dir(dir) {
			pinned[dir] = true
			rule("deny file-write-unlink", "literal", dir)
		}
	}
	for _, c := range v.covers { // the last rule that matches wins
		if c.source == c.target {
			rule("deny file-write*", "subpath", c.target)
		} else {
			rule("deny file-read-data file-write*", "subpath", c.target)
		}
	}
	return append(append(argv, "-p", profile.String(), "--"), v.argv()...)
}
