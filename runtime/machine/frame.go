package machine

import (
	"go/token"
	"reflect"
	"slices"

	"swarm/runtime/rtype"
)

// Code is one lowered function body.
type Code struct {
	// Compiled is yaegi's function. It takes a *Frame if Framed, then pointers
	// to the variables that it captures, then the plan's parameters.
	Compiled reflect.Value
	// Framed is set if the body calls anything, and so may need to report a
	// position, defer a call or recover.
	Framed bool
	// Recovers is set if the body calls recover.
	Recovers bool
}

// Frame is one call of a plan's function.
type Frame struct {
	// At points to the variable in which the body notes the position of each
	// call before making it.
	At *token.Pos

	machine  *Machine
	deferrer *Frame // the frame that is running this call as a deferred one
	deferred []deferredCall
	results  []reflect.Value // pointers to the result variables, if the body defers
	panic    *Panic
}

type deferredCall struct {
	pos  token.Pos
	fn   reflect.Value
	args []reflect.Value
}

// A deferrable is a function that is told which frame, if any, deferred the call.
type deferrable func(deferrer *Frame, args []reflect.Value) []reflect.Value

// Func returns a func value of type t that runs code on the captured variables.
func (m *Machine) Func(t reflect.Type, code *Code, captured []reflect.Value) reflect.Value {
	if !code.Framed && code.Compiled.Type() == t {
		return code.Compiled
	}
	return m.makeFunc(t, code.Recovers, func(deferrer *Frame, args []reflect.Value) []reflect.Value {
		return m.run(code, deferrer, captured, args)
	})
}

// DeferredFunc is Func for the literal in "defer func() {...}()", which only
// deferrer can ever call.
func (m *Machine) DeferredFunc(t reflect.Type, code *Code, captured []reflect.Value, deferrer *Frame) reflect.Value {
	return reflect.MakeFunc(t, func(args []reflect.Value) []reflect.Value {
		return m.run(code, deferrer, captured, args)
	})
}

// makeFunc makes a func value. One that may recover is remembered, so that a
// frame that defers it can say who is calling.
func (m *Machine) makeFunc(t reflect.Type, mayRecover bool, body deferrable) reflect.Value {
	f := reflect.MakeFunc(t, func(args []reflect.Value) []reflect.Value { return body(nil, args) })
	if mayRecover {
		m.recoverers.Store(rtype.FuncID(f), body)
	}
	return f
}

// callFor calls f on behalf of deferrer, which may be nil.
func (m *Machine) callFor(deferrer *Frame, f reflect.Value, args []reflect.Value) []reflect.Value {
	if deferrer != nil && deferrer.panic != nil {
		if body, ok := m.recoverers.Load(rtype.FuncID(f)); ok {
			return body.(deferrable)(deferrer, args)
		}
	}
	return Call(f, args...)
}

// Call calls f. Variadic arguments come as one slice.
func Call(f reflect.Value, args ...reflect.Value) []reflect.Value {
	if nonNil(f).Type().IsVariadic() {
		return f.CallSlice(args)
	}
	return f.Call(args)
}

func (m *Machine) run(code *Code, deferrer *Frame, captured, args []reflect.Value) []reflect.Value {
	var room [8]reflect.Value
	if !code.Framed {
		return code.Compiled.Call(append(append(room[:0], captured...), args...))
	}
	f := &Frame{machine: m, deferrer: deferrer}
	in := append(append(append(room[:0], reflect.ValueOf(f)), captured...), args...)
	var results []reflect.Value
	if p := catch(func() { results = code.Compiled.Call(in) }); p != nil {
		f.panic = p.through(*f.At)
	}
	if f.deferred != nil {
		results = f.runDeferred()
	}
	if f.panic != nil {
		panic(f.panic)
	}
	return results
}

// runDeferred runs the deferred calls, and returns the results as they left them.
func (f *Frame) runDeferred() []reflect.Value {
	for _, d := range slices.Backward(f.deferred) {
		if f.panic != nil && !f.panic.counted {
			counted := *f.panic
			counted.counted = true
			f.panic = &counted
			f.machine.unwinding.Add(1)
		}
		if p := catch(func() { f.machine.callFor(f, d.fn, d.args) }); p != nil {
			if f.panic == nil || f.panic.recoverable() {
				p, f.panic = f.panic, p.through(d.pos)
			}
			f.machine.settle(p) // the one of the two that goes no further
		}
	}
	results := make([]reflect.Value, len(f.results))
	for i, pointer := range f.results {
		results[i] = pointer.Elem()
	}
	return results
}

// settle notes that p, which may be nil, has stopped unwinding.
func (m *Machine) settle(p *Panic) {
	if p != nil && p.counted {
		m.unwinding.Add(-1)
	}
}

// SetResults tells a frame that defers where its result variables are.
func (f *Frame) SetResults(pointers []reflect.Value) { f.results = pointers }

// Defer is the defer statement at pos.
func (f *Frame) Defer(pos token.Pos, fn reflect.Value, args []reflect.Value) {
	f.deferred = append(f.deferred, deferredCall{pos, fn, args})
}

// Recover is the builtin recover, called by the function that f runs.
func (f *Frame) Recover() any {
	if f.deferrer == nil || f.deferrer.panic == nil || !f.deferrer.panic.recoverable() {
		return nil
	}
	p := f.deferrer.panic
	f.deferrer.panic = nil
	f.machine.settle(p)
	return p.Value
}

// RangeFunc runs a loop over the iterator seq. The loop's body returns 0 to go
// on, or else a number that says where it jumped to, which RangeFunc returns.
func (m *Machine) RangeFunc(seq reflect.Value, body *Code, captured []reflect.Value) int {
	const misuse = "runtime error: range function "
	var exit int
	var inBody, finished bool
	yield := reflect.MakeFunc(seq.Type().In(0), func(args []reflect.Value) []reflect.Value {
		switch {
		case finished:
			panic(runtimeError(misuse + "continued iteration after whole loop exit"))
		case inBody:
			panic(runtimeError(misuse + "continued iteration after loop body panic"))
		case exit != 0:
			inBody = true
			panic(runtimeError(misuse + "continued iteration after function for loop body returned false"))
		}
		inBody = true
		exit = int(m.run(body, nil, captured, args)[0].Int())
		inBody = false
		return []reflect.Value{reflect.ValueOf(exit == 0)}
	})
	Call(seq, yield)
	if inBody {
		panic(runtimeError(misuse + "recovered a loop body panic and did not resume panicking"))
	}
	finished = true
	return exit
}
