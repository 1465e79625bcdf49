// Package swarm is what a plan imports. A plan is a small Go program that asks
// models questions, starts coding threads in parallel git worktrees, and merges
// what they finish:
//
//	package main
//
//	import "swarm"
//
//	func main() {
//		var tasks []swarm.Task
//		for _, f := range swarm.Files("api/**/*.go") {
//			tasks = append(tasks, swarm.Task{Prompt: "Wrap every returned error with context.", Files: []string{f}})
//		}
//		swarm.Threads(tasks)
//		swarm.Final(swarm.MergeThreads().Summary)
//	}
//
// Start a plan with "swarm run plan.go". Every function is safe to call from many
// goroutines. The host applies the limits, so a plan may start 10,000 calls at once.
package swarm

import (
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"swarm/runtime/link"
)

// Context returns the run's input, from --context, or "" if there is none. It
// may be hundreds of megabytes: slice it and search it, and never print it whole.
// Calling it copies nothing.
func Context() string { return link.Current().Context() }

// Args returns the arguments that follow "--" on the command line.
func Args() []string { return slices.Clone(link.Current().Args()) }

// Final sets the run's answer: a string as it is, anything else as JSON. It does
// not stop the code that calls it. A second call replaces the answer.
func Final(v any) {
	if value := reflect.ValueOf(v); value.Kind() == reflect.String {
		link.Current().Final(value.String())
		return
	}
	var encoded strings.Builder
	encoder := json.NewEncoder(&encoded)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(v); err != nil {
		panic(fmt.Errorf("swarm.Final: %w", err))
	}
	link.Current().Final(strings.TrimSuffix(encoded.String(), "\n"))
}

// Fail ends the run with exit status 1. Nothing lands, and the threads' branches
// stay. It does not return, and cannot be recovered from.
func Fail(err error) {
	if err == nil {
		err = errors.New("swarm.Fail(nil)")
	}
	link.Current().Fail(err)
}
