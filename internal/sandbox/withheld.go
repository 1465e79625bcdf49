package sandbox

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"swarm/internal/policy"
)

// What tools print when they meet the boundary. It only chooses advice, and changes nothing that swarm does.
const (
	offlinePattern = `(?i)could not resolve host|name resolution|name or service not known|network is unreachable|no such host|unknownhost|` +
		`EAI_AGAIN|\bENOTFOUND|ENOTCACHED|GOPROXY=off|offline mode|_OFFLINE_|--offline|network (access|connectivity) (is |was )?disabled|` +
		`blocked because of your configuration|lookup \S+ on \S+:53|failed to establish a new connection`
	refusedPattern = `(?i)connection refused|ECONNREFUSED|couldn't connect to server`
	deniedPattern  = `(?i)permission denied|operation not permitted|EACCES|EPERM|read-only file system|EROFS`
)

// PathsIn returns the words of a command's output that may be paths, each once.
func PathsIn(output string) []string {
	const most = 2000
	words := regexp.MustCompile(`[\w~.+@/-]*[\w]`).FindAllString(output, -1)
	words = slices.Compact(slices.Sorted(slices.Values(slices.DeleteFunc(words, func(w string) bool { return !strings.ContainsAny(w, "./") }))))
	return words[:min(len(words), most)]
}

// Withheld says what a command that failed with this output seems to have missed
// in the sandbox, each with the line that would give it. It goes by what the output names.
func (s *Sandbox) Withheld(c Command, output string) (advice []string) {
	b, err := s.boundary()
	if err != nil {
		return nil
	}
	v := &view{box: s, host: s.host(), project: s.project, boundary: b, command: c, network: c.Grants.Has(policy.Network)}
	says := func(pattern string) bool { return regexp.MustCompile(pattern).MatchString(output) }
	advice = v.withheldVariables(c.Script + "\n" + output)
	if b.level == Off {
		return advice
	}
	advice = append(advice, v.withheldPaths(c.Script+"\n"+output, says(deniedPattern))...)
	switch {
	case v.network:
	case says(offlinePattern):
		advice = append(advice, "the sandbox has no network. To let setup download, add: --allow install\nTo let every command reach it, add: --allow network")
	case says(refusedPattern):
		advice = append(advice, "the sandbox cannot reach the servers on this machine. If a test needs one, add: --allow network")
	}
	if b.level != Namespaces && says(deniedPattern) && says(`(^|[\s'"(=:])/(tmp|dev/shm)\b`) {
		advice = append(advice, fmt.Sprintf("at the %s level a command can use $TMPDIR, but not /tmp or /dev/shm. See: swarm doctor", b.level))
	}
	if b.level == Landlock && !b.broker && says(deniedPattern) && says(`(?i)listen|socket|bind`) {
		advice = append(advice, "on this machine a command cannot listen on a socket. Add --allow network, or see: swarm doctor")
	}
	return advice
}

// withheldVariables finds the user's variables that the text names and the command did not get.
func (v *view) withheldVariables(text string) (advice []string) {
	named := regexp.MustCompile(`\b[A-Z][A-Z0-9]*_[A-Z0-9_]+\b|\$\{?[A-Z]\w+`).FindAllString(text, -1)
	given := strings.Join(v.environment(), "\n")
	for _, name := range slices.Sorted(maps.Keys(v.host.env)) {
		isNamed := slices.ContainsFunc(named, func(word string) bool { return strings.TrimLeft(word, "${") == name })
		if isNamed && !strings.Contains("\n"+given, "\n"+name+"=") && !slices.Contains(slices.Collect(maps.Values(v.host.moved)), name) {
			advice = append(advice, fmt.Sprintf("the sandbox withheld your variable %s. To pass it on, add to your own config file: pass_env = [%[1]q]", name))
		}
	}
	return advice
}

// withheldPaths finds the user's files that the text names and the command could not see.
func (v *view) withheldPaths(text string, denied bool) (advice []string) {
	shown := []string{"/proc", "/dev", "/sys", v.project.Checkout, v.box.options.CacheDir, v.command.Scratch, v.command.Dir, filepath.Join(v.host.home, ".cache")}
	if v.command.Scratch != "" && v.level != Namespaces {
		shown = append(shown, v.box.TempDir(v.command))
	}
	for _, share := range v.host.shares {
		shown = append(shown, share.Path)
	}
	for _, t := range v.host.tools {
		for _, s := range t.stores {
			shown = append(shown, filepath.Dir(filepath.Join(v.host.home, s.path)))
		}
	}
	inScratchHome := regexp.MustCompile(`^(~|/.*/swarm-\d+/home|` + regexp.QuoteMeta(v.command.Scratch) + `/home)/`)
	for _, path := range PathsIn(text) {
		if !strings.HasPrefix(path, "/home/") {
			path = inScratchHome.ReplaceAllLiteralString(path, v.host.home+"/")
		}
		path = filepath.Clean(path)
		_, isSettings := v.host.settings[strings.TrimPrefix(path, v.host.home+"/")]
		info, err := os.Stat(path)
		if isSettings && denied && v.level != Namespaces && policy.Within(v.command.Dir, v.host.home) {
			advice = append(advice, fmt.Sprintf("the sandbox hides %s, which holds a credential, and a tool came upon it above the worktree. Set SWARM_HOME to a folder outside your home", path))
		}
		if err != nil || !filepath.IsAbs(path) || path == "/var/tmp" && v.level == Namespaces || isSettings || strings.Count(path, "/") < 2 || policy.Within(v.host.home, path) {
			continue
		}
		related := func(dir string) bool { return dir != "" && (policy.Within(path, dir) || policy.Within(dir, path)) }
		switch {
		case policy.IsSecret(path) && !policy.Within(path, cmp.Or(v.project.Checkout, v.command.Dir)) && !isCertificate(path, info):
			advice = append(advice, fmt.Sprintf("the sandbox hides %s, which looks like a secret. Pass what the command needs of it with pass_env", path))
		case !slices.ContainsFunc(shown, related):
			if dir := filepath.Dir(path); !info.IsDir() && len(v.host.narrow(dir)) > 0 {
				path = dir
			}
			advice = append(advice, fmt.Sprintf("the sandbox withheld %s. To show it, add to your own config file: read = [%[1]q]", path))
		case denied && policy.Within(path, v.host.env["VIRTUAL_ENV"]) && v.host.env["VIRTUAL_ENV"] != "" && !policy.Within(path, v.project.Checkout):
			advice = append(advice, "your active virtual environment is read-only in the sandbox. One in the checkout, such as .venv, is copied and can be changed")
		}
	}
	return slices.Compact(advice)
}

// Lacks lists what works by hand and not at this machine's level.
func (s *Sandbox) Lacks() (lacks []string) {
	b, _ := s.boundary()
	if b.level == Landlock || b.level == Seatbelt {
		lacks = append(lacks, "/tmp, so a program that writes there and not to $TMPDIR fails", "the checkout's own path, so a worktree's is used and less is cached")
	}
	if b.level == Seatbelt {
		lacks = append(lacks, "a loopback of their own, so they reach your local servers", "a cap on memory")
	}
	if b.level != Landlock {
		return lacks
	}
	lacks = append(lacks, "shared memory, but for Python's locks", "UDP, which Gradle needs, without --allow network")
	if !b.broker {
		lacks = append(lacks, "listening on loopback, without --allow network", "pseudo-terminals")
	}
	if b.abi < abiResolveUnix && b.broker {
		lacks = append(lacks, "Unix sockets, while they have the network")
	} else if b.abi < abiResolveUnix {
		lacks = append(lacks, "Unix sockets")
	}
	return lacks
}
