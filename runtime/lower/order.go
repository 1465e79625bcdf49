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
			} else if literal, ok := e.(*ast.CompositeLit); ok {
				l.hoistElements(literal)
				return false
			}
			return l.early[e] == nil
		})
	}
}

// hoistElements is hoist for the literal of a struct, an array or a slice.
func (l *lowerer) hoistElements(literal *ast.CompositeLit) {
	t := l.literalType(literal)
	for index, x := range l.positions(literal, t) {
		l.hoistAs(x, elementType(t, index))
	}
}

// isOrdered reports whether the compiler evaluates e where it stands.
func (l *lowerer) isOrdered(e ast.Expr) bool {
	switch e := e.(type) {
	case *ast.CallExpr:
		if !l.info.Types[e.Fun].IsType() {
			return true
		}
		operand, to := e.Args[0], l.typeOf(e)
		return l.isCopiedToBox(operand, to) ||
			to.Kind() == reflect.Slice && !l.info.Types[operand].IsNil() && l.typeOf(operand).Kind() == reflect.String
	case *ast.CompositeLit:
		return l.literalType(e).Kind() == reflect.Map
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

// hoistAs is hoist for an expression that is about to be converted to t.
func (l *lowerer) hoistAs(e ast.Expr, t reflect.Type) {
	l.hoist(e)
	if l.early[e] == nil && l.isCopiedToBox(e, t) {
		l.snapshot(e)
	}
}

// isCopiedToBox reports whether the compiler, to convert e to t, copies it where
// it stands, as it does the comparison in fmt.Println(n > 0, next()). It does for
// a value that it boxes by address, unless that has one in a global or behind a pointer.
func (l *lowerer) isCopiedToBox(e ast.Expr, t reflect.Type) bool {
	tv := l.info.Types[e]
	if _, isTuple := tv.Type.(*types.Tuple); t.Kind() != reflect.Interface || tv.Value != nil || tv.IsNil() || isTuple {
		return false
	}
	name, _ := ast.Unparen(e).(*ast.Ident)
	isLocal := l.locals[l.info.Uses[name]] != nil || l.cellVariables[l.info.Uses[name]]
	return (isLocal || !tv.Addressable()) && isBoxedByAddress(l.typeOf(e))
}

// isBoxedByAddress is false for the types that have a boxing routine of their own.
func isBoxedByAddress(t reflect.Type) bool {
	switch t.Kind() {
	case reflect.Interface, reflect.String, reflect.Slice:
		return false
	case reflect.Struct:
		return t.NumField() != 1 || isBoxedByAddress(t.Field(0).Type)
	case reflect.Array:
		return t.Len() != 1 || isBoxedByAddress(t.Elem())
	}
	return !isNumber(t) || t.Size() == 1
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
