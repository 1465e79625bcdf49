// Judge gives one instruction to an agent for each file, and has a model read each
// diff against its task. What the judge turns down is discarded, and the rest merges.
//
//	swarm run examples/judge/plan.go --verify "go test ./..." -- \
//		"Document every exported name." "api/**/*.go"
package main

import (
	"errors"
	"fmt"

	"golang.org/x/sync/errgroup"

	"swarm"
)

type verdict struct {
	Reason string `json:"reason" jsonschema:"one sentence"`
	Good   bool   `json:"good" jsonschema:"the diff does the whole task, and nothing else"`
}

func main() {
	args := swarm.Args()
	if len(args) < 2 {
		swarm.Fail(errors.New("give an instruction, and then globs for the files"))
	}
	var tasks []swarm.Task
	for _, f := range swarm.Files(args[1:]...) {
		tasks = append(tasks, swarm.Task{Name: f, Files: []string{f}, Prompt: args[0] + "\n\nChange only " + f + "."})
	}
	results := swarm.Threads(tasks)

	verdicts := make([]*verdict, len(results)) // nil for a thread that left nothing to judge
	var group errgroup.Group
	for i, r := range results {
		if !r.OK || len(r.FilesChanged) == 0 {
			continue
		}
		group.Go(func() error {
			patch, err := swarm.Diff(r.ID)
			if err != nil {
				return err
			}
			verdicts[i] = &verdict{}
			return swarm.LLMQueryJSON("The task:\n"+tasks[i].Prompt+"\n\nThe diff:\n"+patch, "Judge the diff against its task.", verdicts[i])
		})
	}
	if err := group.Wait(); err != nil {
		swarm.Fail(err) // nothing lands unjudged, and a resume asks only what is still open
	}

	for i, v := range verdicts {
		if v != nil && !v.Good {
			fmt.Printf("discarded %s (%s): %s\n", results[i].ID, results[i].Name, v.Reason)
			swarm.Discard(results[i].ID)
		}
	}
	swarm.Final(swarm.MergeThreads().Summary)
}
