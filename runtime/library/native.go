package library

import (
	"go/types"
	"iter"
	"reflect"
	"slices"

	"swarm/runtime/machine"
)

// Native returns the instance of type t of a generic function whose source says
// only panic("native"), or else the invalid Value. These need a coroutine, or
// would be slow to interpret.
func Native(fn *types.Func, t reflect.Type) reflect.Value {
	switch fn.FullName() {
	case "slices.Sort":
		return reflect.MakeFunc(t, sortOrdered)
	case "slices.SortFunc":
		return reflect.MakeFunc(t, sortWith(slices.SortFunc))
	case "slices.SortStableFunc":
		return reflect.MakeFunc(t, sortWith(slices.SortStableFunc))
	case "iter.Pull", "iter.Pull2":
		return reflect.MakeFunc(t, func(args []reflect.Value) []reflect.Value { return pull(args[0], t.Out(0)) })
	}
	return reflect.Value{}
}

func sortOrdered(args []reflect.Value) []reflect.Value {
	switch s := args[0].Interface().(type) {
	case []string:
		slices.Sort(s)
	case []int:
		slices.Sort(s)
	default:
		rearrange(args[0], func(elements []reflect.Value) { slices.SortFunc(elements, machine.Compare) })
	}
	return nil
}

// sortWith runs Go's own algorithm, so ties end up exactly where Go leaves them.
func sortWith(sort func([]reflect.Value, func(a, b reflect.Value) int)) func([]reflect.Value) []reflect.Value {
	return func(args []reflect.Value) []reflect.Value {
		compare := func(a, b reflect.Value) int { return int(machine.Call(args[1], a, b)[0].Int()) }
		rearrange(args[0], func(elements []reflect.Value) { sort(elements, compare) })
		return nil
	}
}

func rearrange(s reflect.Value, permute func(elements []reflect.Value)) {
	before := reflect.AppendSlice(reflect.Zero(s.Type()), s)
	elements := make([]reflect.Value, s.Len())
	for i := range elements {
		elements[i] = before.Index(i)
	}
	permute(elements)
	for i, element := range elements {
		s.Index(i).Set(element)
	}
}

// pull is iter.Pull or iter.Pull2, whose first result has the type nextType.
func pull(seq reflect.Value, nextType reflect.Type) []reflect.Value {
	next, stop := iter.Pull(func(yield func([]reflect.Value) bool) {
		machine.Call(seq, reflect.MakeFunc(seq.Type().In(0), func(values []reflect.Value) []reflect.Value {
			return []reflect.Value{reflect.ValueOf(yield(values))}
		}))
	})
	typedNext := reflect.MakeFunc(nextType, func([]reflect.Value) []reflect.Value {
		values, ok := next()
		for len(values) < nextType.NumOut()-1 {
			values = append(values, reflect.Zero(nextType.Out(len(values))))
		}
		return append(values, reflect.ValueOf(ok))
	})
	return []reflect.Value{typedNext, reflect.ValueOf(stop)}
}
