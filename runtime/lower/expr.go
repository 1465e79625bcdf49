package lower

import (
	"fmt"
	"go/ast"
	"go/constant"
	"go/token"
	"go/types"
	"reflect"
	"slices"

	"swarm/runtime/machine"
)

// evaluate is expr for an expression that stands alone.
func (l *lowerer) evaluate(e ast.Expr) value {
	l.hoist(e)
	return l.expr(e)
}

// expr returns the value of e, whose calls have been hoisted.
func (l *lowerer) expr(e ast.Expr) value { return l.exprs(e)[0] }

// exprAs returns e converted to t. An untyped nil or constant takes its type from t.
func (l *lowerer) exprAs(e ast.Expr, t reflect.Type) value {
	switch tv := l.info.Types[e]; {
	case tv.IsNil():
		return l.zero(t)
	case tv.Value != nil && isUntyped(tv.Type) && isBasic(t) && (t.Kind() == reflect.String) == (tv.Value.Kind() == constant.String):
		return l.constant(tv.Value, t)
	}
	return l.convert(l.expr(e), t)
}

// exprAsInteger returns an index, a size or a shift count.
func (l *lowerer) exprAsInteger(e ast.Expr) value {
	if tv := l.info.Types[e]; tv.Value != nil {
		if _, fits := constant.Int64Val(constant.ToInt(tv.Value)); fits {
			return l.constant(tv.Value, intType)
		}
		return l.constant(tv.Value, reflect.TypeFor[uint64]())
	}
	return l.expr(e)
}

// exprsAs returns one value for each wanted type, from as many expressions or
// from one that has that many values. A nil type leaves a value as it is.
func (l *lowerer) exprsAs(expressions []ast.Expr, want []reflect.Type) []value {
	values := make([]value, len(want))
	if len(expressions) < len(want) {
		copy(values, l.exprs(expressions[0]))
	}
	for i, t := range want {
		switch {
		case len(expressions) < len(want) && t != nil:
			values[i] = l.convert(values[i], t)
		case len(expressions) < len(want):
		case t != nil:
			values[i] = l.exprAs(expressions[i], t)
		default:
			values[i] = l.expr(expressions[i])
		}
	}
	return values
}

func isUntyped(t types.Type) bool {
	basic, ok := t.(*types.Basic)
	return ok && basic.Info()&types.IsUntyped != 0
}

// exprs returns all the values of e.
func (l *lowerer) exprs(e ast.Expr) []value {
	if values := l.early[e]; values != nil {
		delete(l.early, e)
		return values
	}
	outer := l.pos
	l.pos = e.Pos()
	values := l.lowerExpr(e)
	l.pos = outer // not deferred: a refusal reports where it was made
	return values
}

func (l *lowerer) lowerExpr(e ast.Expr) []value {
	tv := l.info.Types[e]
	if tv.Value != nil {
		return []value{l.constant(tv.Value, l.typ(tv.Type))}
	}
	// Go 1.27's checker infers type arguments in more places, whatever the language version.
	if signature, ok := tv.Type.(*types.Signature); ok && signature.TypeParams() != nil {
		l.refuse("cannot use generic function %s without instantiation", types.ExprString(e))
	}
	_, commaOK := tv.Type.(*types.Tuple)
	switch e := e.(type) {
	case *ast.ParenExpr:
		return l.exprs(e.X)
	case *ast.CallExpr:
		return l.callExpr(e)
	case *ast.TypeAssertExpr:
		return l.assertion(l.evaluate(e.X), l.typeOf(e.Type), commaOK)
	case *ast.UnaryExpr:
		if e.Op == token.ARROW {
			return l.receive(l.evaluate(e.X))
		}
	case *ast.IndexExpr:
		if commaOK {
			entry := l.place(e)
			v, ok := l.copy(l.zero(entry.typ)), l.temporary(boolType) // on a miss, yaegi leaves v as it was
			l.emit("%s, %s = %s", v, ok, entry.path)
			return []value{v, ok}
		}
	}
	return []value{l.convert(l.single(e), l.typeOf(e))}
}

// single lowers an expression that always has one value.
func (l *lowerer) single(e ast.Expr) value {
	if l.funcName(e) != nil {
		return l.funcValue(e)
	}
	switch e := e.(type) {
	case *ast.Ident, *ast.SelectorExpr, *ast.IndexExpr, *ast.StarExpr:
		return l.load(l.place(e))
	case *ast.FuncLit:
		return l.literal(e, false)
	case *ast.CompositeLit:
		return l.composite(e, l.typeOf(e))
	case *ast.SliceExpr:
		return l.slice(e)
	case *ast.UnaryExpr:
		return l.unary(e)
	case *ast.BinaryExpr:
		return l.binaryExpr(e)
	}
	panic(refusal(fmt.Sprintf("the expression %s is not supported", types.ExprString(e))))
}

// convert is a conversion, written or implied.
func (l *lowerer) convert(v value, t reflect.Type) value {
	switch {
	case v.typ == t:
		return v
	case v.typ.AssignableTo(t):
		return l.let(t, "%s", v)
	case !v.typ.ConvertibleTo(t):
		l.refuse("converting %s to %s is not supported; copy the elements in a loop", v.typ, t)
	case isNumber(v.typ) && isNumber(t):
		return l.shortcut(t, machine.NumberConverter(v.typ, t), v)
	case v.typ.Kind() == reflect.Slice && (t.Kind() == reflect.Array || t.Kind() == reflect.Pointer):
		return l.compute(t, func(args []reflect.Value) reflect.Value { return machine.SliceToArray(args[0], t) }, v)
	}
	return l.let(t, "%s(%s)", l.typeName(t), l.inSlot(v))
}

// assertion returns x.(t), and whether it held.
func (l *lowerer) assertion(x value, t reflect.Type, commaOK bool) []value {
	m := l.machine
	return l.helper([]reflect.Type{t, boolType}, func(args []reflect.Value) []reflect.Value {
		switch {
		case machine.Holds(args[0], t):
			return []reflect.Value{args[0].Elem(), reflect.ValueOf(true)}
		case commaOK:
			return []reflect.Value{reflect.Zero(t), reflect.ValueOf(false)}
		}
		panic(m.AssertionError(args[0], t))
	}, x)
}

// receive returns what a channel yields, and whether it was open.
func (l *lowerer) receive(channel value) []value {
	m := l.machine
	return l.helper([]reflect.Type{channel.typ.Elem(), boolType}, func(args []reflect.Value) []reflect.Value {
		v, ok := m.Receive(args[0])
		return []reflect.Value{v, reflect.ValueOf(ok)}
	}, channel)
}

func (l *lowerer) slice(e *ast.SliceExpr) value {
	l.hoist(e.X, e.Low, e.High, e.Max)
	var x value
	if whole := l.whole(e.X); whole.typ.Kind() == reflect.Array {
		x = l.address(whole)
	} else {
		x = l.load(whole)
	}
	bounds := []value{l.constantOf(0), {}}
	for i, bound := range []ast.Expr{e.Low, e.High} {
		if bound != nil {
			bounds[i] = l.exprAsInteger(bound)
		}
	}
	if e.High == nil {
		bounds[1] = l.length(operandPlace(x))
	}
	if e.Max != nil {
		bounds = append(bounds, l.exprAsInteger(e.Max))
	}
	l.pos = e.Lbrack
	t, operands := l.typeOf(e), slices.Insert(bounds, 0, x)
	slice := func(args []reflect.Value) reflect.Value { return machine.Slice(args[0], args[1:]) }
	if x.typ.Kind() == reflect.Pointer || e.Max != nil {
		return l.compute(t, slice, operands...)
	}

	low, high := l.inSlot(l.convert(operands[1], intType)), l.inSlot(l.convert(operands[2], intType))
	tests := []string{fmt.Sprint(low, " < ", l.constantOf(0)), fmt.Sprint(low, " > ", high)}
	if e.High != nil && x.typ.Kind() == reflect.String {
		tests = append(tests, fmt.Sprint(high, " > ", l.let(intType, "len(%s)", x)))
	} else if e.High != nil {
		tests = append(tests, fmt.Sprint(high, " > ", l.let(intType, "cap(%s)", x)))
	}
	l.guard(tests, func(args []reflect.Value) { slice(args) }, operands...)
	return l.let(x.typ, "%s[%s:%s]", x, low, high)
}
