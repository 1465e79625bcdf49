package policy

import (
	"cmp"
	"path"
	"slices"
	"strings"
)

// What programs do, by name.
const (
	privileged = "sudo sudoedit su doas pkexec runuser run0"
	diskTools  = "mkfs mke2fs mkswap mkdosfs newfs fdisk sfdisk cfdisk gdisk sgdisk parted wipefs blkdiscard hdparm cryptsetup diskutil"
	shutdowns  = "shutdown reboot halt poweroff telinit kexec"
	fetchers   = "curl wget aria2c fetch http https xh nc ncat netcat socat telnet ssh scp sftp ftp lynx w3m"
	networkers = "ping ping6 dig nslookup host traceroute whois nmap aws gcloud az kubectl"
	removers   = "rm rmdir unlink shred srm trash trash-put rimraf truncate"

	// printers take text, not files, and listers see only a file's name.
	printers = "echo printf true false : sleep seq expr basename dirname which type pwd date uname whoami id nproc exit return " +
		"break continue set unset shift wait yes tr umask"
	listers = "ls test [ stat du df tree realpath readlink mkdir"
	// filters take a pattern or a program before their files.
	filters = "grep egrep fgrep rg ag sed awk gawk jq yq"
	// everyday programs change no more than the files that they name, or run the project's own build.
	everyday = "cat head tail wc sort uniq cut paste diff cmp comm nl tac rev file od xxd hexdump column fold base64 md5sum sha1sum " +
		"sha256sum shasum tee touch cp mv ln chmod mktemp patch apply_patch tar gzip gunzip zip unzip fd " +
		"make cmake ninja cc gcc g++ clang clang++ gofmt goimports golangci-lint staticcheck rustc rustfmt javac mvn gradle " +
		"pytest ruff black mypy flake8 tsc eslint prettier jest vitest"
)

// program judges a program that runs no other command of the agent's.
func (sh *shell) program(name string, args []string) {
	family, _, _ := strings.Cut(name, ".") // mkfs.ext4, python3.12
	switch {
	case oneOf(name, privileged):
		sh.block("%s runs a command as another user", name)
	case oneOf(family, diskTools) || strings.HasPrefix(name, "newfs_"):
		sh.block("%s works on raw disks", name)
	case oneOf(name, shutdowns), name == "init" && hasAny(args, "0 6"),
		oneOf(name, "systemctl loginctl") && hasAny(args, "poweroff reboot halt kexec suspend hibernate"):
		sh.block("%s shuts the machine down", name)
	case oneOf(name, printers):
		return
	case oneOf(name, listers):
		for _, arg := range operands(args) {
			sh.location(name, arg, name == "mkdir")
		}
		return
	case name == "cd" || name == "pushd":
		dir := cmp.Or(first(operands(args)), home)
		sh.location("cd", dir, false)
		sh.dir = sh.from(dir)
		return
	case name == "read":
		for _, variable := range operands(args) {
			sh.set(variable, unknown+marks(sh.stdin))
		}
		return
	case name == "git":
		sh.git(args)
		return
	case oneOf(name, filters):
		args = sh.filter(name, args)
	case oneOf(name, removers):
		sh.remove(name, args)
	case oneOf(name, fetchers), name == "openssl" && first(args) == "s_client":
		sh.downloads++
		sh.need(Network, "%s reaches the network", name)
	case oneOf(name, networkers):
		sh.need(Network, "%s reaches the network", name)
	case name == "rsync":
		sh.rsync(args)
	case oneOf(strings.TrimRight(family, "0123456789"), "python pypy node nodejs perl ruby php lua"):
		args = sh.interpreter(name, args)
	case sh.packages(strings.TrimRight(family, "0123456789"), args):
	case !oneOf(name, everyday) && !sh.functions[name]:
		sh.doubt(name, "swarm does not know what %s does", name)
	}
	sh.files(name, args)
}

// filter returns a filter's arguments without its pattern or program.
func (sh *shell) filter(name string, args []string) []string {
	var files []string
	patternSeen := hasAny(args, "-e -f --regexp --expression --file")
	for i := 0; i < len(args); i++ {
		switch arg := args[i]; {
		case oneOf(arg, "-e --regexp --expression -g --glob -A -B -C -m -t --include") && name != "jq" || arg == "-F" && strings.HasSuffix(name, "awk"):
			i++
		case !isOption(arg) && !patternSeen:
			patternSeen = true
		default:
			files = append(files, arg)
		}
	}
	runs := func(arg string) bool {
		return strings.Contains(arg, "system") || strings.Contains(arg, "ENVIRON") || strings.Contains(arg, "|")
	}
	if strings.HasSuffix(name, "awk") && slices.ContainsFunc(args, runs) || name == "rg" && hasPrefixed(args, "--pre") {
		sh.doubt(name, "%s may run other programs here", name)
	}
	return files
}

// interpreter judges python and its kind, and returns the arguments that may be files.
func (sh *shell) interpreter(name string, args []string) []string {
	if module := slices.Index(args, "-m"); module >= 0 && strings.HasPrefix(name, "py") && len(operands(args[:module])) == 0 {
		if rest := args[module+1:]; !oneOf(first(rest), "unittest py_compile compileall json.tool") {
			sh.run(rest)
			return nil
		}
		return args
	}
	if len(args) == 1 && oneOf(args[0], "--version -V -v") || strings.HasPrefix(name, "node") && oneOf(first(args), "--test --check") {
		return args
	}
	code := first(operands(args))
	if strings.Contains(code, downloaded) || (isStdin(code) && strings.Contains(sh.stdin, downloaded)) {
		sh.block("it runs a download with %s", name)
	}
	sh.doubt(name, "swarm does not know what this %s program does", name)
	if i := slices.IndexFunc(args, func(arg string) bool { return oneOf(arg, "-c -e -E -p -r -pe -ne --eval") }); i >= 0 && i+1 < len(args) {
		return slices.Delete(slices.Clone(args), i+1, i+2)
	}
	return args
}

func (sh *shell) rsync(args []string) {
	if slices.ContainsFunc(operands(args), func(arg string) bool { return strings.Contains(arg, ":") }) {
		sh.need(Network, "rsync reaches the network")
	}
	if hasPrefixed(args, "--del") || hasPrefixed(args, "--remove") {
		sh.remove("rsync", args)
	}
	sh.doubt("rsync", "swarm does not know what rsync does")
}

// from returns a path as seen from the root, given the cd commands so far.
func (sh *shell) from(file string) string {
	if path.IsAbs(file) || sh.dir == "" {
		return file
	}
	return sh.dir + "/" + file
}

// remove judges deleting the operands among args.
func (sh *shell) remove(program string, args []string) {
	for _, target := range operands(args) {
		if whole := path.Clean(strings.TrimSuffix(target, "*")); program == "rm" && (whole == "/" || whole == home) {
			sh.block("it deletes all of %s", whole)
		}
		// A relative path counts as the user's even after a cd, which may have failed.
		scratch := path.IsAbs(target) && !strings.Contains(target, unknown) && !strings.ContainsAny(target, "*?[") && !sh.reachesUsers(target)
		if sh.scope.UserTree && !scratch || len(sh.scope.ExtraDirs) > 0 && (strings.Contains(target, unknown) || sh.reachesUsers(sh.from(target))) {
			sh.need(Delete, "%s deletes in your own tree", program)
		}
	}
}

// reachesUsers reports whether target is, or holds, a file of the user's own.
func (sh *shell) reachesUsers(target string) bool {
	p := sh.scope.locate(target)
	return p.users || slices.ContainsFunc(append(slices.Clone(sh.scope.ExtraDirs), sh.scope.Root), func(dir string) bool {
		return p.inside == "" && Within(resolve(dir).path, p.path)
	})
}
