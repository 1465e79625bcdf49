package rtype

import (
	"fmt"
	"os/exec"
	"reflect"
	"runtime"
	"strings"
	"testing"
	"time"
)

func TestVerify(t *testing.T) {
	if err := Verify(); err != nil {
		t.Fatal(err)
	}
}

func TestADifferentLayoutIsNoticed(t *testing.T) {
	// An unnamed type has no uncommon where a named one does, as if a Go version had moved it.
	if mirrors(reflect.TypeFor[[]time.Duration](), fixedSize(reflect.Slice)) {
		t.Error("an unnamed type passed for a named one")
	}
}

// Go 1.27 added three words to a map's descriptor, and those read like an uncommon.
func TestEveryWrongSizeOfADescriptorIsNoticed(t *testing.T) {
	for _, sample := range samples() {
		// Beyond a header's length lies the next descriptor's uncommon, which may be just like this one's.
		for size := fixedSize(reflect.Int); size < fixedSize(sample.Kind())+fixedSize(reflect.Int); size += 8 {
			if got, want := mirrors(sample.Type(), size), size == fixedSize(sample.Kind()); got != want {
				t.Errorf("%v with %d bytes before its uncommon: %v, want %v", sample.Type(), size, got, want)
			}
		}
	}
}

func TestAnUnknownGoReleaseDoesNotCompile(t *testing.T) {
	out, err := exec.CommandContext(t.Context(), "go", "build", "-tags=go1.27,go1.28", ".").CombinedOutput()
	_, complaints, _ := strings.Cut(strings.TrimSpace(string(out)), "\n") // after the package's name
	if err == nil || !strings.Contains(complaints, "swarm needs Go 1.26 or 1.27") || strings.Contains(complaints, "\n") {
		t.Errorf("want one error, which names the releases; got %v:\n%s", err, out)
	}
}

// wide has arguments and results in integer registers, in float registers and on the stack.
type wide interface {
	Mix(a, b, c, d, e, f, g, h, i int, x float64, s string, array [3]int) (string, float64)
}

func TestEveryStubCallsItsOwnMethod(t *testing.T) {
	if err := Verify(); err != nil { // it takes a stub, once
		t.Fatal(err)
	}
	free := stubsUsed
	defer func() { stubsUsed = free }()

	signature := reflect.TypeFor[wide]().Method(0).Type
	var values []wide
	for n := 0; ; n++ {
		typ := New(Spec{String: fmt.Sprint("main.T", n), PkgPath: "main", Named: true, Layout: reflect.TypeFor[int](), Methods: 1})
		mix := func(receiver *int, a, b, c, d, e, f, g, h, i int, x float64, s string, array [3]int) (string, float64) {
			return fmt.Sprint(n, *receiver, a+b+c+d+e+f+g+h+i, array) + s, 2 * x
		}
		if SetMethods(typ, []Method{{Name: "Mix", Type: signature, Func: reflect.ValueOf(mix)}}) != nil {
			break
		}
		values = append(values, reflect.ValueOf(-n).Convert(typ).Interface().(wide))
	}
	if len(values) != len(stubTable)-free {
		t.Errorf("%d methods fitted in %d stubs", len(values), len(stubTable)-free)
	}

	runtime.GC()
	for n, v := range values {
		text, number := v.Mix(1, 2, 3, 4, 5, 6, 7, 8, 9, 0.25, "!", [3]int{2: 1})
		if text != fmt.Sprint(n, -n, 45, " [0 0 1]!") || number != 0.5 {
			t.Fatalf("method %d returned %q, %v", n, text, number)
		}
	}
}

func TestRecursiveTypeSurvivesCollection(t *testing.T) {
	fields := func(next reflect.Type) reflect.Type {
		return reflect.StructOf([]reflect.StructField{{Name: "Text", Type: reflect.TypeFor[string]()}, {Name: "Next", Type: next}})
	}
	node := New(Spec{String: "main.node", PkgPath: "main", Named: true, Layout: fields(reflect.TypeFor[*int]())})
	SetUnderlying(node, fields(reflect.PointerTo(node)))

	list := reflect.Zero(reflect.PointerTo(node))
	for i := range 1000 {
		head := reflect.New(node)
		head.Elem().Field(0).SetString(fmt.Sprint("text ", i))
		head.Elem().Field(1).Set(list)
		if list = head; i%100 == 0 {
			runtime.GC()
		}
	}
	for i := 999; i >= 0; i-- {
		if got := list.Elem().Field(0).String(); got != fmt.Sprint("text ", i) {
			t.Fatalf("node %d holds %q", i, got)
		}
		list = list.Elem().Field(1)
	}
}
