package sandbox

import (
	"cmp"
	"path/filepath"
	"regexp"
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
	const repeat = "(exit $?); "
	mendLines := func(lines []*syntax.Stmt, nested bool) {
		for i, next := range lines {
			if i > 0 && passedOver(lines[i-1], nested) {
				edits = append(edits, insertion{next.Pos().Offset(), repeat})
			}
		}
	}
	mendLoop := func(body []*syntax.Stmt, done syntax.Pos) {
		if mendLines(body, true); endsPassedOver(body) {
			if last := body[len(body)-1]; !last.Semicolon.IsValid() && last.End().Line() == done.Line() { // as in "{ a; } done"
				edits = append(edits, insertion{done.Offset(), "; "})
			}
			edits = append(edits, insertion{done.Offset(), repeat})
		}
	}
	mendLines(file.Stmts, false)
	asked := map[*syntax.Stmt]bool{} // statements whose failure is an answer
	syntax.Walk(file, func(node syntax.Node) bool {
		switch node := node.(type) {
		case *syntax.IfClause:
			markAll(asked, node.Cond)
			mendLines(node.Then, true)
		case *syntax.WhileClause:
			markAll(asked, node.Cond)
			mendLoop(node.Do, node.DonePos)
		case *syntax.ForClause:
			mendLoop(node.Do, node.DonePos)
		case *syntax.Block:
			mendLines(node.Stmts, true)
		case *syntax.Subshell:
			mendLines(node.Stmts, true)
		case *syntax.CaseItem:
			mendLines(node.Stmts, true)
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

// passedOver reports whether set -e lets a statement fail. Inside a loop or the like, a list that stands for an if has not.
func passedOver(statement *syntax.Stmt, nested bool) bool {
	if list := joinedBy(statement, syntax.AndStmt, syntax.OrStmt); list != nil {
		return !nested || !isIf(list)
	}
	switch command := statement.Cmd.(type) {
	case *syntax.Block:
		return statement.Negated || endsPassedOver(command.Stmts)
	case *syntax.IfClause:
		for ; command != nil; command = command.Else {
			if endsPassedOver(command.Then) {
				return true
			}
		}
	}
	return statement.Negated
}

// isIf recognises "a && continue", "a && bad=1", "command -v x && x" and "[ -f x ] && check x".
func isIf(list *syntax.BinaryCmd) bool {
	then := list.Y
	if block, ok := then.Cmd.(*syntax.Block); ok && len(block.Stmts) > 0 {
		then = block.Stmts[len(block.Stmts)-1]
	}
	call, _ := then.Cmd.(*syntax.CallExpr)
	if call != nil && len(call.Args) == 0 || slices.Contains([]string{"continue", "break", "return", "exit"}, program(then)) {
		return true
	}
	var condition strings.Builder
	_ = syntax.NewPrinter().Print(&condition, list.X) // a Builder takes everything
	if regexp.MustCompile(`^(command -v|which|type|(\[+|test) -[nz]) `).MatchString(condition.String()) {
		return true
	}
	checksNothing := slices.Contains([]string{"echo", "printf", "true", ":"}, program(list.Y)) // then the test is the check
	return isTest(list.X) && !isTest(list.Y) && !checksNothing
}

func endsPassedOver(lines []*syntax.Stmt) bool {
	return len(lines) > 0 && passedOver(lines[len(lines)-1], true)
}

func isTest(statement *syntax.Stmt) bool {
	_, brackets := statement.Cmd.(*syntax.TestClause)
	return brackets || program(statement) == "[" || program(statement) == "test"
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
