package sandbox

import (
	"cmp"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"swarm/internal/policy"
)

// systemPaths are the parts of the operating system that a command may read.
// /etc is named piece by piece: root can read its secrets even with no capability.
var systemPaths = []string{
	"bin", "sbin", "lib", "lib32", "lib64", "libx32",
	"usr/bin", "usr/sbin", "usr/lib*", "usr/include", "usr/share", "usr/*-linux-*", "usr/*-mingw32",
	"usr/local/bin", "usr/local/sbin", "usr/local/lib*", "usr/local/include", "usr/local/share",
	"usr/local/Cellar", "usr/local/opt", "opt/homebrew/Cellar", "opt/homebrew/opt", "opt/homebrew/share",
	"home/linuxbrew/.linuxbrew/Cellar", "home/linuxbrew/.linuxbrew/opt", "nix/store", "gnu/store", "snap",
	"etc/alternatives", "etc/ld.so.cache", "etc/ld.so.conf*", "etc/ld-musl*", "etc/passwd", "etc/group",
	"etc/nsswitch.conf", "etc/hosts", "etc/resolv.conf", "etc/services", "etc/protocols",
	"etc/localtime", "etc/os-release", "etc/mime.types", "etc/fonts",
	"etc/ssl/certs", "etc/ssl/cert.pem", "etc/ssl/openssl.cnf", "etc/ca-certificates", "etc/crypto-policies",
	"etc/pki/ca-trust", "etc/pki/java", "etc/pki/tls/certs", "etc/pki/tls/cert.pem", "etc/pki/tls/openssl.cnf",
	"etc/java*", "etc/maven/m2.conf", "etc/maven/logging", "etc/python3*", "etc/perl", "etc/php", "etc/R", "etc/texmf",
	"sys/devices/system/cpu", "sys/fs/cgroup", "sys/kernel/mm/transparent_hugepage",
}

// homeToolchains are where version managers keep toolchains, and nothing private.
var homeToolchains = []string{
	".rustup", ".pyenv", ".rbenv", ".nodenv", ".goenv", ".nvm/versions", ".volta", ".fnm", ".asdf", ".tool-versions",
	".sdkman/candidates", ".ghcup", ".opam", ".elan", "sdk/go*", ".cache/node/corepack", ".local/lib",
	".local/share/mise/installs", ".local/share/fnm", ".local/share/uv/python", ".local/share/uv/tools",
	".local/share/pipx/venvs", ".local/pipx/venvs",
}

// toolchainVariables move those folders, or name a toolchain.
var toolchainVariables = []string{
	"GOROOT", "RUSTUP_HOME", "PYENV_ROOT", "RBENV_ROOT", "VOLTA_HOME", "ASDF_DATA_DIR",
	"JAVA_HOME", "VIRTUAL_ENV", "CONDA_PREFIX", "DOTNET_ROOT", "ANDROID_HOME",
}

// toolchainMarks are files by which the folder above a bin is known to be one toolchain.
var toolchainMarks = []string{"pkg/tool", "pyvenv.cfg", "conda-meta", "lib/jvm.cfg", "include/node", "lib/rustlib", "bin/m2.conf"}

// Package managers' settings name mirrors. They are shown unless they look as
// if they held a credential.
var (
	homeSettings   = []string{".cargo/config.toml", ".npmrc", ".config/pip/pip.conf", ".config/git/ignore", ".config/git/attributes"}
	systemSettings = []string{"etc/npmrc", "etc/pip.conf", "etc/maven/settings.xml"}
)

const credentialPattern = `(?im)^[^#\n]*(token|password|secret|_auth|credential|key)\w*["']?\s*[=>]|://[^/\s]*@`

// host is what a Sandbox has found out about this machine.
type host struct {
	home   string
	shell  string
	shares []Share // read-only, for every command
	crates []Share // the user's downloaded crates, for commands without the network
	goEnv  map[string]string

	credential *regexp.Regexp
}

func surveyHost() *host {
	h := &host{home: filepath.Clean(os.Getenv("HOME")), shell: "/bin/sh", credential: regexp.MustCompile(credentialPattern)}
	if !filepath.IsAbs(h.home) || h.home == "/" || h.home == "/tmp" {
		h.home = "/home/sandbox"
	}
	if bash, err := exec.LookPath("bash"); err == nil {
		h.shell = bash
	}
	h.goEnv = readGoEnv(h.home)

	shares := slices.Concat(existing("/", systemPaths...), existing(h.home, homeToolchains...))
	for _, name := range slices.Concat(toolchainVariables, certificateVariables) {
		for _, path := range filepath.SplitList(os.Getenv(name)) {
			shares = append(shares, h.narrow(path)...)
		}
	}
	shares = append(shares, h.narrow(h.goEnv["GOMODCACHE"])...)
	for _, dir := range filepath.SplitList(os.Getenv("PATH")) {
		shares = append(shares, h.pathDir(dir)...)
	}
	for _, file := range slices.Concat(existing(h.home, homeSettings...), existing("/", systemSettings...)) {
		if data, err := os.ReadFile(file.Path); err == nil && !h.credential.Match(data) {
			shares = append(shares, file)
		}
	}
	h.shares = outermost(shares)

	for _, share := range existing(cmp.Or(os.Getenv("CARGO_HOME"), filepath.Join(h.home, ".cargo")), "registry", "git") {
		h.crates = append(h.crates, Share{Path: share.Path, InHome: ".cargo/" + filepath.Base(share.Path)})
	}
	return h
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
