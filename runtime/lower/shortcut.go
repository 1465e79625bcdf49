package lower

import (
	"bufio"
	"fmt"
	"go/ast"
	"go/constant"
	"go/types"
	"reflect"

	"swarm/runtime/machine"
	"swarm/runtime/rtype"
)

// A Shortcut is a helper with one operand and one result, which yaegi reaches
// without reflect.Call, at a tenth of the cost.
//
// yaegi lets its host take over a conversion, and hands it the two variables. So
// a shortcut is written "Result(Marker(operand))", where Marker is an empty
// interface type of its own, by which the host knows which shortcut is meant.
type Shortcut = func(operand, result reflect.Value)

// shortcut emits a call of f, whose result is a t. t must not be an interface.
func (l *lowerer) shortcut(t reflect.Type, f Shortcut, operand value) value {
	n := len(l.program.Shortcuts)
	if n == len(l.markers) {
		l.markers = append(l.markers, rtype.New(rtype.Spec{String: fmt.Sprint("main.marker", n), PkgPath: "main", Named: true, Layout: anyType}))
	}
	l.program.Shortcuts[l.markers[n]] = f
	return l.let(t, "%s(%s(%s))", l.typeName(t), l.typeName(l.markers[n]), l.inSlot(operand))
}

// shortCall emits c as a shortcut, if it has one of the shapes that plans call
// for each line, word or character of a text.
func (l *lowerer) shortCall(c call) (result value, ok bool) {
	if !c.static.IsValid() || c.static.CanAddr() || len(c.args) == 0 {
		return value{}, false
	}
	var f Shortcut
	switch function := c.static.Interface(); {
	case len(c.args) == 1:
		f = unaryShortcut(function)
	case len(c.args) == 2 && c.args[1].fixed.Kind() == reflect.String:
		f = constantShortcut(function, c.args[1].fixed.String())
	}
	if f == nil {
		return value{}, false
	}
	if !isBasic(c.args[0].typ) { // the library's functions of text and characters never panic
		l.notePosition()
	}
	return l.shortcut(c.static.Type().Out(0), f, c.args[0]), true
}

func unaryShortcut(function any) Shortcut {
	switch f := function.(type) {
	case func(string) string:
		return typed(f)
	case func(string) []string:
		return typed(f)
	case func(string) int:
		return typed(f)
	case func(rune) bool:
		return typed(f)
	case func(rune) rune:
		return typed(f)
	case func(*bufio.Scanner) bool:
		return typed(f)
	case func(*bufio.Scanner) string:
		return typed(f)
	case func(*bufio.Scanner) []byte:
		return typed(f)
	case func([]byte) [][]byte:
		return typed(f)
	}
	return nil
}

// constantShortcut is for a call such as strings.Contains(line, "TODO").
func constantShortcut(function any, second string) Shortcut {
	switch f := function.(type) {
	case func(string, string) bool:
		return typed(func(s string) bool { return f(s, second) })
	case func(string, string) int:
		return typed(func(s string) int { return f(s, second) })
	case func(string, string) string:
		return typed(func(s string) string { return f(s, second) })
	case func(string, string) []string:
		return typed(func(s string) []string { return f(s, second) })
	}
	return nil
}

func typed[Operand, Result any](f func(Operand) Result) Shortcut {
	return func(operand, result reflect.Value) {
		x, _ := reflect.TypeAssert[Operand](operand)
		destination, _ := reflect.TypeAssert[*Result](result.Addr())
		*destination = f(x)
	}
}

// rangeText lowers a loop over strings.Lines, FieldsSeq or SplitSeq with a cursor,
// so that its body need not be a function. It reports whether r is such a loop.
func (l *lowerer) rangeText(r *loop) bool {
	e, ok := ast.Unparen(r.X).(*ast.CallExpr)
	if !ok {
		return false
	}
	fn, ok := l.info.Uses[l.funcName(e.Fun)].(*types.Func)
	if !ok {
		return false
	}
	var start func(string) *machine.TextCursor
	switch fn.FullName() {
	case "strings.Lines":
		start = machine.Lines
	case "strings.FieldsSeq":
		start = machine.Fields
	case "strings.SplitSeq":
		if separator := l.info.Types[e.Args[len(e.Args)-1]].Value; separator != nil && constant.StringVal(separator) != "" {
			start = machine.SplitAt(constant.StringVal(separator))
		}
	}
	if start == nil {
		return false
	}

	stringType := reflect.TypeFor[string]()
	l.hoist(e.Args[0])
	cursor := l.shortcut(reflect.TypeFor[*machine.TextCursor](), typed(start), l.exprAs(e.Args[0], stringType))
	l.rangeCursor(r, func() []value {
		more := l.shortcut(boolType, typed((*machine.TextCursor).Next), cursor)
		return []value{l.shortcut(stringType, typed((*machine.TextCursor).Piece), cursor), more}
	})
	return true
}
