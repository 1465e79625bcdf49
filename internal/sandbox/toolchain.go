package sandbox

import (
	"cmp"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"swarm/internal/policy"
	"swarm/internal/redact"
)

// systemPaths are the parts of the operating system that a command may read.
// /etc is named piece by piece: root can read its secrets even with no capability.
var systemPaths = []string{
	"bin", "sbin", "lib", "lib32", "lib64", "libx32",
	"usr/bin", "usr/sbin", "usr/lib*", "usr/include", "usr/share", "usr/*-linux-*", "usr/*-mingw32",
	"usr/local/bin", "usr/local/sbin", "usr/local/lib*", "usr/local/include", "usr/local/share",
	"nix/store", "gnu/store", "snap",
	"etc/alternatives", "etc/ld.so.cache", "etc/ld.so.conf*", "etc/ld-musl*", "etc/passwd", "etc/group",
	"etc/nsswitch.conf", "etc/hosts", "etc/resolv.conf", "etc/services", "etc/protocols",
	"etc/localtime", "etc/os-release", "etc/mime.types", "etc/fonts", "etc/terminfo", "etc/timezone", "etc/debian_version",
	"etc/ssl/certs", "etc/ssl/cert.pem", "etc/ssl/openssl.cnf", "etc/ca-certificates", "etc/crypto-policies",
	"etc/pki/ca-trust", "etc/pki/java", "etc/pki/tls/certs", "etc/pki/tls/cert.pem", "etc/pki/tls/openssl.cnf",
	"etc/java*", "etc/maven/m2.conf", "etc/maven/toolchains.xml", "etc/maven/logging", "etc/python3*", "etc/perl", "etc/php", "etc/R", "etc/texmf",
	"sys/devices/system/cpu", "sys/fs/cgroup", "sys/kernel/mm/transparent_hugepage",
}

// toolchainMarks are files by which the folder above a bin is known to be one toolchain.
var toolchainMarks = []string{"pkg/tool", "pyvenv.cfg", "conda-meta", "lib/jvm.cfg", "include/node", "lib/rustlib", "bin/m2.conf"}

// homebrewParts are the programs and libraries in Homebrew's prefix. The rest has its services' data and settings.
var homebrewParts = []string{
	"bin", "sbin", "Cellar", "opt", "lib", "include", "share", "Frameworks", "Library", "Homebrew/Library", "Homebrew/bin",
	"etc/openssl*/openssl.cnf", "etc/openssl*/cert.pem", "etc/ca-certificates/cert.pem",
}

// host is what a Sandbox has found out about this machine.
type host struct {
	home, shell string
	env         map[string]string
	tools       []tool
	moved       map[string]string // of all the tools

	shares        []Share           // read-only, for every command
	secrets       map[string]string // the secret-like files in them
	storeSecrets  []string          // and those at the top of the user's stores
	inHome        []Share           // those that tools look for in the home folder
	environments  []Share           // Python's, in the checkout
	settings      map[string]string
	harmless      []string // the settings in the home that hold no credential
	toolVariables map[string]bool
	versionFiles  []string // above the checkout, the nearest first

	credential *regexp.Regexp
	redactor   func() *redact.Redactor
}

// surveyHost looks at the machine. With no boundary, all that matters is the environment.
func surveyHost(off bool) *host {
	h := &host{
		home: userHome(), shell: "/bin/sh", env: readEnv(), tools: tools(), moved: map[string]string{},
		credential: regexp.MustCompile(credentialPattern), redactor: sync.OnceValue(func() *redact.Redactor { return redact.New(nil) }),
	}
	if bash, err := exec.LookPath("bash"); err == nil {
		h.shell = bash
	}
	for _, t := range h.tools {
		maps.Copy(h.moved, t.moved)
	}
	if !off {
		h.settings, h.toolVariables = h.readSettings(), h.findToolVariables()
		h.findShares()
	}
	return h
}

// with returns a copy that also has what a project adds.
func (h host) with(project Project, off bool, searched *sync.Map) *host {
	for _, t := range h.tools {
		for dir := project.Checkout; len(dir) > 1; {
			dir = filepath.Dir(dir)
			for _, file := range existing(dir, t.versions...) {
				h.versionFiles = append(h.versionFiles, file.Path)
			}
		}
	}
	if !off {
		h.addSharesOf(project)
		h.secrets = h.secretsIn(h.shares, searched)
	}
	return &h
}

func userHome() string {
	home := filepath.Clean(os.Getenv("HOME"))
	if !filepath.IsAbs(home) || home == "/" || home == "/tmp" {
		return "/home/sandbox"
	}
	return home
}

func (h *host) findShares() {
	shares := existing("/", systemPaths...)
	for _, t := range h.tools {
		for _, pattern := range t.installs {
			for _, found := range existing(filepath.Dir(h.locate(pattern)), filepath.Base(h.locate(pattern))) {
				name := pattern
				if strings.Contains(pattern, "*") {
					name = filepath.Join(filepath.Dir(pattern), filepath.Base(found.Path))
				}
				h.inHome = append(h.inHome, Share{Path: found.Path, InHome: name})
				shares = append(shares, found)
			}
		}
		for _, s := range t.stores {
			if !s.built() {
				h.storeSecrets = append(h.storeSecrets, h.secretsAtTopOf(h.locate(s.path))...)
			}
		}
		for _, name := range t.folders {
			for _, path := range filepath.SplitList(h.env[name]) {
				shares = append(shares, h.narrow(path)...)
			}
		}
	}
	for _, dir := range filepath.SplitList(h.env["PATH"]) {
		shares = append(shares, h.pathDir(dir)...)
	}
	if conda := h.env["CONDA_EXE"]; conda != "" { // a shell knows conda as a function
		shares = append(shares, h.toolchain(filepath.Dir(conda))...)
	}
	h.shares = outermost(shares)
}

func (h *host) addSharesOf(project Project) {
	shares := slices.Clone(h.shares)
	for _, marker := range existing(cmp.Or(project.Checkout, os.DevNull), "*/pyvenv.cfg") {
		h.environments = append(h.environments, Share{Path: filepath.Dir(marker.Path)})
		shares = append(shares, h.program(filepath.Join(marker.Path, "../bin/python"))...)
	}
	for _, path := range project.Read {
		if rest, ok := strings.CutPrefix(path, "~/"); ok {
			path = filepath.Join(h.home, rest)
		}
		if exists(path) {
			shares = append(shares, Share{Path: filepath.Clean(path)})
		}
	}
	if len(shares) > len(h.shares) {
		shares = outermost(shares)
	}
	// What lies in the checkout is the worktree's to supply.
	h.shares = slices.DeleteFunc(shares, func(s Share) bool { return project.Checkout != "" && policy.Within(s.Path, project.Checkout) })
}

// locate returns where the user has a path of the table, which a variable may have moved.
func (h *host) locate(name string) string {
	if filepath.IsAbs(name) {
		return name
	}
	for dir := name; dir != "."; dir = filepath.Dir(dir) {
		if to, _, _ := strings.Cut(h.env[h.moved[dir]], ":"); filepath.IsAbs(to) {
			return filepath.Join(to, name[len(dir):])
		}
	}
	return filepath.Join(h.home, name)
}

// pathDir returns what it takes to run the programs in a folder on PATH.
func (h *host) pathDir(dir string) []Share {
	dir = filepath.Clean(dir)
	if !filepath.IsAbs(dir) || isWindowsDrive(dir) {
		return nil
	}
	var shares []Share
	if isBin(dir) {
		shares = h.toolchain(dir)
	}
	if slices.Contains([]string{"/bin", "/sbin", "/usr/bin", "/usr/sbin"}, dir) {
		return shares
	}
	files, _ := os.ReadDir(dir) // PATH may name folders that are not there
	for _, file := range files {
		path := filepath.Join(dir, file.Name())
		if file.Type()&fs.ModeSymlink != 0 || !isBin(dir) {
			shares = append(shares, h.program(path)...)
		}
	}
	return shares
}

// isWindowsDrive recognizes the folders that WSL puts on PATH, where every file is executable.
func isWindowsDrive(dir string) bool {
	return strings.HasPrefix(dir, "/mnt/") && strings.IndexByte(dir[len("/mnt/"):], '/') == 1
}

func isBin(dir string) bool {
	return slices.Contains([]string{"bin", "sbin", ".bin", "shims", "condabin"}, filepath.Base(dir))
}

// program returns what it takes to run one program: the file, and the package
// or toolchain that it really lies in.
func (h *host) program(path string) []Share {
	resolved, err := filepath.EvalSymlinks(path)
	if err != nil {
		return nil
	}
	if info, err := os.Stat(resolved); err != nil || !info.Mode().IsRegular() || info.Mode()&0o111 == 0 {
		return nil
	}
	shares := []Share{{Path: path}, {Path: resolved}}
	if before, _, ok := strings.Cut(resolved, "/node_modules/"); ok {
		return append(shares, Share{Path: before + "/node_modules"})
	}
	if dir := filepath.Dir(resolved); isBin(dir) && dir != filepath.Dir(path) {
		return append(shares, h.toolchain(dir)...)
	}
	return shares
}

// toolchain returns a bin folder and what belongs with it. The folder above may
// be ~/.local or ~/.cargo, which hold credentials, so it is shown whole only if
// it is known to be a toolchain.
func (h *host) toolchain(bin string) []Share {
	prefix := filepath.Dir(bin)
	shares := h.narrow(bin)
	switch {
	case exists(filepath.Join(prefix, "Cellar")):
		return existing(prefix, homebrewParts...)
	case len(h.narrow(prefix)) == 0:
		return shares
	case len(existing(prefix, toolchainMarks...)) > 0 && prefix != filepath.Join(h.home, ".local"):
		return h.narrow(prefix)
	}
	return append(shares, existing(prefix, "lib", "lib64", "libexec", "include")...)
}

// narrow returns path as a share, unless it is missing or holds much more than a
// toolchain: a home, a checkout, or a part of the system that has its own list.
func (h *host) narrow(path string) []Share {
	path = filepath.Clean(path)
	wide := slices.Contains([]string{"/usr", "/usr/local", "/etc", "/etc/ssl", "/opt", "/tmp", "/var"}, path)
	if !filepath.IsAbs(path) || wide || policy.Within(h.home, path) || !exists(path) {
		return nil
	}
	if exists(filepath.Join(path, ".git")) && !strings.HasPrefix(filepath.Base(path), ".") && !exists(filepath.Join(path, "pkg/tool")) {
		return nil
	}
	return []Share{{Path: path}}
}

// existing returns the paths under dir that match any pattern.
func existing(dir string, patterns ...string) []Share {
	var shares []Share
	for _, pattern := range patterns {
		names, _ := fs.Glob(os.DirFS(dir), pattern) // the patterns are well formed
		for _, name := range names {
			shares = append(shares, Share{Path: filepath.Join(dir, name)})
		}
	}
	return shares
}

// outermost adds where each share really leads, and drops those that lie in another.
// A link stays one, because a program finds its libraries by its real path.
func outermost(shares []Share) []Share {
	var targets []Share
	for i, share := range shares {
		resolved, err := filepath.EvalSymlinks(share.Path)
		if err != nil || resolved == share.Path || strings.HasPrefix(share.Path, "/etc/") {
			continue
		}
		targets = append(targets, Share{Path: resolved})
		if _, err := os.Readlink(share.Path); err == nil {
			shares[i].link = resolved
		}
	}
	shares = append(shares, targets...)
	slices.SortFunc(shares, func(a, b Share) int { return cmp.Compare(a.Path+"/", b.Path+"/") })
	var kept []Share
	for _, share := range shares {
		if len(kept) == 0 || !policy.Within(share.Path, kept[len(kept)-1].Path) {
			kept = append(kept, share)
		}
	}
	return kept
}
