package lower

import (
	"fmt"
	"go/ast"
	"go/types"
	"io"
	"reflect"
	"strings"

	"swarm/runtime/machine"
)

func builtinName(e *ast.CallExpr) string { return ast.Unparen(e.Fun).(*ast.Ident).Name }

// builtinArguments evaluates the arguments of e. The i'th is converted to
// want[i], and any further ones to the last of want; nil leaves one as it is.
func (l *lowerer) builtinArguments(e *ast.CallExpr, want ...reflect.Type) []value {
	l.hoist(e.Args...)
	count := len(l.argumentTypes(e))
	for len(want) < count {
		want = append(want, want[len(want)-1])
	}
	args := l.exprsAs(e.Args, want[:count])
	l.pos = e.Lparen
	return args
}

// pureBuiltin lowers a builtin whose result must be used, and which therefore
// cannot follow go or defer.
func (l *lowerer) pureBuiltin(e *ast.CallExpr) (v value, ok bool) {
	switch name := builtinName(e); name {
	case "len", "cap":
		return l.lenOrCap(name, e.Args[0]), true
	case "append":
		return l.appendBuiltin(e), true
	case "min", "max":
		return l.extreme(name, l.builtinArguments(e, l.typeOf(e))), true
	case "make":
		l.hoist(e.Args...)
		var sizes []value
		for _, size := range e.Args[1:] {
			sizes = append(sizes, l.exprAsInteger(size))
		}
		t := l.typeOf(e)
		return l.compute(t, func(sizes []reflect.Value) reflect.Value { return machine.Make(t, sizes) }, sizes...), true
	case "new":
		t := l.typeOf(e)
		if l.info.Types[e.Args[0]].IsType() {
			return l.compute(t, func([]reflect.Value) reflect.Value { return reflect.New(t.Elem()) }), true
		}
		return l.compute(t, func(args []reflect.Value) reflect.Value { return machine.Copy(args[0]).Addr() }, l.builtinArguments(e, t.Elem())...), true
	}
	return value{}, false
}

func (l *lowerer) lenOrCap(name string, operand ast.Expr) value {
	x := l.evaluate(operand)
	if name == "len" || x.typ.Kind() == reflect.Array || x.typ.Kind() == reflect.Pointer {
		return l.length(operandPlace(l.inSlot(x)))
	}
	return l.let(intType, "cap(%s)", x)
}

func (l *lowerer) appendBuiltin(e *ast.CallExpr) value {
	t := l.typeOf(e)
	var args []value
	switch {
	case !e.Ellipsis.IsValid():
		args = l.builtinArguments(e, t, t.Elem())
		// yaegi guesses whether to spread its second argument, and is right unless that is a list.
		// Only a slice of empty elements can grow long enough to overflow.
		if kind := t.Elem().Kind(); len(args) == 2 && kind != reflect.Slice && kind != reflect.Array && t.Elem().Size() > 0 {
			return l.let(t, "append(%s, %s)", args[0], l.inSlot(args[1]))
		}
		args = []value{args[0], l.pack(t, args[1:])}
	case l.info.Types[e.Args[1]].IsNil():
		args = l.builtinArguments(e, t)
	default:
		args = l.builtinArguments(e, t, nil)
	}
	return l.compute(t, func(args []reflect.Value) reflect.Value { return machine.AppendSlice(args[0], args[1]) }, args...)
}

func (l *lowerer) extreme(name string, args []value) value {
	sign, better := 1.0, ">"
	if name == "min" {
		sign, better = -1, "<"
	}
	if t := args[0].typ; isFloat(t) {
		return l.compute(t, func(args []reflect.Value) reflect.Value { return machine.Extreme(sign, args) }, args...)
	}
	best := l.copy(args[0])
	for _, arg := range args[1:] {
		l.emit("if %s %s %s { %[3]s = %[1]s }", l.inSlot(arg), better, best)
	}
	return best
}

// builtinCall prepares a call of a builtin that may stand as a statement.
func (l *lowerer) builtinCall(e *ast.CallExpr, deferred bool) call {
	switch name := builtinName(e); name {
	case "clear":
		return action(func(args []reflect.Value) { args[0].Clear() }, l.builtinArguments(e, nil)...)
	case "close":
		return action(func(args []reflect.Value) { args[0].Close() }, l.builtinArguments(e, nil)...)
	case "copy":
		return computation(intType, func(args []reflect.Value) reflect.Value {
			return reflect.ValueOf(reflect.Copy(args[0], args[1]))
		}, l.builtinArguments(e, nil)...)
	case "delete":
		key := l.typ(l.argumentTypes(e)[0]).Key()
		return action(func(args []reflect.Value) { args[0].SetMapIndex(args[1], reflect.Value{}) }, l.builtinArguments(e, nil, key)...)
	case "panic":
		return action(func(args []reflect.Value) { machine.Raise(args[0].Interface()) }, l.builtinArguments(e, anyType)...)
	case "recover":
		if deferred {
			l.refuse("defer recover() recovers nothing; write defer func() { recover() }()")
		}
		l.body.code.Recovers = true
		return computation(anyType, func(args []reflect.Value) reflect.Value {
			recovered := asFrame(args[0]).Recover()
			return reflect.ValueOf(&recovered).Elem()
		}, l.frame(l.body))
	case "print", "println":
		m, args := l.machine, l.builtinArguments(e, nil)
		for i, arg := range args {
			if !isBasic(arg.typ) {
				l.refuse("%s prints a %s as an address; use fmt.Println", name, arg.typ)
			}
			plain := types.Universe.Lookup(arg.typ.Kind().String()).Type() // it has no methods for fmt to call
			args[i] = l.convert(arg, l.typ(plain))
		}
		return action(func(args []reflect.Value) { printBuiltin(m.Stderr, args, name == "println") }, args...)
	}
	panic(refusal("complex numbers are not supported; use two float64s"))
}

func printBuiltin(w io.Writer, args []reflect.Value, line bool) {
	words := make([]string, len(args))
	for i, arg := range args {
		words[i] = fmt.Sprint(arg)
	}
	if line {
		fmt.Fprintln(w, strings.Join(words, " "))
	} else {
		fmt.Fprint(w, strings.Join(words, ""))
	}
}
