package policy

import (
	"slices"
	"strings"
)

// localGit are the subcommands that stay within the worktree and its private git folder.
const localGit = "status diff log show blame grep ls-files ls-tree rev-parse rev-list cat-file describe shortlog branch tag " +
	"merge-base check-ignore add mv rm commit checkout switch restore reset stash clean apply init version"

func (sh *shell) git(args []string) {
	line := afterOptions(args, "-C -c --git-dir --work-tree --namespace --config-env")
	sub, rest := first(line), line[min(1, len(line)):]
	for i, option := range args[:len(args)-len(line)] {
		if i > 0 && args[i-1] == "-c" {
			sh.gitSetting(option, sub, rest)
		} else if i > 0 && args[i-1] == "-C" {
			sh.location("git", option, false)
		}
	}
	switch {
	case strings.Contains(sub, unknown):
		sh.cannotTell("what git is to do is only known when it runs; write it out")
	case oneOf(sub, "push send-pack"):
		sh.push(rest)
	case oneOf(sub, "fetch pull ls-remote"), sub == "clone" && slices.ContainsFunc(rest, isRemote),
		oneOf(sub, "submodule remote lfs") && hasAny(rest, "update fetch pull"):
		sh.need(Network, "git %s reaches the network", sub)
	case sub == "clean" && !hasShort(rest, "n") && !hasAny(rest, "--dry-run"), sub == "rm" && !hasAny(rest, "--cached"),
		sub == "reset" && hasAny(rest, "--hard"), sub == "restore", sub == "checkout" && hasAny(rest, "-- . -f --force"):
		sh.remove("git "+sub, []string{"."})
	case sub == "submodule" && first(rest) == "foreach":
		sh.script(strings.Join(afterOptions(rest[1:], ""), " "))
	case sub == "bisect" && first(rest) == "run":
		sh.run(rest[1:])
	case !oneOf(sub, localGit) && sub != "":
		sh.doubt("git", "swarm does not know what git %s does", sub)
	}
	if oneOf(sub, "show diff cat-file blame log") {
		for _, arg := range operands(rest) {
			_, file, isBlob := strings.Cut(arg, ":") // HEAD:.env
			if !isBlob {
				file = arg
			}
			sh.file("git", file, false)
		}
	}
}

// gitSetting judges git -c SETTING, which can define the subcommand or force a push.
func (sh *shell) gitSetting(setting, sub string, rest []string) {
	key, value, _ := strings.Cut(setting, "=")
	switch key = strings.ToLower(key); {
	case key == "alias."+sub:
		text, isShell := strings.CutPrefix(value, "!")
		if !isShell {
			text = "git " + text
		}
		sh.script(text + " " + strings.Join(rest, " "))
	case sub == "push" && (strings.HasSuffix(key, ".mirror") || strings.HasSuffix(key, ".push") && strings.HasPrefix(value, "+")):
		sh.push([]string{"--force"})
	case !strings.HasPrefix(key, "user.") && !strings.HasPrefix(key, "color."):
		sh.doubt("git", "git -c %s changes what git does", key)
	}
}

func (sh *shell) push(args []string) {
	// Git takes any unambiguous start of a long option.
	if hasShort(args, "f") || hasPrefixed(args, "--for") || hasPrefixed(args, "--m") || hasPrefixed(args, "+") {
		sh.block("a forced push can destroy other people's commits")
	}
	if slices.ContainsFunc(args, func(arg string) bool { return strings.HasPrefix(arg, unknown) }) {
		sh.cannotTell("what git is to push is only known when it runs; write it out")
	}
	sh.need(Push, "git push publishes commits")
}

func isRemote(arg string) bool {
	return strings.Contains(arg, unknown) || strings.Contains(arg, ":") && !strings.HasPrefix(arg, "file://")
}
