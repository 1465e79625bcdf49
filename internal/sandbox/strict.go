package sandbox

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// insertion is text to put into a script. Nothing is printed anew, so the shell's messages keep their line numbers.
type insertion struct {
	at   uint
	text string
}

// strict returns a script that fails when any of its lines does, or any part of
// a pipe. The shell's own options do most of that. The insertions mend what they get wrong.
func strict(script string) string {
	const options = "set -e -o pipefail; "
	file, err := syntax.NewParser().Parse(strings.NewReader(script), "")
	if err != nil {
		return options + script // the shell says what is wrong
	}
	var edits []insertion
	// set -e passes over a line such as "a && b" or "! a". This repeats its status where it counts.
	for i, next := range file.Stmts {
		if i > 0 && (file.Stmts[i-1].Negated || joinedBy(file.Stmts[i-1], syntax.AndStmt, syntax.OrStmt) != nil) {
			edits = append(edits, insertion{next.Pos().Offset(), "(exit $?); "})
		}
	}
	asked := map[*syntax.Stmt]bool{} // statements whose failure is an answer
	syntax.Walk(file, func(node syntax.Node) bool {
		switch node := node.(type) {
		case *syntax.IfClause:
			markAll(asked, node.Cond)
		case *syntax.WhileClause:
			markAll(asked, node.Cond)
		case *syntax.Assign:
			edits = append(edits, keepRelocation(node)...)
		case *syntax.Stmt:
			if list := joinedBy(node, syntax.AndStmt, syntax.OrStmt); list != nil {
				asked[list.X], asked[list.Y] = asked[node] || list.Op == syntax.AndStmt && program(list.Y) == "exit", asked[node]
			} else if pipe := joinedBy(node, syntax.Pipe, syntax.PipeAll); pipe != nil {
				edits = append(edits, mendPipe(pipe, asked[node] || node.Negated)...)
			}
		}
		return true
	})
	slices.SortStableFunc(edits, func(a, b insertion) int { return cmp.Compare(a.at, b.at) })
	for _, edit := range slices.Backward(edits) {
		script = script[:edit.at] + edit.text + script[edit.at:]
	}
	return options + script
}

// mendPipe deals with the pipes that pipefail judges wrongly: those that end in grep or head.
func mendPipe(pipe *syntax.BinaryCmd, asked bool) []insertion {
	reader := program(pipe.Y)
	if reader != "grep" && reader != "head" || slices.ContainsFunc(pipe.Y.Redirs, func(r *syntax.Redirect) bool { return r.Hdoc != nil }) {
		return nil
	}
	start, end := pipe.X.Pos().Offset(), pipe.Y.End().Offset()
	if asked {
		// In "! lint | grep error", a lint that fails must not turn a match into none.
		return []insertion{{start, "( set +o pipefail; "}, {end, " )"}}
	}
	// A reader that has seen enough would kill the writer, which has not failed. So
	// the writer may go on to give its true status, unless it seems to be endless.
	return []insertion{{start, "{ "}, {pipe.Y.Pos().Offset(), "{ "}, {end, " && head -c 100000000 >/dev/null; } || (s=$?; exit $((s == 141 ? 0 : s))); }"}}
}

func markAll(set map[*syntax.Stmt]bool, statements []*syntax.Stmt) {
	for _, statement := range statements {
		set[statement] = true
	}
}

// joinedBy returns the statement's command, if that has one of these operators.
func joinedBy(statement *syntax.Stmt, operators ...syntax.BinCmdOperator) *syntax.BinaryCmd {
	if command, ok := statement.Cmd.(*syntax.BinaryCmd); ok && slices.Contains(operators, command.Op) {
		return command
	}
	return nil
}

// program returns the name of the program that a simple statement runs, or "".
func program(statement *syntax.Stmt) string {
	if call, ok := statement.Cmd.(*syntax.CallExpr); ok && len(call.Args) > 0 {
		return filepath.Base(call.Args[0].Lit())
	}
	return ""
}
