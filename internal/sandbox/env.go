package sandbox

import (
	"cmp"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"swarm/internal/policy"
)

// plainVariables pass to every command as they are, beside toolchainVariables and LC_*.
var plainVariables = []string{
	"PATH", "LANG", "LANGUAGE", "TZ", "USER", "LOGNAME", "CI", "NO_COLOR", "SOURCE_DATE_EPOCH",
	"CC", "CXX", "AR", "CFLAGS", "CXXFLAGS", "CPPFLAGS", "LDFLAGS", "PKG_CONFIG_PATH", "LD_LIBRARY_PATH", "SDKROOT", "DEVELOPER_DIR",
	"RUSTFLAGS", "RUSTUP_TOOLCHAIN", "RUST_BACKTRACE", "PYENV_VERSION", "RBENV_VERSION", "PYTHONDONTWRITEBYTECODE", "NODE_ENV",
}

// goVariables pass too, from the environment or from what go env -w has saved.
var goVariables = []string{
	"GOFLAGS", "GOTOOLCHAIN", "GOEXPERIMENT", "GOOS", "GOARCH", "GOAMD64", "GOPRIVATE", "GONOSUMDB", "GONOPROXY", "GOSUMDB",
	"CGO_ENABLED", "CGO_CFLAGS", "CGO_LDFLAGS",
}

// With the network come the ways to use it. The files that certificateVariables name are shown too.
var (
	certificateVariables = []string{
		"SSL_CERT_FILE", "SSL_CERT_DIR", "NODE_EXTRA_CA_CERTS", "CURL_CA_BUNDLE", "REQUESTS_CA_BUNDLE", "GIT_SSL_CAINFO", "PIP_CERT",
	}
	proxyVariables = []string{
		"HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY", "http_proxy", "https_proxy", "all_proxy", "no_proxy",
		"PIP_INDEX_URL", "npm_config_registry", "NPM_CONFIG_REGISTRY",
	}
)

// environment returns the command's variables.
func (v *view) environment() []string {
	env := map[string]string{}
	for _, pair := range os.Environ() {
		if name, value, _ := strings.Cut(pair, "="); v.inherits(name, value) {
			env[name] = value
		}
	}
	env["PWD"] = v.cwd()
	env["GIT_TERMINAL_PROMPT"] = "0"
	if v.level != Off {
		maps.Copy(env, map[string]string{
			"HOME": v.home, "TMPDIR": v.tmp, "SHELL": v.host.shell, "TERM": "dumb",
			"GIT_CONFIG_NOSYSTEM": "1",
			"npm_config_cache":    filepath.Join(v.cache, "npm"),
			"XDG_CACHE_HOME":      v.cache,
			// With a new home each time, npm would look for an update each time.
			"npm_config_update_notifier": "false",
		})
		v.addGo(env)
		if v.network || len(v.host.crates) == 0 || v.hasDownloaded("cargo/registry") {
			env["CARGO_HOME"] = filepath.Join(v.cache, "cargo")
		}
		if !v.network {
			env["CARGO_NET_OFFLINE"] = "true"
		}
	}
	for i, setting := range v.gitSettings {
		n := strconv.Itoa(i)
		env["GIT_CONFIG_COUNT"], env["GIT_CONFIG_KEY_"+n], env["GIT_CONFIG_VALUE_"+n] = strconv.Itoa(i+1), setting[0], setting[1]
	}
	for _, pair := range slices.Concat(v.gitEnv, v.command.Env) {
		name, value, _ := strings.Cut(pair, "=")
		env[name] = value
	}
	var pairs []string
	for _, name := range slices.Sorted(maps.Keys(env)) {
		pairs = append(pairs, name+"="+env[name])
	}
	return pairs
}

func (v *view) inherits(name, value string) bool {
	secrets := v.command.Grants.Has(policy.Secrets)
	switch {
	case v.level == Off:
		// GIT_DIR and its kin, set when a hook starts swarm, would lead to the user's index.
		return !strings.HasPrefix(name, "GIT_") && (secrets || !policy.IsSecretVariable(name))
	case slices.Contains(proxyVariables, name):
		return v.network && (secrets || !v.host.credential.MatchString(value))
	}
	return strings.HasPrefix(name, "LC_") || slices.Contains(plainVariables, name) ||
		slices.Contains(toolchainVariables, name) || slices.Contains(certificateVariables, name)
}

// addGo lets Go read the user's module cache and never write it. Once a command
// has the network, modules go to a cache of swarm's own, which the user's feeds.
func (v *view) addGo(env map[string]string) {
	goEnv := v.host.goEnv
	for _, name := range goVariables {
		if value := goEnv[name]; value != "" {
			env[name] = value
		}
	}
	env["GOCACHE"] = filepath.Join(v.cache, "go-build")
	env["GO_TELEMETRY_CHILD"] = "2" // or each new home would start a telemetry process
	if !v.network && !v.hasDownloaded("go-mod/cache/download") && exists(goEnv["GOMODCACHE"]) {
		env["GOMODCACHE"], env["GOPROXY"] = goEnv["GOMODCACHE"], "off"
		return
	}
	env["GOMODCACHE"] = filepath.Join(v.cache, "go-mod")
	env["GOFLAGS"] = strings.TrimSpace(env["GOFLAGS"] + " -modcacherw")
	local := fileURL(filepath.Join(goEnv["GOMODCACHE"], "cache", "download"))
	remote := goEnv["GOPROXY"]
	if remote == "" || v.host.credential.MatchString(remote) && !v.command.Grants.Has(policy.Secrets) {
		remote = defaultGoProxy()
	}
	if !v.network {
		remote, env["GONOPROXY"] = "off", "none"
	}
	env["GOPROXY"] = local + "," + remote
}

// defaultGoProxy is the GOPROXY that the user's Go toolchain ships with.
func defaultGoProxy() string {
	// Without a toolchain to be found, there is no file to read.
	program, _ := exec.LookPath("go")
	program, _ = filepath.EvalSymlinks(program)
	defaults, _ := os.ReadFile(filepath.Join(cmp.Or(os.Getenv("GOROOT"), filepath.Join("/", program, "../..")), "go.env"))
	for line := range strings.Lines(string(defaults)) {
		if proxy, ok := strings.CutPrefix(line, "GOPROXY="); ok {
			return strings.TrimSpace(proxy)
		}
	}
	return "direct"
}

// hasDownloaded reports whether an earlier command put something in this part of the cache.
func (v *view) hasDownloaded(part string) bool {
	return v.cacheOnHost != "" && exists(filepath.Join(v.cacheOnHost, part))
}

// fileURL is path as an element of GOPROXY.
func fileURL(path string) string {
	return "file://" + strings.NewReplacer("%", "%25", " ", "%20", ",", "%2C", "|", "%7C", "#", "%23", "?", "%3F").Replace(path)
}

// readGoEnv returns Go's settings as go env would, without starting it.
func readGoEnv(home string) map[string]string {
	env := map[string]string{}
	configDir, _ := os.UserConfigDir()
	saved, _ := os.ReadFile(cmp.Or(os.Getenv("GOENV"), filepath.Join(configDir, "go", "env"))) // most users have none
	for _, pair := range append(strings.Split(string(saved), "\n"), os.Environ()...) {
		if name, value, _ := strings.Cut(strings.TrimSpace(pair), "="); value != "" && strings.Contains(name, "GO") {
			env[name] = value
		}
	}
	gopath, _, _ := strings.Cut(cmp.Or(env["GOPATH"], filepath.Join(home, "go")), ":")
	env["GOMODCACHE"] = cmp.Or(env["GOMODCACHE"], filepath.Join(gopath, "pkg", "mod"))
	return env
}
