package sandbox

import (
	"cmp"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"swarm/internal/policy"
)

// proxyVariables come with the network.
var proxyVariables = []string{"HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY", "http_proxy", "https_proxy", "all_proxy", "no_proxy"}

// environment returns the command's variables.
func (v *view) environment() []string {
	env := map[string]string{}
	assign := func(pairs []string, expand bool) {
		for _, pair := range pairs {
			name, value, _ := strings.Cut(pair, "=")
			if expand {
				value = strings.TrimSpace(os.Expand(value, func(name string) string { return env[name] }))
				value = strings.Trim(strings.ReplaceAll(value, "{pool}", filepath.Dir(filepath.Dir(v.root))), ":")
			}
			env[name] = value
		}
	}
	for name, value := range v.host.env {
		if v.inherits(name, value) {
			env[name] = value
		}
	}
	if v.level != Off {
		maps.Copy(env, map[string]string{"HOME": v.home, "TMPDIR": v.tmp, "XDG_CACHE_HOME": v.cache, "SHELL": v.host.shell})
		assign(v.storeEnv, false)
		for _, t := range v.host.tools {
			assign(t.always, true)
			if !v.network {
				assign(t.offline, true)
			}
			if v.level != Namespaces {
				assign(t.unmoved, true)
			}
		}
	}
	for name, value := range v.host.env {
		if matchesAny(v.project.PassEnv, name) {
			env[name] = value
		}
	}
	if !v.pushing() { // the repository could have git start a program of its own, with the user's logins
		maps.Copy(env, v.project.Env)
	}
	if v.command.Cache.judges() {
		for _, t := range v.host.tools {
			assign(t.uncached, true)
		}
	}
	if v.relocates() {
		v.relocate(env)
		for _, t := range v.host.tools {
			assign(t.relocated, true)
		}
	}
	if v.standInBin != "" {
		env["PATH"] = v.standInBin + ":" + env["PATH"]
	}
	if len(v.wheels) > 0 {
		env["PIP_FIND_LINKS"] = v.findLinks(env["PIP_FIND_LINKS"])
	}
	if v.site != "" {
		env[siteVariable], env["PYTHONPATH"] = ":"+v.site, strings.TrimSuffix(v.site+":"+env["PYTHONPATH"], ":")
	}
	env["PWD"], env["GIT_TERMINAL_PROMPT"] = v.cwd(), "0"
	for i, setting := range v.gitSettings {
		n := strconv.Itoa(i)
		env["GIT_CONFIG_COUNT"], env["GIT_CONFIG_KEY_"+n], env["GIT_CONFIG_VALUE_"+n] = strconv.Itoa(i+1), setting[0], setting[1]
	}
	assign(slices.Concat(v.gitEnv, v.command.Env), false)
	var pairs []string
	for _, name := range slices.Sorted(maps.Keys(env)) {
		pairs = append(pairs, name+"="+env[name])
	}
	return pairs
}

// inherits reports whether one of the user's variables passes to the command unasked.
func (v *view) inherits(name, value string) bool {
	secrets := v.command.Grants.Has(policy.Secrets)
	switch {
	case v.level == Off:
		// GIT_DIR and its kin, set when a hook starts swarm, would lead to the user's index.
		return !strings.HasPrefix(name, "GIT_") && (secrets || !policy.IsSecretVariable(name))
	case !v.host.toolVariables[name] && (!v.network || !slices.Contains(proxyVariables, name)):
		return false
	}
	return v.network && secrets || !policy.IsSecretVariable(name) && !v.host.holdsCredential(value)
}

// holdsCredential reports whether a variable's value has one in a URL or an option.
func (h *host) holdsCredential(value string) bool {
	return strings.Contains(value, "://") && h.redactor().String(value) != value ||
		strings.ContainsAny(value, "=@") && !filepath.IsAbs(value) && h.credential.MatchString(value)
}

// findToolVariables returns the names of the user's variables that the table lets pass.
// Those that move a folder do not: a command finds that where it is by default.
func (h *host) findToolVariables() map[string]bool {
	var globs, folders []string
	for _, t := range h.tools {
		globs, folders = append(globs, t.variables...), append(folders, t.folders...)
	}
	movers := slices.Collect(maps.Values(h.moved))
	names := map[string]bool{}
	for name := range h.env {
		names[name] = slices.Contains(folders, name) || matchesAny(globs, name) && !slices.Contains(movers, name)
	}
	return names
}

func matchesAny(globs []string, name string) bool {
	return slices.ContainsFunc(globs, func(glob string) bool { return doublestar.MatchUnvalidated(glob, name) })
}

// readEnv returns the user's variables, with those that go env -w has saved.
func readEnv() map[string]string {
	env := map[string]string{}
	configDir, _ := os.UserConfigDir()
	saved, _ := os.ReadFile(cmp.Or(os.Getenv("GOENV"), filepath.Join(configDir, "go", "env"))) // most users have none
	for _, pair := range append(strings.Split(strings.ReplaceAll(string(saved), "\r", ""), "\n"), os.Environ()...) {
		if name, value, ok := strings.Cut(pair, "="); ok && (value != "" || env[name] == "") {
			env[name] = value
		}
	}
	return env
}
