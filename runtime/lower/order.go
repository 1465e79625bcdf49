package lower

import (
	"go/ast"
	"go/token"
	"go/types"
	"reflect"
)

// hoist evaluates the calls, receives and logical operators within expressions,
// left to right, and keeps their values in l.early for expr to find. Variables
// are then read after all of those, which is the Go compiler's order where the
// specification leaves it open. It also means that nothing can change a variable
// between the time it is chosen as an operand and the operation.
func (l *lowerer) hoist(expressions ...ast.Expr) {
	for _, root := range expressions {
		if root == nil {
			continue
		}
		ast.Inspect(root, func(n ast.Node) bool {
			e, _ := n.(ast.Expr)
			_, isLiteral := n.(*ast.FuncLit)
			if tv := l.info.Types[e]; e == nil || isLiteral || tv.Value != nil || tv.IsType() || l.early[e] != nil {
				return false
			}
			if l.isOrdered(e) {
				l.early[e] = l.exprs(e)
			}
			return l.early[e] == nil
		})
	}
}

// isOrdered reports whether the compiler evaluates e where it stands.
func (l *lowerer) isOrdered(e ast.Expr) bool {
	switch e := e.(type) {
	case *ast.CallExpr:
		if l.info.Types[e.Fun].IsType() {
			return l.typeOf(e).Kind() == reflect.Slice && !l.info.Types[e.Args[0]].IsNil() && l.typeOf(e.Args[0]).Kind() == reflect.String
		}
		return true
	case *ast.UnaryExpr:
		return e.Op == token.ARROW
	case *ast.BinaryExpr:
		return e.Op == token.LAND || e.Op == token.LOR
	case *ast.SliceExpr, *ast.TypeAssertExpr:
		return true
	}
	return false
}

// hasCalls reports whether evaluating e calls a function or receives from a channel.
func (l *lowerer) hasCalls(e ast.Expr) (found bool) {
	ast.Inspect(e, func(n ast.Node) bool {
		switch n := n.(type) {
		case *ast.FuncLit:
			return false
		case *ast.CallExpr:
			found = found || l.info.Types[n].Value == nil && !l.info.Types[n.Fun].IsType()
		case *ast.UnaryExpr:
			found = found || n.Op == token.ARROW
		}
		return true
	})
	return found
}

// hoistArguments is hoist for the arguments of a call. The compiler also
// evaluates one where it stands if it must make a copy to put in an interface,
// as for the comparison in fmt.Println(n > 0, next()).
func (l *lowerer) hoistArguments(args []ast.Expr, want []reflect.Type) {
	for i, arg := range args {
		l.hoist(arg)
		tv := l.info.Types[arg]
		if i == len(args)-1 || want[i].Kind() != reflect.Interface || tv.Value != nil || tv.IsNil() || tv.Addressable() || l.early[arg] != nil {
			continue
		}
		switch t := l.typeOf(arg); t.Kind() {
		case reflect.Bool, reflect.Int8, reflect.Uint8, reflect.Struct, reflect.Array, reflect.Pointer, reflect.Map:
			l.snapshot(arg)
		}
	}
}

// snapshot evaluates e now, and keeps a copy for expr to find.
func (l *lowerer) snapshot(e ast.Expr) {
	if tv := l.info.Types[e]; tv.Value == nil && !tv.IsNil() {
		v := l.copy(l.expr(e))
		l.early[e] = []value{v}
	}
}

// snapshotOperands fixes which place the left side e denotes, before other
// assignments can change its operands. Its guards still wait for its own turn.
func (l *lowerer) snapshotOperands(e ast.Expr) {
	// The operand is either a part of the same variable, or leads to another.
	within := func(x ast.Expr, kind reflect.Kind) {
		if l.typeOf(x).Kind() == kind {
			l.snapshotOperands(x)
		} else {
			l.snapshot(x)
		}
	}
	switch e := ast.Unparen(e).(type) {
	case *ast.StarExpr:
		l.snapshot(e.X)
	case *ast.IndexExpr:
		within(e.X, reflect.Array)
		l.snapshot(e.Index)
	case *ast.SelectorExpr:
		if selection := l.info.Selections[e]; selection != nil {
			within(e.X, reflect.Struct)
			l.snapshotEmbeddedPointer(e, selection)
		}
	}
}

// snapshotEmbeddedPointer fixes the last embedded pointer that a promoted field is reached through.
func (l *lowerer) snapshotEmbeddedPointer(e *ast.SelectorExpr, selection *types.Selection) {
	path, t, last := selection.Index(), l.typeOf(e.X), -1
	for step, i := range path[:len(path)-1] {
		if t.Kind() == reflect.Pointer {
			t = t.Elem()
		}
		if t = t.Field(i).Type; t.Kind() == reflect.Pointer {
			last = step
		}
	}
	if last >= 0 {
		l.detours[e] = detour{l.copy(l.load(l.fields(l.whole(e.X), path[:last+1]))), path[last+1:]}
	}
}

// A detour is the rest of a selector whose embedded pointer has been evaluated.
type detour struct {
	pointer value
	path    []int
}
