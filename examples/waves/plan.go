// Waves has a model split a task into steps, and runs the steps in waves: each
// wave is all those whose dependencies have been merged.
//
//	swarm run examples/waves/plan.go --verify "go test ./..." -- "Add rate limiting to the API."
package main

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"swarm"
)

type step struct {
	Name   string   `json:"name"`
	Prompt string   `json:"prompt"`
	Files  []string `json:"files"`
	After  []string `json:"after"`
}

const split = `Split this task into steps for coding agents that work in parallel.
Give each step a short name, a prompt that stands alone, the files that it will change,
and in "after" the names of the steps that it needs. Steps that share a file must not run together.

The task: `

func main() {
	task := strings.Join(swarm.Args(), " ")
	if task == "" {
		swarm.Fail(errors.New("give the task after --"))
	}
	var plan struct {
		Steps []step `json:"steps"`
	}
	if err := swarm.LLMQueryJSON(strings.Join(swarm.Files(), "\n"), split+task, &plan); err != nil {
		swarm.Fail(err)
	}

	merged := map[string]bool{}
	todo := plan.Steps
	for wave := 1; len(todo) > 0; wave++ {
		var tasks []swarm.Task
		var later []step
		for _, s := range todo {
			if slices.ContainsFunc(s.After, func(name string) bool { return !merged[name] }) {
				later = append(later, s)
			} else {
				tasks = append(tasks, swarm.Task{Name: s.Name, Prompt: s.Prompt, Files: s.Files})
			}
		}
		if len(tasks) == 0 {
			swarm.Fail(fmt.Errorf("step %q waits for one that can never be done", later[0].Name))
		}

		results := swarm.Threads(tasks)
		merge := swarm.MergeThreads()
		fmt.Printf("wave %d: %s\n", wave, merge.Summary)
		for _, r := range results {
			if !r.OK || !merge.OK {
				// The run is partial, and swarm resume goes on from here.
				swarm.Final(fmt.Sprintf("stopped in wave %d", wave))
				return
			}
			merged[r.Name] = true
		}
		todo = later
	}
	swarm.Final(fmt.Sprintf("%d steps done", len(plan.Steps)))
}
