package machine

import (
	"fmt"
	"go/token"
	"reflect"
	"slices"
	"strings"
)

// Panic is a panic on its way up a plan's stack. It is never changed in place:
// sync.OnceFunc raises one panic in many goroutines.
type Panic struct {
	Value any
	// Trace holds the plan's positions that the panic has passed, innermost first.
	Trace []token.Pos
	// Internal marks a fault of the runtime itself. A plan cannot recover it.
	Internal bool

	counted bool // in Machine.unwinding
}

// stopped is the Value of the panic that ends a goroutine whose run is over.
type stopped struct{}

// maxTrace bounds the trace of a panic in deep recursion.
const maxTrace = 20

// Error describes the panic's value. It may run the plan's own Error or String method.
func (p *Panic) Error() string {
	if p.Internal {
		return fmt.Sprint("internal error in swarm's runtime, not in the plan: ", p.Value)
	}
	return fmt.Sprint("panic: ", p.Value)
}

// Format prints the plan's own value, for fmt, which reports a panic in a String method.
func (p *Panic) Format(f fmt.State, verb rune) {
	fmt.Fprintf(f, fmt.FormatString(f, verb), p.Value)
}

func (p *Panic) recoverable() bool {
	_, isStop := p.Value.(stopped)
	return !p.Internal && !isStop
}

func (p *Panic) through(pos token.Pos) *Panic {
	if !pos.IsValid() || len(p.Trace) == maxTrace {
		return p
	}
	longer := *p
	longer.Trace = append(slices.Clip(p.Trace), pos)
	return &longer
}

// asPanic wraps what Go's recover returned. A complaint from reflect means that
// lowering let something through that it should have guarded.
func asPanic(recovered any) *Panic {
	switch v := recovered.(type) {
	case *Panic:
		return v
	case *reflect.ValueError:
		return &Panic{Value: v, Internal: true}
	case string:
		return &Panic{Value: v, Internal: strings.HasPrefix(v, "reflect")}
	}
	return &Panic{Value: recovered}
}

// Raise is the builtin panic.
func Raise(value any) {
	if value == nil {
		panic(value) // Go supplies the error for this
	}
	panic(&Panic{Value: value})
}

// At calls f, and adds pos to the trace if it panics.
func At(pos token.Pos, f func()) {
	if p := catch(f); p != nil {
		panic(p.through(pos))
	}
}

// catch calls f and returns its panic, if any. The stack is unwound by the time
// it returns, so raising the panic again costs the same at any depth.
func catch(f func()) (p *Panic) {
	defer func() {
		if recovered := recover(); recovered != nil {
			p = asPanic(recovered)
		}
	}()
	f()
	return nil
}

// runtimeError is a runtime.Error that Go's run time cannot be made to raise for us.
type runtimeError string

func (e runtimeError) Error() string { return string(e) }
func (runtimeError) RuntimeError()   {}
