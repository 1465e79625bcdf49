package policy

import (
	"path"
	"slices"
	"strings"
)

// wrapper describes a program that runs the rest of its command line.
type wrapper struct {
	valued   string // its options that take a separate value
	operands int    // how many operands come before the command
}

func wrapperOf(program string) (wrapper, bool) {
	switch program {
	case "builtin", "nohup", "setsid", "busybox", "caffeinate", "unbuffer", "command":
		return wrapper{}, true
	case "exec":
		return wrapper{valued: "-a"}, true
	case "nice":
		return wrapper{valued: "-n --adjustment"}, true
	case "ionice":
		return wrapper{valued: "-c -n --class --classdata"}, true
	case "stdbuf":
		return wrapper{valued: "-i -o -e"}, true
	case "time":
		return wrapper{valued: "-f -o --format --output"}, true
	case "strace", "ltrace":
		return wrapper{valued: "-e -o -s -p"}, true
	case "timeout":
		return wrapper{valued: "-k -s --kill-after --signal", operands: 1}, true
	case "taskset", "chrt", "chroot":
		return wrapper{operands: 1}, true
	case "flock":
		return wrapper{valued: "-w -E --timeout", operands: 1}, true
	case "env":
		return wrapper{valued: "-u -C --unset --chdir"}, true
	case "xargs":
		return wrapper{valued: "-a -d -E -I -L -n -P -s --arg-file --delimiter --max-args --max-procs --max-chars"}, true
	case "parallel", "watch":
		return wrapper{valued: "-j -n -P --jobs --interval"}, true
	}
	return wrapper{}, false
}

// run judges one program and its arguments.
func (sh *shell) run(args []string) {
	if len(args) == 0 {
		return
	}
	if sh.nesting++; sh.nesting > 4*maxNesting {
		sh.block("it nests programs too deeply to be checked")
		return
	}
	defer func() { sh.nesting-- }()
	program, rest := strings.ToLower(path.Base(args[0])), args[1:]
	w, wraps := wrapperOf(program)
	switch {
	case strings.Contains(args[0], downloaded):
		sh.block("it runs a download as a command")
		return
	case strings.Contains(program, unknown) || program != "[" && strings.ContainsAny(program, "*?["):
		sh.cannotTell("the program that it runs is only known when it runs; write its name out")
		return
	case wraps:
		sh.unwrap(program, w, rest)
	case oneOf(program, "sh bash dash zsh ksh ash fish csh tcsh"):
		sh.subshell(program, rest)
	case program == "eval":
		sh.script(strings.Join(rest, " "))
	case program == "trap" && len(rest) > 1:
		sh.script(rest[0])
	case program == "alias":
		for _, definition := range rest {
			_, text, _ := strings.Cut(definition, "=")
			sh.script(text)
		}
	case program == "source" || program == ".":
		sh.scriptFile("source", first(rest))
	case program == "find":
		sh.find(rest)
	default:
		sh.program(program, rest)
	}
	if strings.Contains(args[0], "/") && !sh.scope.locate(sh.from(args[0])).isCommon(false) {
		sh.doubt(program, "swarm does not know what %s does", args[0])
	}
}

func (sh *shell) unwrap(program string, w wrapper, args []string) {
	command := afterOptions(args, w.valued)
	options := args[:len(args)-len(command)]
	command = command[min(w.operands, len(command)):]
	switch {
	case program == "command" && hasShort(options, "vV"): // it only looks the name up
	case program == "env":
		sh.env(options, command)
	case program == "flock" && first(command) == "-c":
		sh.run(append([]string{"sh"}, command...))
	case program == "watch":
		sh.script(strings.Join(command, " "))
	case program == "parallel":
		sh.script(strings.Join(command, " ") + " " + unknown)
	case program == "xargs":
		sh.xargs(options, command)
	default:
		sh.run(command)
	}
}

func (sh *shell) env(options, command []string) {
	for i, option := range options {
		for _, name := range []string{"-S", "--split-string=", "--split-string"} {
			if text, ok := strings.CutPrefix(option, name); ok {
				sh.script("env " + strings.Join(slices.Concat([]string{text}, options[i+1:], command), " "))
				return
			}
		}
	}
	for len(command) > 0 && (strings.Contains(command[0], "=") || command[0] == "-") {
		name, value, _ := strings.Cut(command[0], "=")
		sh.set(name, value)
		command = command[1:]
	}
	if len(command) == 0 {
		sh.doubt("env", "it prints the environment")
	}
	sh.run(command)
}

func (sh *shell) xargs(options, command []string) {
	if len(command) == 0 {
		return
	}
	input := []string{unknown + marks(sh.stdin)}
	if !strings.Contains(sh.stdin, unknown) {
		input = strings.Fields(sh.stdin)
	}
	for i, option := range options {
		if placeholder, ok := strings.CutPrefix(option, "-I"); ok {
			if placeholder == "" {
				placeholder = first(options[i+1:])
			}
			sh.run(replaced(command, placeholder, strings.Join(input, " ")))
			return
		}
	}
	sh.run(slices.Concat(command, input))
}

func (sh *shell) find(args []string) {
	starts := args
	if i := slices.IndexFunc(args, func(arg string) bool { return isOption(arg) || arg == "(" || arg == "!" }); i >= 0 {
		starts = args[:i]
	}
	for _, start := range starts {
		sh.location("find", start, false)
	}
	for i := 0; i < len(args); i++ {
		switch args[i] {
		case "-delete":
			sh.remove("find -delete", append(slices.Clone(starts), unknown))
		case "-exec", "-execdir", "-ok", "-okdir":
			command := args[i+1:]
			if end := slices.IndexFunc(command, func(arg string) bool { return arg == ";" || arg == "+" }); end >= 0 {
				command = command[:end]
			}
			sh.run(replaced(command, "{}", unknown))
			i += len(command)
		}
	}
}

func (sh *shell) subshell(program string, args []string) {
	var options []string
	for len(args) > 0 && (isOption(args[0]) || strings.HasPrefix(args[0], "+")) {
		option := args[0]
		options, args = append(options, option), args[1:]
		takesValue := oneOf(option, "--rcfile --init-file") || !strings.HasPrefix(option, "--") && strings.ContainsAny(option, "oO")
		if takesValue && len(args) > 0 {
			args = args[1:]
		}
	}
	switch {
	case hasShort(options, "c"):
		sh.script(first(args))
		sh.files(program, args[min(1, len(args)):])
	case hasShort(options, "n") || slices.Contains(options, "--version"):
	case hasShort(options, "s"):
		sh.scriptFile(program, "")
	default:
		sh.scriptFile(program, first(args))
	}
}

// scriptFile judges a shell that reads its script from a file, or else from stdin.
func (sh *shell) scriptFile(program, file string) {
	switch {
	case isStdin(file):
		text := sh.stdin
		sh.stdin = ""
		sh.script(text)
	case strings.Contains(file, downloaded):
		sh.script(file)
	default:
		sh.file(program, file, false)
		sh.doubt(program, "swarm does not know what %s does", file)
	}
}

func isStdin(file string) bool {
	return file == "" || oneOf(file, "- /dev/stdin /dev/fd/0 /proc/self/fd/0")
}

func replaced(args []string, placeholder, with string) []string {
	out := slices.Clone(args)
	for i := range out {
		if placeholder != "" {
			out[i] = strings.ReplaceAll(out[i], placeholder, with)
		}
	}
	return out
}
