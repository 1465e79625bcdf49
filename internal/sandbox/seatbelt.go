package sandbox

import (
	"fmt"
	"path/filepath"
	"strings"
)

// seatbeltBase is what any program needs to start on macOS.
const seatbeltBase = `(version 1)
(deny default)
(allow process-exec process-fork sysctl-read ipc-posix-sem pseudo-tty file-read-metadata)
(allow signal process-info* (target same-sandbox))
(allow mach-lookup (global-name "com.apple.system.opendirectoryd.libinfo") (global-name "com.apple.system.logger"))
(allow file-read* (literal "/") (subpath "/System") (subpath "/Library/Apple") (subpath "/Library/Developer")
  (subpath "/Library/Frameworks") (subpath "/Library/Java") (subpath "/Applications/Xcode.app")
  (subpath "/private/var/db/timezone") (subpath "/private/var/db/dyld") (subpath "/private/var/select"))
(deny file-read-data (subpath "/System/Volumes/Data"))
(allow file-read* file-write-data file-ioctl (literal "/dev/null") (literal "/dev/zero") (literal "/dev/random")
  (literal "/dev/urandom") (literal "/dev/dtracehelper") (subpath "/dev/fd"))
`

const seatbeltNetwork = `(allow system-socket)
(allow network* (local ip) (remote ip))
(allow network-outbound (literal "/private/var/run/mDNSResponder"))
(allow mach-lookup (global-name "com.apple.trustd.agent") (global-name "com.apple.networkd")
  (global-name "com.apple.SystemConfiguration.configd") (global-name "com.apple.SystemConfiguration.DNSConfiguration"))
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
	rule := func(verdict, path string) {
		if resolved, err := filepath.EvalSymlinks(path); err == nil {
			path = resolved
		}
		name := fmt.Sprintf("P%d", len(argv))
		argv = append(argv, "-D", name+"="+path)
		fmt.Fprintf(&profile, "(%s (subpath (param %q)))\n", verdict, name)
	}
	for _, e := range v.entries {
		if e.writable {
			rule("allow file-read* file-write* network-bind network-outbound", e.source)
		} else {
			rule("allow file-read*", e.source)
		}
	}
	for _, c := range v.covers { // the last rule that matches wins
		if c.source == c.target {
			rule("deny file-write*", c.target)
		} else {
			rule("deny file-read-data file-write*", c.target)
		}
	}
	return append(append(argv, "-p", profile.String(), "--"), v.argv()...)
}
