package rtype

import (
	"cmp"
	"fmt"
	"go/token"
	"reflect"
	"runtime"
	"sync"
)

// inTableOrder is the order in which the linker sorts methods: exported ones first.
func inTableOrder(a, b Method) int {
	if exported := token.IsExported(a.Name); exported != token.IsExported(b.Name) {
		if exported {
			return -1
		}
		return 1
	}
	return cmp.Compare(a.Name, b.Name)
}

// Verify returns an error unless this package works with the Go version and
// the architecture that the program was built for.
func Verify() error {
	verified.Do(func() { verified.ok = firstStub() != nil && readsCompiledTypes() && makesWorkingType() })
	if !verified.ok {
		return fmt.Errorf("this swarm was built with %s for %s, whose type layout it does not know, "+
			"so it cannot run plans; build swarm with Go 1.26 for amd64 or arm64", runtime.Version(), runtime.GOARCH)
	}
	return nil
}

var verified struct {
	sync.Once
	ok bool
}

// readsCompiledTypes checks one type of each descriptor layout.
func readsCompiledTypes() bool {
	type (
		array    [3]int
		channel  chan int
		function func(int) string
		mapping  map[string]int
		pointer  *int
		slice    []int
		record   struct {
			_ int
			error
		}
	)
	for _, t := range []reflect.Type{
		reflect.TypeFor[array](), reflect.TypeFor[channel](), reflect.TypeFor[function](),
		reflect.TypeFor[mapping](), reflect.TypeFor[pointer](), reflect.TypeFor[slice](),
		reflect.TypeFor[record](), reflect.TypeFor[fmt.Stringer](), reflect.TypeFor[reflect.Kind](),
	} {
		if !mirrors(t) {
			return false
		}
	}
	return Receiver(reflect.TypeFor[mapping]()) == reflect.TypeFor[mapping]() &&
		Receiver(reflect.TypeFor[slice]()) == reflect.TypeFor[*slice]()
}

// makesWorkingType declares a type with a String method, and has fmt call it.
func makesWorkingType() bool {
	t := New(Spec{String: "main.probe", PkgPath: "main", Named: true, Layout: reflect.TypeFor[int](), Methods: 1})
	method := Method{
		Name: "String",
		Type: reflect.TypeFor[func() string](),
		Func: reflect.ValueOf(func(n *int) string { return fmt.Sprint("probe ", *n) }),
	}
	if SetMethods(t, []Method{method}) != nil {
		return false
	}
	v := reflect.ValueOf(7).Convert(t).Interface()
	return fmt.Sprintf("%T %v", v, v) == "main.probe probe 7"
}
