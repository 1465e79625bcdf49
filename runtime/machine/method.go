package machine

import (
	"fmt"
	"reflect"
	"slices"

	"swarm/runtime/rtype"
)

type methodKey struct {
	receiver reflect.Type
	name     string
}

// SetMethod makes f, which takes the receiver first, the method of that type
// and name. It may replace a library's method. f may be a variable that is set later.
func (m *Machine) SetMethod(name string, f reflect.Value) {
	m.methods.Store(methodKey{f.Type().In(0), name}, f)
}

// Method returns a method of t as a func that takes the receiver first. For an
// interface, that func calls the method of the dynamic type.
func (m *Machine) Method(t reflect.Type, name string) reflect.Value {
	if f, ok := m.methods.Load(methodKey{t, name}); ok {
		return f.(reflect.Value)
	}
	method, ok := t.MethodByName(name)
	if !ok {
		panic("reflect: " + t.String() + " has no method " + name)
	}
	f := method.Func
	if t.Kind() == reflect.Interface {
		f = m.Forward(t, name, method.Type, deref)
	}
	m.SetMethod(name, f)
	return f
}

// Forward returns a func that takes a receiver and then the parameters of
// signature, and calls the named method of target(receiver).
func (m *Machine) Forward(receiver reflect.Type, name string, signature reflect.Type, target func(reflect.Value) reflect.Value) reflect.Value {
	t := reflect.FuncOf(slices.AppendSeq([]reflect.Type{receiver}, signature.Ins()), slices.Collect(signature.Outs()), signature.IsVariadic())
	return m.makeFunc(t, true, func(deferrer *Frame, args []reflect.Value) []reflect.Value {
		args[0] = target(args[0])
		return m.callFor(deferrer, m.Method(args[0].Type(), name), args)
	})
}

// Pointee returns the target, for Forward, of a value's method that is called on a pointer.
func Pointee(name string) func(reflect.Value) reflect.Value {
	return func(pointer reflect.Value) reflect.Value {
		if t := pointer.Type().Elem(); pointer.IsNil() {
			panic(runtimeError(fmt.Sprintf("value method %s.%s called using nil *%s pointer", t, name, t.Name())))
		}
		return pointer.Elem()
	}
}

// Embedded returns the target, for Forward, of a method that is promoted from a field.
func Embedded(field int) func(reflect.Value) reflect.Value {
	return func(outer reflect.Value) reflect.Value {
		if outer.Kind() != reflect.Pointer {
			return rtype.Field(Copy(outer), field)
		}
		inner := rtype.Field(deref(outer), field)
		if inner.Kind() == reflect.Pointer || inner.Kind() == reflect.Interface {
			return inner
		}
		return inner.Addr()
	}
}

// MethodValue returns a func of type t that calls method on receiver.
func (m *Machine) MethodValue(t reflect.Type, method, receiver reflect.Value) reflect.Value {
	_, mayRecover := m.recoverers.Load(rtype.FuncID(method))
	return m.makeFunc(t, mayRecover, func(deferrer *Frame, args []reflect.Value) []reflect.Value {
		return m.callFor(deferrer, method, append([]reflect.Value{receiver}, args...))
	})
}

// missingMethod names the first method of iface that t lacks.
func (m *Machine) missingMethod(t, iface reflect.Type) string {
	for want := range iface.Methods() {
		var have reflect.Type
		if f, ok := m.methods.Load(methodKey{t, want.Name}); ok {
			have = f.(reflect.Value).Type()
		} else if method, ok := t.MethodByName(want.Name); ok {
			have = method.Type
		}
		if have == nil || withoutReceiver(have) != want.Type {
			return want.Name
		}
	}
	return ""
}

// withoutReceiver returns the func type t less its first parameter.
func withoutReceiver(t reflect.Type) reflect.Type {
	return reflect.FuncOf(slices.Collect(t.Ins())[1:], slices.Collect(t.Outs()), t.IsVariadic())
}
