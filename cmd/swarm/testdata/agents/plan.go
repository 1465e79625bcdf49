// A plan that runs one thread for each part of --context. "---" separates the
// parts, and lines such as "agent: NAME" set the task's fields.
package main

import (
	"fmt"
	"strings"
	"time"

	"swarm"
)

func main() {
	var tasks []swarm.Task
	for _, part := range strings.Split(swarm.Context(), "---\n") {
		task := swarm.Task{Prompt: part}
		for _, line := range strings.Split(part, "\n") {
			switch key, value, _ := strings.Cut(line, ": "); key {
			case "name":
				task.Name = value
			case "agent":
				task.Agent = value
			case "model":
				task.Model = value
			case "verify":
				task.Verify = value
			case "timeout":
				task.Timeout, _ = time.ParseDuration(value)
			case "readonly":
				task.ReadOnly = true
			case "command":
				task.Prompt, task.Command = "", value
			}
		}
		tasks = append(tasks, task)
	}
	for _, r := range swarm.Threads(tasks) {
		fmt.Printf("%s: %s %v %s\n%s\n", r.Name, r.Status, r.FilesChanged, r.Error, r.Output)
	}
	swarm.MergeThreads()
}
