//go:build ignore

// Runs each line of the context as a thread, and prints when merging began.
package main

import (
	"strings"
	"swarm"
	"time"
)

func main() {
	var tasks []swarm.Task
	for _, command := range strings.Split(swarm.Context(), "\n") {
		tasks = append(tasks, swarm.Task{Command: command})
	}
	swarm.Threads(tasks)
	began := time.Now()
	swarm.MergeThreads()
	swarm.Final(began.UnixNano())
}
