//go:build ignore

// Gives each line of the context to an agent, and merges their work.
package main

import (
	"strings"
	"swarm"
)

func main() {
	var tasks []swarm.Task
	for _, prompt := range strings.Split(swarm.Context(), "\n") {
		tasks = append(tasks, swarm.Task{Prompt: prompt})
	}
	swarm.Threads(tasks)
	swarm.MergeThreads()
}
