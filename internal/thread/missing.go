package thread

import (
	"cmp"
	"context"
	"path/filepath"
	"regexp"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"swarm/internal/testfile"
	"swarm/internal/text"
)

// notFound is the status with which a shell says that it found no such program.
const notFound = 127

// missingDeeper returns a program that a script, a makefile or a wrapper has failed to find, and that commands cannot
// find either, or "". A package manager or a script that sets PATH may look where a thread could put it, and a
// test may call a shell function that a thread is to write.
func (r *running) missingDeeper(ctx context.Context, printed string) string {
	complaint := regexp.MustCompile(`(?m)(?:(\S*): (?:line )?\d+: ([\w.+-]+): (?:command )?not found|^(?:make\S*|env|timeout): (?:failed to run command )?\W{0,3}([\w.+-]+)\W{0,3}: No such file or directory)$`).FindStringSubmatch(printed)
	if complaint == nil || testfile.Is(complaint[1]) || regexp.MustCompile(`PATH|\b(npm|npx|pnpm|yarn|bun|uv|poetry|tox|bundle|activate)\b`).MatchString(r.Task.Command) {
		return ""
	}
	name := complaint[2] + complaint[3]
	present := "command -v -- " + name + ` || git grep -qE '(^|[^A-Z_])PATH *[:+]?=|bin/activate|\b(npm|pnpm|yarn|uv|poetry) ' -- '*.sh' '*[Mm]akefile' '*.mk' '*ustfile'`
	if status, err := r.shell(ctx, withScript(r.place, present, &text.Buffer{}, &text.Buffer{}), r.host.Events); status == 0 || err != nil {
		return ""
	}
	return name
}

// missingProgram returns a program that the task's command names and has complained of, and that commands
// cannot find, or "". One with a relative path is missing only if git ignores it: a thread may add any other.
func (r *running) missingProgram(ctx context.Context, printed string) (missing string) {
	script, err := syntax.NewParser().Parse(strings.NewReader(r.Task.Command), "")
	if err != nil || strings.Contains(r.Task.Command, "PATH") { // it may look in the repository
		return ""
	}
	var first *syntax.CallExpr
	syntax.Walk(script, func(node syntax.Node) bool {
		if call, ok := node.(*syntax.CallExpr); ok && len(call.Args) > 0 && missing == "" {
			first = cmp.Or(first, call)
			name := call.Args[0].Lit()
			quoted, err := syntax.Quote(name, syntax.LangPOSIX)
			if err != nil || name == "" || !strings.Contains(printed, name+": ") {
				return true
			}
			present := "command -v " + quoted
			if strings.Contains(name, "/") && !filepath.IsAbs(name) {
				if call != first || r.hasSetup() { // something may build or install it
					return true
				}
				present += " || ! git check-ignore -q -- " + quoted
			}
			if status, err := r.shell(ctx, withScript(r.place, present, &text.Buffer{}, &text.Buffer{}), r.host.Events); status != 0 && err == nil {
				missing = name
			}
		}
		return true
	})
	return missing
}
