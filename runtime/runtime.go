// Package runtime runs plans. A plan means what it means in Go, or is refused
// before it starts; and it runs in a process of its own, from which it can reach
// nothing but its host.
//
// A host calls [Check] to vet a plan, and [Start] to get a [Process] that runs
// programs and cells. That process is this same binary, started again: any
// program that imports this package can be one. The two speak package protocol.
//
// A source goes through four stages, one package each:
//
//	syntax   decode, parse, and refuse forbidden imports and directives
//	check    type-check with go/types, against the allowlist in package library
//	lower    rewrite in the small part of Go that yaegi runs correctly
//	eval     have yaegi compile that, and run it
//
// Lowered code calls package machine for what yaegi lacks, and holds values of
// types that package rtype makes. Package link joins package swarm to the host,
// and package confine sets the kernel's limits.
package runtime

import (
	"context"
	"errors"
	"fmt"

	"swarm/protocol"
	"swarm/runtime/library"
	"swarm/runtime/syntax"
)

// MaxSource is the size of the largest program or cell, in bytes.
const MaxSource = syntax.MaxSize

// API returns the declarations and comments of package swarm, as one Go file that
// compiles by itself: for an editor to complete, or a model to read.
func API() string { return library.API() }

// Check reports why the program in source would be refused, with every problem
// on a line as "file:line:col: message", or returns nil. It runs none of it.
//
// The work is done in a process of its own, under a plan's limits: a few lines
// of constants or types can double in size until no type checker finishes.
func Check(ctx context.Context, name string, source []byte) error {
	// With no code to run, there is nothing for a filter to stop.
	p, err := Start(ctx, Options{CPULimit: checkCPULimit, NoSandbox: true, Handle: func(protocol.Message, func(protocol.Message)) {}})
	if err != nil {
		return err
	}
	defer p.Close() //nolint:errcheck // it returns nil
	done, err := p.exec(ctx, &protocol.Exec{Name: name, Code: string(source), Check: true})
	if death, died := errors.AsType[*Death](err); died && death.Cause != Stopped && death.Cause != Crash {
		return syntax.AtLine(name, 1, fmt.Sprintf("the plan is too complex to check (%s); look for constants or types that are built from each other many times over", death.Cause))
	}
	if err == nil && done.Failure != "" {
		err = errors.New(done.Error)
	}
	return err
}
