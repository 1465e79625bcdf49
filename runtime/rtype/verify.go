package rtype

import (
	"cmp"
	"fmt"
	"reflect"
	"runtime"
	"sync"
)

// inTableOrder is the order in which the linker sorts methods: exported ones first.
func inTableOrder(a, b Method) int {
	return cmp.Or(cmp.Compare(exportedFlag(b.Name), exportedFlag(a.Name)), cmp.Compare(a.Name, b.Name))
}

// Verify returns an error unless this package works with the Go version and
// the architecture that the program was built for.
func Verify() error {
	verified.Do(func() { verified.ok = firstStub() != nil && makesWorkingTypes() })
	if !verified.ok {
		return fmt.Errorf("this swarm was built with %s for %s, whose type layout it does not know, "+
			"so it cannot run plans; build swarm with Go 1.26 or 1.27 for amd64 or arm64", runtime.Version(), runtime.GOARCH)
	}
	return nil
}

var verified struct {
	sync.Once
	ok bool
}

// samples returns a value of a compiled named type for each kind of type. Numbers share one layout.
func samples() []reflect.Value {
	type (
		boolean  bool
		number   int
		text     string
		array    [2]string
		channel  chan string
		function func(int, string) string
		mapping  map[int]string
		pointer  *string
		slice    []string
		stringer interface{ String() string }
		record   struct {
			Text string
			reflect.Kind
		}
	)
	var values []reflect.Value
	for _, sample := range []any{
		boolean(true), number(7), text("a"), array{"a", "b"}, channel(nil), mapping(nil), pointer(new("a")), slice{"a"},
		function(func(n int, s string) string { return fmt.Sprint(n, s) }), record{"a", reflect.Map},
	} {
		values = append(values, reflect.ValueOf(sample))
	}
	return append(values, reflect.ValueOf(new(stringer(reflect.Map))).Elem())
}

// makesWorkingTypes makes a twin of each sample's type, with a String method
// that uses its receiver, and has fmt call that. The twin must act as the sample does.
func makesWorkingTypes() (ok bool) {
	defer func() { ok = recover() == nil && ok }()
	for _, sample := range samples() {
		// Read before writing: the Go runtime dies, past recovery, when it follows a wrong offset.
		if !mirrors(sample.Type(), fixedSize(sample.Kind())) {
			return false
		}
		t := New(Spec{String: "main.probe", PkgPath: "main", Named: true, Layout: sample.Type(), Methods: 1})
		method := Method{Name: "String", Type: reflect.TypeFor[func() string]()}
		if t.Kind() != reflect.Interface {
			signature := reflect.FuncOf([]reflect.Type{Receiver(t)}, []reflect.Type{method.Type.Out(0)}, false)
			method.Func = reflect.MakeFunc(signature, func(args []reflect.Value) []reflect.Value {
				receiver := args[0]
				if receiver.Type() != t {
					receiver = receiver.Elem()
				}
				return []reflect.Value{reflect.ValueOf("twin " + use(receiver))}
			})
		}
		if SetMethods(t, []Method{method}) != nil || t.NumMethod() != 1 || t.PkgPath() != "main" || t.String() != "main.probe" {
			return false
		}
		twin := sample.Convert(t)
		if use(twin) != use(sample) || t.Kind() != reflect.Interface && fmt.Sprint(twin) != "twin "+use(sample) {
			return false
		}
	}
	return Receiver(reflect.TypeFor[map[int]int]()).Kind() == reflect.Map && Receiver(reflect.TypeFor[[]int]()).Kind() == reflect.Pointer
}

// use does with v what a program does with a value of its kind, and describes the outcome.
func use(v reflect.Value) string {
	switch t := v.Type(); t.Kind() {
	case reflect.Map:
		m := reflect.MakeMap(t)
		for key := range 9 { // one more than a group holds, so that the map grows
			m.SetMapIndex(reflect.ValueOf(key), reflect.ValueOf(fmt.Sprint(key)))
		}
		return fmt.Sprint(m.Len(), m.MapIndex(reflect.ValueOf(5)))
	case reflect.Chan:
		c := reflect.MakeChan(t, 1)
		c.Send(reflect.ValueOf("a"))
		return fmt.Sprint(c.Recv())
	case reflect.Func:
		return v.Call([]reflect.Value{reflect.ValueOf(1), reflect.ValueOf("a")})[0].String()
	case reflect.Interface:
		return v.Method(0).Call(nil)[0].String()
	case reflect.Pointer:
		return v.Elem().String()
	case reflect.Slice:
		return reflect.AppendSlice(v, v).Index(1).String()
	case reflect.Array:
		return fmt.Sprint(v.Len(), v.Index(1), v.Interface() == v.Interface())
	case reflect.Struct:
		return fmt.Sprint(v.Field(0), v.Field(1), t.Field(1).Anonymous, v.Interface() == v.Interface())
	}
	return fmt.Sprintf("%#v", v)
}
