package policy

import "strings"

// manager lists a package manager's subcommands by what they do.
type manager struct {
	install, publish, network string
	local                     string // plainly safe: they build or test the project
	runs                      string // they run the rest of the line
}

func managerOf(name string) (manager, bool) {
	switch name {
	case "npm", "pnpm", "yarn", "bun":
		return manager{
			install: "install i in ci add update up upgrade dlx create install-test it",
			publish: "publish unpublish deprecate",
			network: "view info audit outdated search login",
			local:   "test t run run-script build lint ls list",
		}, true
	case "go":
		return manager{install: "get", local: "build test vet fmt list doc version env mod work fix tool generate run install clean"}, true
	case "cargo":
		return manager{
			install: "install add fetch update vendor", publish: "publish yank", network: "search login",
			local: "build b test t check c clippy fmt doc run r tree metadata bench clean",
		}, true
	case "pip", "pipx":
		return manager{install: "install download wheel upgrade run", local: "list show freeze check"}, true
	case "uv", "poetry", "pipenv", "pdm":
		return manager{install: "install add sync lock update", publish: "publish", runs: "run"}, true
	case "gem", "bundle", "composer":
		return manager{install: "install add update require", publish: "push", runs: "exec"}, true
	case "apt", "apt-get", "dnf", "yum", "apk", "zypper", "brew", "port", "snap", "conda", "mamba", "micromamba", "rustup", "dotnet":
		return manager{install: "install reinstall add update upgrade create restore"}, true
	case "docker", "podman", "helm", "twine":
		return manager{install: "pull", publish: "push upload", network: "login"}, true
	case "gh", "glab":
		return manager{publish: "create merge edit delete close comment upload", network: "api pr issue repo release run auth search"}, true
	}
	return manager{}, false
}

// managerOptions are those that take a value and may come before the subcommand.
const managerOptions = "-C -w -F --prefix --cwd --dir --directory --filter --workspace --registry --manifest-path --config --python -R --repo"

// packages judges a package manager, and reports whether name is one.
func (sh *shell) packages(name string, args []string) bool {
	if oneOf(name, "npx bunx pnpx uvx") {
		sh.packageProgram(name, args)
		return true
	}
	m, ok := managerOf(name)
	if !ok {
		return false
	}
	if strings.HasPrefix(first(args), "+") { // cargo +nightly
		args = args[1:]
	}
	line := afterOptions(args, managerOptions)
	sub, rest := first(line), line[min(1, len(line)):]
	second := first(operands(rest))
	switch {
	case strings.Contains(sub, unknown):
		sh.cannotTell("what %s is to do is only known when it runs; write it out", name)
	case oneOf(sub, m.publish), oneOf(name, "gh glab") && oneOf(second, m.publish):
		sh.need(Push, "%s %s publishes", name, sub)
	case oneOf(sub, m.install), name == "yarn" && len(args) == 0,
		oneOf(sub, "pip tool global toolchain component target workspace") && hasAny(rest, m.install),
		name == "go" && (sub == "mod" && second == "download" || oneOf(sub, "install run") && strings.Contains(second, "@")):
		sh.need(Install, "%s installs packages", strings.TrimSpace(name+" "+sub))
	case oneOf(sub, m.network):
		sh.need(Network, "%s %s reaches the network", name, sub)
	case oneOf(sub, m.runs):
		sh.run(afterOptions(rest, managerOptions+" --with"))
	case oneOf(name, "npm pnpm yarn bun") && oneOf(sub, "exec x"):
		sh.packageProgram(name, rest)
	case !oneOf(sub, m.local) && (len(args) != 1 || args[0] != "--version"):
		sh.doubt(name, "swarm does not know what %s %s does", name, sub)
	}
	return true
}

// packageProgram judges npx and its kind, which fetch a program that the project does not have.
func (sh *shell) packageProgram(name string, args []string) {
	command := afterOptions(args, "-p --package --from")
	if hasAny(args[:len(args)-len(command)], "-c --call") {
		sh.script(first(command))
		return
	}
	installed := func(dir string) bool { return sh.scope.locate(dir + "node_modules/.bin/" + first(command)).exists }
	if !installed("") && !installed(sh.from("")) && !hasAny(args, "--no-install --offline") {
		sh.need(Install, "%s fetches %s", name, first(command))
	}
	sh.run(command)
}
