package lower

import (
	"go/ast"
	"go/types"
	"reflect"
	"slices"

	"swarm/runtime/machine"
)

// A call is a function and its evaluated arguments, ready to be made now,
// deferred, or started as a goroutine.
type call struct {
	static  reflect.Value // the function, if it is known before the plan runs
	dynamic value         // or else the variable that holds it
	args    []value
	// loose is set if the variadic arguments come one by one, not as a slice.
	loose bool
}

func (c call) funcType() reflect.Type {
	if c.static.IsValid() {
		return c.static.Type()
	}
	return c.dynamic.typ
}

func (l *lowerer) callExpr(e *ast.CallExpr) []value {
	switch fun := l.info.Types[e.Fun]; {
	case fun.IsType():
		l.hoist(e.Args[0])
		return []value{l.exprAs(e.Args[0], l.typeOf(e))}
	case fun.IsBuiltin():
		if v, ok := l.pureBuiltin(e); ok {
			return []value{v}
		}
	}
	c := l.prepare(e, false)
	l.pos = e.Lparen
	return l.call(c)
}

// call emits c, and returns its results.
func (l *lowerer) call(c call) []value {
	if result, ok := l.shortCall(c); ok {
		return []value{result}
	}
	t, f, ellipsis := c.funcType(), c.dynamic, ""
	if c.static.IsValid() {
		f = l.symbol("F", c.static)
	} else {
		l.nonNil(f)
	}
	if t.IsVariadic() && !c.loose {
		ellipsis = "..."
	}
	l.notePosition()
	text := f.name + "(" + list(c.args) + ellipsis + ")"

	var results []value
	switch {
	case t.NumOut() == 0:
		l.emit("%s", text)
	case t.NumOut() > 1:
		for result := range t.Outs() {
			results = append(results, l.temporary(result))
		}
		l.emit("%s = %s", list(results), text)
	case t.Out(0).Kind() == reflect.Func:
		// With "=", yaegi would put the func in place of the variable, not in it.
		results = append(results, l.temporary(t.Out(0)))
		l.emit("%s := %s", results[0], text)
	default:
		results = append(results, l.let(t.Out(0), "%s", text))
	}
	return results
}

// prepare evaluates the function and the arguments of e.
func (l *lowerer) prepare(e *ast.CallExpr, deferred bool) call {
	if l.info.Types[e.Fun].IsBuiltin() {
		return l.builtinCall(e, deferred)
	}
	t := l.typeOf(e.Fun)
	want := slices.Collect(t.Ins())
	loose := t.IsVariadic() && !e.Ellipsis.IsValid()
	if loose {
		last := len(want) - 1
		want = append(want[:last:last], slices.Repeat([]reflect.Type{want[last].Elem()}, len(l.argumentTypes(e))-last)...)
	}
	l.hoist(e.Fun)
	for i, arg := range e.Args {
		l.hoistAs(arg, want[i])
	}

	var c call
	if literal, ok := ast.Unparen(e.Fun).(*ast.FuncLit); ok {
		c.dynamic = l.literal(literal, deferred)
	} else {
		c = l.callee(e.Fun)
	}
	c.args, c.loose = append(c.args, l.exprsAs(e.Args, want)...), loose
	// reflect packs loose arguments itself, but makes an empty slice of none.
	if loose && (len(want) < t.NumIn() || len(want) > maxOperands/2) {
		return l.packed(c)
	}
	return c
}

// argumentTypes lists the types of a call's arguments, which may all come from one call.
func (l *lowerer) argumentTypes(e *ast.CallExpr) (list []types.Type) {
	for _, arg := range e.Args {
		tuple, ok := l.info.TypeOf(arg).(*types.Tuple)
		if !ok {
			list = append(list, l.info.TypeOf(arg))
		}
		for i := range tuple.Len() {
			list = append(list, tuple.At(i).Type())
		}
	}
	return list
}

// packed returns c with its variadic arguments in one slice.
func (l *lowerer) packed(c call) call {
	if c.loose {
		last := c.funcType().NumIn() - 1
		c.args, c.loose = append(c.args[:last:last], l.pack(c.funcType().In(last), c.args[last:])), false
	}
	return c
}

// asOperands returns the function of c and then its arguments, for a helper to call later.
func (l *lowerer) asOperands(c call) []value {
	return append([]value{l.calleeValue(c)}, l.packed(c).args...)
}

func (l *lowerer) calleeValue(c call) value {
	switch {
	case !c.static.IsValid():
		return c.dynamic
	case c.static.CanAddr(): // not linked yet
		return l.load(pointee(l.symbol("G", c.static.Addr())))
	}
	return l.copy(l.symbol("F", c.static))
}

func (l *lowerer) goStmt(s *ast.GoStmt) {
	m, pos := l.machine, s.Pos()
	l.perform(func(args []reflect.Value) {
		go m.Guarded(func() { machine.At(pos, func() { machine.Call(args[0], args[1:]...) }) })()
	}, l.asOperands(l.prepare(s.Call, false))...)
}

func (l *lowerer) deferStmt(s *ast.DeferStmt) {
	pos, operands := s.Pos(), l.asOperands(l.prepare(s.Call, true))
	l.perform(func(args []reflect.Value) {
		asFrame(args[0]).Defer(pos, args[1], args[2:])
	}, slices.Insert(operands, 0, l.frame(l.fn.body))...)
}

// funcName returns the identifier by which e names a declared function or method, or nil.
func (l *lowerer) funcName(e ast.Expr) *ast.Ident {
	switch e := e.(type) {
	case *ast.Ident:
		if _, ok := l.info.Uses[e].(*types.Func); ok {
			return e
		}
	case *ast.ParenExpr:
		return l.funcName(e.X)
	case *ast.SelectorExpr:
		return l.funcName(e.Sel)
	case *ast.IndexExpr:
		return l.funcName(e.X)
	case *ast.IndexListExpr:
		return l.funcName(e.X)
	}
	return nil
}

// callee starts a call of e. If e is a method, its receiver is the first argument.
func (l *lowerer) callee(e ast.Expr) call {
	name := l.funcName(e)
	if name == nil {
		return call{dynamic: l.expr(e)}
	}
	selector, _ := ast.Unparen(e).(*ast.SelectorExpr)
	selection := l.info.Selections[selector]
	switch {
	case selection == nil:
		return call{static: l.function(l.info.Uses[name].(*types.Func).Origin(), l.typeList(l.info.Instances[name].TypeArgs.Types()))}
	case selection.Kind() == types.MethodExpr:
		return call{static: l.machine.Method(l.typeOf(selector.X), name.Name)}
	}
	receiver := l.receiver(selector, selection)
	return call{static: l.machine.Method(receiver.typ, name.Name), args: []value{receiver}}
}

// receiver evaluates the receiver of a method, in the form that the method declares.
func (l *lowerer) receiver(e *ast.SelectorExpr, selection *types.Selection) value {
	x, path := l.whole(e.X), selection.Index()
	l.pos = e.Sel.Pos()
	x = l.fields(x, path[:len(path)-1])

	declared := selection.Obj().(*types.Func).Origin().Signature().Recv()
	if x.typ.Kind() == reflect.Interface {
		return l.nonNil(l.load(x))
	}
	if declared == nil || types.IsInterface(declared.Type()) { // a method of a type parameter
		return l.load(x)
	}
	_, wantsPointer := types.Unalias(declared.Type()).(*types.Pointer)
	switch isPointer := x.typ.Kind() == reflect.Pointer; {
	case wantsPointer && !isPointer:
		return l.address(x)
	case !wantsPointer && isPointer:
		return l.load(l.deref(l.load(x)))
	}
	return l.load(x)
}

// funcValue returns a declared function, or a method bound to its receiver, as a value.
func (l *lowerer) funcValue(e ast.Expr) value {
	m, c := l.machine, l.callee(e)
	if c.args == nil {
		return l.calleeValue(c)
	}
	t := l.typeOf(e)
	return l.compute(t, func(args []reflect.Value) reflect.Value { return m.MethodValue(t, c.static, args[0]) }, c.args[0])
}
