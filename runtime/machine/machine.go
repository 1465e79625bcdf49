// Package machine is what a lowered plan calls while it runs: the parts of Go's
// run time that yaegi lacks or gets wrong. It holds call frames with their
// deferred calls, panics with the plan's own positions, method dispatch,
// goroutines and timers, and the operations on maps, channels and interfaces.
//
// Values are reflect.Values of the plan's real types. A function here that fails
// panics with the value that compiled Go would have panicked with.
package machine

import (
	"io"
	"sync"
	"sync/atomic"
)

// Machine is the state that the programs and cells of one session share.
// The zero Machine is ready for use.
type Machine struct {
	// Stdout and Stderr receive what plans print.
	Stdout, Stderr io.Writer
	Timers         Timers

	methods    sync.Map // methodKey to reflect.Value
	recoverers sync.Map // rtype.FuncID to deferrable

	// unwinding counts the panics that have run a deferred call and have not
	// yet been recovered or reported.
	unwinding atomic.Int64

	mu      sync.Mutex
	current *Run
	owners  map[uint64]*Run // by goroutine ID
}
