package thread

import (
	"cmp"
	"context"
	"path/filepath"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"swarm/internal/text"
)

// notFound is the status with which a shell says that it found no such program.
const notFound = 127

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
