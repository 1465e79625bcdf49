package thread

import (
	"context"
	"path/filepath"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"swarm/internal/text"
)

// notFound is the status with which a shell says that it found no such program.
const notFound = 127

// missingProgram returns a program that the task's command names and has complained of, and that commands
// cannot find, or "". One with a relative path is not missing, since a thread may add it.
func (r *running) missingProgram(ctx context.Context, printed string) (missing string) {
	script, err := syntax.NewParser().Parse(strings.NewReader(r.Task.Command), "")
	if err != nil || strings.Contains(r.Task.Command, "PATH") { // it may look in the repository
		return ""
	}
	syntax.Walk(script, func(node syntax.Node) bool {
		if call, ok := node.(*syntax.CallExpr); ok && len(call.Args) > 0 && missing == "" {
			name := call.Args[0].Lit()
			quoted, err := syntax.Quote(name, syntax.LangPOSIX)
			if err != nil || name == "" || strings.Contains(name, "/") && !filepath.IsAbs(name) || !strings.Contains(printed, name+": ") {
				return true
			}
			if status, err := r.shell(ctx, withScript(r.place, "command -v "+quoted, &text.Buffer{}, &text.Buffer{}), r.host.Events); status != 0 && err == nil {
				missing = name
			}
		}
		return true
	})
	return missing
}
