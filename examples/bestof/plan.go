// Bestof has three agents try one task, a model pick the best attempt, and
// merges only that. The others stay on their branches.
//
//	swarm run examples/bestof/plan.go --verify "go test ./..." -- "Make the parser faster."
package main

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"swarm"
)

func main() {
	task := strings.Join(swarm.Args(), " ")
	if task == "" {
		swarm.Fail(errors.New("give the task after --"))
	}
	var tasks []swarm.Task
	for _, style := range []string{"smallest", "clearest", "most thorough"} {
		tasks = append(tasks, swarm.Task{Name: style, Prompt: task + "\n\nMake the " + style + " change that does it."})
	}

	results := swarm.Threads(tasks)
	var candidates, summaries []string
	for _, r := range results {
		if r.OK && len(r.FilesChanged) > 0 {
			candidates, summaries = append(candidates, r.ID), append(summaries, r.Summary)
		}
	}
	if len(candidates) == 0 {
		swarm.Fail(errors.New("no attempt succeeded"))
	}

	var best struct {
		ID     string `json:"id"`
		Reason string `json:"reason"`
	}
	instruction := fmt.Sprintf("Pick the best of the attempts %s at this task: %s", strings.Join(candidates, ", "), task)
	if err := swarm.LLMQueryJSON(strings.Join(summaries, "\n\n"), instruction, &best); err != nil {
		swarm.Fail(err)
	}
	if !slices.Contains(candidates, best.ID) {
		swarm.Fail(fmt.Errorf("the model picked %q, which is no attempt", best.ID))
	}

	for _, r := range results {
		if r.ID != best.ID {
			swarm.Discard(r.ID)
		}
	}
	fmt.Println(swarm.MergeOnly(best.ID).Summary)
	swarm.Final(best.ID + ": " + best.Reason)
}
