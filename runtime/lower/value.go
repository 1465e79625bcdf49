package lower

import (
	"go/constant"
	"reflect"
	"strings"
)

// A value is an operand: a variable of the emitted function, or a symbol.
type value struct {
	name string
	typ  reflect.Type
	// fixed is valid for a symbol, which yaegi takes for a constant.
	fixed reflect.Value
}

func (v value) String() string { return v.name }

func list(values []value) string {
	names := make([]string, len(values))
	for i, v := range values {
		names[i] = v.name
	}
	return strings.Join(names, ", ")
}

func isSigned(t reflect.Type) bool    { return reflect.Int <= t.Kind() && t.Kind() <= reflect.Int64 }
func isInteger(t reflect.Type) bool   { return reflect.Int <= t.Kind() && t.Kind() <= reflect.Uintptr }
func isFloat(t reflect.Type) bool     { return t.Kind() == reflect.Float32 || t.Kind() == reflect.Float64 }
func isNumber(t reflect.Type) bool    { return isInteger(t) || isFloat(t) }
func isBasic(t reflect.Type) bool     { return t.Kind() <= reflect.Float64 || t.Kind() == reflect.String }
func isNegative(v reflect.Value) bool { return v.CanInt() && v.Int() < 0 }

// mayBeNegative reports whether the integer v needs a check for that.
func mayBeNegative(v value) bool {
	return isSigned(v.typ) && (!v.fixed.IsValid() || isNegative(v.fixed))
}

// symbol hands v to yaegi under a new name.
func (l *lowerer) symbol(prefix string, v reflect.Value) value {
	name := l.newName(prefix)
	l.program.Symbols[name] = v
	return value{name, v.Type(), v}
}

// typeName hands t to yaegi, which takes a nil pointer for a type.
func (l *lowerer) typeName(t reflect.Type) string {
	if l.typeNames[t] == "" {
		l.typeNames[t] = l.symbol("T", reflect.Zero(reflect.PointerTo(t))).name
	}
	return l.typeNames[t]
}

// constantOf returns a number, a string or a bool as a value.
func (l *lowerer) constantOf(c any) value {
	v, ok := l.constants[c]
	if !ok {
		v = l.symbol("K", reflect.ValueOf(c))
		l.constants[c] = v
	}
	return v
}

// number returns n as a value of a numeric type. A negative n wraps around if t is unsigned.
func (l *lowerer) number(n int, t reflect.Type) value {
	return l.constantOf(reflect.ValueOf(n).Convert(t).Interface())
}

// constant returns a constant of the plan as a value of type t.
func (l *lowerer) constant(c constant.Value, t reflect.Type) value {
	v := reflect.New(t).Elem()
	switch {
	case t.Kind() == reflect.Bool:
		v.SetBool(constant.BoolVal(c))
	case t.Kind() == reflect.String:
		v.SetString(constant.StringVal(c))
	case v.CanInt():
		n, _ := constant.Int64Val(constant.ToInt(c))
		v.SetInt(n)
	case v.CanUint():
		n, _ := constant.Uint64Val(constant.ToInt(c))
		v.SetUint(n)
	case t.Kind() == reflect.Float32:
		f, _ := constant.Float32Val(constant.ToFloat(c))
		v.SetFloat(float64(f) + 0) // a constant is never minus zero
	default:
		f, _ := constant.Float64Val(constant.ToFloat(c))
		v.SetFloat(f + 0)
	}
	return l.constantOf(v.Interface())
}

// zero returns the zero value of t.
func (l *lowerer) zero(t reflect.Type) value {
	if isBasic(t) {
		return l.constantOf(reflect.Zero(t).Interface())
	}
	if _, ok := l.body.zeros[t]; !ok {
		l.body.zeros[t] = l.slot("zero", t) // never assigned to
	}
	return l.body.zeros[t]
}

// copy returns v in a temporary, where later assignments cannot change it.
func (l *lowerer) copy(v value) value { return l.let(v.typ, "%s", v) }

// stable returns v in a form that later assignments cannot change.
func (l *lowerer) stable(v value) value {
	if v.fixed.IsValid() {
		return v
	}
	return l.copy(v)
}

// inSlot returns v in a variable, out of reach of yaegi's constant folding.
func (l *lowerer) inSlot(v value) value {
	if v.fixed.IsValid() {
		return l.copy(v)
	}
	return v
}

// A helperFunc is the body of a helper.
type helperFunc = func(args []reflect.Value) []reflect.Value

// makeHelper returns f as a func that takes exactly these arguments.
func makeHelper(results []reflect.Type, args []value, f helperFunc) reflect.Value {
	if len(args)+len(results) > maxOperands {
		panic(refusal("this statement has too many operands; split it"))
	}
	params := make([]reflect.Type, len(args))
	for i, arg := range args {
		params[i] = arg.typ
	}
	return reflect.MakeFunc(reflect.FuncOf(params, results, false), f)
}

// helper emits a call of f.
func (l *lowerer) helper(results []reflect.Type, f helperFunc, args ...value) []value {
	return l.call(call{static: makeHelper(results, args, f), args: args})
}

// compute emits a call of f, which returns a t.
func (l *lowerer) compute(t reflect.Type, f func(args []reflect.Value) reflect.Value, args ...value) value {
	return l.call(computation(t, f, args...))[0]
}

// perform emits a call of f, which returns nothing.
func (l *lowerer) perform(f func(args []reflect.Value), args ...value) {
	l.call(action(f, args...))
}

func computation(t reflect.Type, f func(args []reflect.Value) reflect.Value, args ...value) call {
	helper := func(args []reflect.Value) []reflect.Value { return []reflect.Value{f(args)} }
	return call{static: makeHelper([]reflect.Type{t}, args, helper), args: args}
}

func action(f func(args []reflect.Value), args ...value) call {
	helper := func(args []reflect.Value) []reflect.Value { f(args); return nil }
	return call{static: makeHelper(nil, args, helper), args: args}
}
