package machine

import (
	"fmt"
	"math"
	"reflect"
)

// The panics of operations that lowering guards.
const (
	ErrNilDereference = runtimeError("runtime error: invalid memory address or nil pointer dereference")
	ErrNilMap         = runtimeError("assignment to entry in nil map")
	ErrDivideByZero   = runtimeError("runtime error: integer divide by zero")
	ErrNegativeShift  = runtimeError("runtime error: negative shift amount")
)

// Copy returns a new variable that holds v.
func Copy(v reflect.Value) reflect.Value {
	variable := reflect.New(v.Type()).Elem()
	variable.Set(v)
	return variable
}

// nonNil returns v, or raises Go's nil dereference.
func nonNil(v reflect.Value) reflect.Value {
	if v.IsNil() {
		panic(ErrNilDereference)
	}
	return v
}

// deref returns what a pointer or an interface holds.
func deref(v reflect.Value) reflect.Value { return nonNil(v).Elem() }

// asInt returns an integer of any type as an int; one that does not fit, as the largest.
func asInt(v reflect.Value) int {
	if v.CanInt() {
		return int(v.Int())
	}
	return int(min(v.Uint(), math.MaxInt))
}

// ghost returns a slice with no memory behind it. Misusing it raises Go's own panics.
func ghost(length, capacity int) []struct{} { return make([]struct{}, length, capacity) }

// CheckIndex panics unless index is within length.
func CheckIndex(index reflect.Value, length int) {
	if index.CanInt() {
		_ = ghost(length, length)[index.Int()]
	} else {
		_ = ghost(length, length)[index.Uint()]
	}
}

// Slice is x[low:high], or x[low:high:max], for a string, a slice or a pointer to an array.
func Slice(x reflect.Value, bounds []reflect.Value) reflect.Value {
	low, high := asInt(bounds[0]), asInt(bounds[1])
	if x.Kind() == reflect.String {
		_ = x.String()[low:high]
		return x.Slice(low, high)
	}
	if x.Kind() == reflect.Pointer {
		x = deref(x)
		if last := asInt(bounds[len(bounds)-1]); last > x.Len() {
			colons := "::"[:len(bounds)-1]
			panic(runtimeError(fmt.Sprintf("runtime error: slice bounds out of range [%s%d] with length %d", colons, last, x.Len())))
		}
	}
	if len(bounds) == 2 {
		_ = ghost(x.Len(), x.Cap())[low:high]
		return x.Slice(low, high)
	}
	_ = ghost(x.Len(), x.Cap())[low:high:asInt(bounds[2])]
	return x.Slice3(low, high, asInt(bounds[2]))
}

// Make is the builtin make.
func Make(t reflect.Type, sizes []reflect.Value) reflect.Value {
	var length, capacity int
	if len(sizes) > 0 {
		length, capacity = asInt(sizes[0]), asInt(sizes[len(sizes)-1])
	}
	switch t.Kind() {
	case reflect.Map:
		return reflect.MakeMapWithSize(t, max(length, 0))
	case reflect.Chan:
		if length < 0 {
			panic(runtimeError("makechan: size out of range"))
		}
		return reflect.MakeChan(reflect.ChanOf(reflect.BothDir, t.Elem()), length).Convert(t)
	}
	const addressSpace = 1 << 48
	switch most := addressSpace / max(int(t.Elem().Size()), 1); {
	case length < 0 || length > most && t.Elem().Size() > 0:
		panic(runtimeError("runtime error: makeslice: len out of range"))
	case capacity < length || capacity > most && t.Elem().Size() > 0:
		panic(runtimeError("runtime error: makeslice: cap out of range"))
	}
	return reflect.MakeSlice(t, length, capacity)
}

// AppendSlice is append(s, more...), where more may be a string.
func AppendSlice(s, more reflect.Value) reflect.Value {
	if more.Kind() == reflect.String {
		more = reflect.ValueOf([]byte(more.String()))
	}
	if s.Len() > math.MaxInt-more.Len() {
		panic(runtimeError("runtime error: growslice: len out of range"))
	}
	return reflect.AppendSlice(s, more)
}

// Holds reports whether the interface x holds a t.
func Holds(x reflect.Value, t reflect.Type) bool {
	if x.IsNil() {
		return false
	}
	dynamic := x.Elem().Type()
	return dynamic == t || t.Kind() == reflect.Interface && dynamic.Implements(t)
}

// AssertionError is the panic of x.(t) when x holds no t.
func (m *Machine) AssertionError(x reflect.Value, t reflect.Type) error {
	const prefix = "interface conversion: "
	switch {
	case x.IsNil() && t.Kind() == reflect.Interface:
		return runtimeError(fmt.Sprintf(prefix+"interface is nil, not %s", t))
	case x.IsNil():
		return runtimeError(fmt.Sprintf(prefix+"%s is nil, not %s", x.Type(), t))
	case t.Kind() == reflect.Interface:
		return runtimeError(fmt.Sprintf(prefix+"%s is not %s: missing method %s", x.Elem().Type(), t, m.missingMethod(x.Elem().Type(), t)))
	}
	message := fmt.Sprintf(prefix+"%s is %s, not %s", x.Type(), x.Elem().Type(), t)
	if x.Elem().Type().String() == t.String() {
		message += " (types from different scopes)"
	}
	return runtimeError(message)
}

// SliceToArray converts the slice s to t, an array or a pointer to one.
func SliceToArray(s reflect.Value, t reflect.Type) reflect.Value {
	array := t
	if t.Kind() == reflect.Pointer {
		array = t.Elem()
	}
	if s.Len() < array.Len() {
		panic(runtimeError(fmt.Sprintf("runtime error: cannot convert slice with length %d to array or pointer to array with length %d", s.Len(), array.Len())))
	}
	return s.Convert(t)
}

// NumberConverter returns a function that stores one type of number in a variable of another.
func NumberConverter(from, to reflect.Type) func(src, dst reflect.Value) {
	switch source := reflect.Zero(from); {
	case source.CanInt():
		return numberConverter(reflect.Value.Int, to)
	case source.CanUint():
		return numberConverter(reflect.Value.Uint, to)
	}
	return numberConverter(reflect.Value.Float, to)
}

func numberConverter[N int64 | uint64 | float64](read func(reflect.Value) N, to reflect.Type) func(src, dst reflect.Value) {
	switch target := reflect.Zero(to); {
	case target.CanInt():
		return func(src, dst reflect.Value) { dst.SetInt(int64(read(src))) }
	case target.CanUint():
		return func(src, dst reflect.Value) { dst.SetUint(uint64(read(src))) }
	case to.Kind() == reflect.Float32: // by way of float64, a large integer would be rounded twice
		return func(src, dst reflect.Value) { dst.SetFloat(float64(float32(read(src)))) }
	}
	return func(src, dst reflect.Value) { dst.SetFloat(float64(read(src))) }
}
