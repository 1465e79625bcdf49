//go:build ignore

// Starts as many agents as its argument says, all with the same context, and merges their work.
package main

import (
	"fmt"
	"strconv"
	"swarm"
)

func main() {
	n, _ := strconv.Atoi(swarm.Args()[0])
	guide, _ := swarm.ReadFile("doc.go")
	var tasks []swarm.Task
	for i := range n {
		tasks = append(tasks, swarm.Task{Prompt: fmt.Sprintf("You are reader %d.", i), Context: guide})
	}
	swarm.Threads(tasks)
	swarm.MergeThreads()
}
