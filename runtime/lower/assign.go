package lower

import (
	"fmt"
	"go/ast"
	"go/token"
	"go/types"
	"reflect"
)

func isBlank(e ast.Expr) bool {
	name, ok := ast.Unparen(e).(*ast.Ident)
	return ok && name.Name == "_"
}

// assignExprs is "left = right" or "left := right".
func (l *lowerer) assignExprs(left, right []ast.Expr) {
	l.hoist(left...)
	l.hoist(right...)
	l.assign(left, func(want []reflect.Type) []value { return l.stableExprs(right, want) })
}

// stableExprs is exprsAs with results that assigning one of them cannot change.
func (l *lowerer) stableExprs(expressions []ast.Expr, want []reflect.Type) []value {
	values := l.exprsAs(expressions, want)
	for i := 1; i < len(expressions); i++ {
		values[i] = l.stable(values[i])
	}
	return values
}

// assignValues assigns values that are already evaluated.
func (l *lowerer) assignValues(left []ast.Expr, values ...value) {
	l.hoist(left...)
	l.assign(left, func([]reflect.Type) []value { return values })
}

// assign fixes the places on the left, evaluates the right, and then stores from left to right.
func (l *lowerer) assign(left []ast.Expr, right func(want []reflect.Type) []value) {
	want := make([]reflect.Type, len(left))
	for i, e := range left {
		// A blank name has a type only where it is declared, as in "var _ error = nil".
		if name, _ := e.(*ast.Ident); isBlank(e) && l.info.Defs[name] == nil {
			continue
		}
		want[i] = l.typeOf(e)
		if len(left) > 1 {
			l.snapshotOperands(e)
		}
	}
	values := right(want)
	for i, e := range left {
		name, _ := e.(*ast.Ident)
		switch {
		case isBlank(e):
		case l.info.Defs[name] != nil:
			l.define(l.info.Defs[name], values[i])
		default:
			l.move(l.place(e), values[i])
		}
	}
}

// define runs the declaration of a variable whose first value is v.
func (l *lowerer) define(object types.Object, v value) {
	v = l.convert(v, l.typ(object.Type()))
	if l.cellVariables[object] {
		checker := l.checker
		l.store(l.variablePlace(object.(*types.Var)), v)
		l.perform(func([]reflect.Value) { checker.Keep(object) })
		return
	}
	local := &variable{value: l.slot("v", v.typ), owner: l.body}
	l.locals[object] = local
	// For a name that is already declared, yaegi's ":=" keeps the slot and renews its storage.
	renew := fmt.Sprint(local, " := ", v)
	if last := l.lineComputing(v); last != nil {
		*last = line{text: local.name + " = " + last.operation, variable: local, ifShared: last.text + "\n" + renew}
		return
	}
	l.body.lines = append(l.body.lines, line{text: fmt.Sprint(local, " = ", v), variable: local, ifShared: renew})
}

// renew gives the next iteration of a loop its own copy of a variable.
func (l *lowerer) renew(v *variable) {
	held := l.temporary(v.typ)
	l.body.lines = append(l.body.lines, line{variable: v, ifShared: fmt.Sprintf("%s = %s\n%[2]s := %[1]s", held, v)})
}

func (l *lowerer) declaration(decl *ast.GenDecl) {
	if decl.Tok != token.VAR {
		return // go/types has dealt with constants and types
	}
	for _, spec := range decl.Specs {
		spec := spec.(*ast.ValueSpec)
		var names []ast.Expr
		for _, name := range spec.Names {
			names = append(names, name)
			if spec.Values == nil && !isBlank(name) {
				l.define(l.info.Defs[name], l.zero(l.typeOf(name)))
			}
		}
		if spec.Values != nil {
			l.assignExprs(names, spec.Values)
		}
	}
}

// update is "left op= right", or left++ or left-- if right is nil.
func (l *lowerer) update(left ast.Expr, op token.Token, right ast.Expr) {
	l.hoist(left, right)
	var y value
	if t := l.typeOf(left); right == nil {
		y = l.number(1, t)
	} else {
		y = l.rightOperand(op, right, t)
	}
	p := l.place(left)
	l.move(p, l.arithmetic(op, l.load(p), y))
}
