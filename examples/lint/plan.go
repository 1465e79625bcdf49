// Lint fans out on a linter's findings: one agent for each file that has any. It
// merges their work and runs the linter again, until that is clean or stops improving.
//
//	swarm run examples/lint/plan.go --verify "go test ./..." -- "go vet ./..."
//
// The linter may be any command that prints lines such as "path:line: message".
package main

import (
	"errors"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"swarm"
)

const rounds = 3

func main() {
	if len(swarm.Args()) != 1 {
		swarm.Fail(errors.New("give the linter's command, in quotes"))
	}
	linter := swarm.Args()[0]

	byFile, count := findings(linter)
	first := count
	for round := 0; round < rounds && count > 0; round++ {
		var tasks []swarm.Task
		for _, file := range slices.Sorted(maps.Keys(byFile)) {
			tasks = append(tasks, swarm.Task{
				Name:   file,
				Files:  []string{file},
				Prompt: fmt.Sprintf("Mend what `%s` finds in %s. Do not silence it.\n\n%s", linter, file, strings.Join(byFile[file], "\n")),
			})
		}
		swarm.Threads(tasks)
		fmt.Println(swarm.MergeThreads().Summary)

		before := count
		if byFile, count = findings(linter); count >= before {
			break
		}
	}
	swarm.Final(fmt.Sprintf("findings: %d before, %d now", first, count))
}

// findings runs the linter on the result so far.
func findings(linter string) (byFile map[string][]string, count int) {
	out, err := swarm.Shell(linter)
	if err != nil {
		swarm.Fail(err)
	}
	files, printed := swarm.Files(), out.Stdout+"\n"+out.Stderr
	byFile = map[string][]string{}
	for _, m := range regexp.MustCompile(`(?m)^(?:vet: )?([^:\n]+):\d+.*`).FindAllStringSubmatch(printed, -1) {
		file := path.Clean(m[1])
		if _, tracked := slices.BinarySearch(files, file); tracked {
			byFile[file] = append(byFile[file], m[0])
			count++
		}
	}
	if count == 0 && out.ExitCode != 0 { // such as a linter that is not installed
		swarm.Fail(fmt.Errorf("%s failed, and named no file:\n%s", linter, strings.TrimSpace(printed)))
	}
	return byFile, count
}
