// Refactor gives one instruction to many agents, each with a folder of its own,
// and tries once more where one fails.
//
//	swarm run examples/refactor/plan.go --verify "go test ./..." -- \
//		"Wrap every returned error with context." "api/**/*.go"
package main

import (
	"errors"
	"maps"
	"path"
	"slices"

	"swarm"
)

func main() {
	args := swarm.Args()
	if len(args) < 2 {
		swarm.Fail(errors.New("give an instruction, and then globs for the files"))
	}
	instruction, globs := args[0], args[1:]

	// Threads that share no file cannot conflict.
	folders := map[string][]string{}
	for _, f := range swarm.Files(globs...) {
		folders[path.Dir(f)] = append(folders[path.Dir(f)], f)
	}
	if len(folders) == 0 {
		swarm.Fail(errors.New("no file matches"))
	}

	var tasks []swarm.Task
	for _, dir := range slices.Sorted(maps.Keys(folders)) {
		tasks = append(tasks, swarm.Task{
			Name:   dir,
			Prompt: instruction + "\n\nChange only files in " + dir + ". Others are doing the other folders.",
			Files:  folders[dir],
		})
	}

	var again []swarm.Task
	for i, r := range swarm.Threads(tasks) {
		if r.Status == "failed" || r.Status == "timeout" {
			retry := tasks[i]
			retry.From = r.ID // it starts from that work, and takes its place
			retry.Context = "An earlier attempt stopped short:\n" + r.Summary
			again = append(again, retry)
		}
	}
	swarm.Threads(again)
	swarm.Final(swarm.MergeThreads().Summary)
}
