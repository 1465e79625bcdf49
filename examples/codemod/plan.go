// Codemod rewrites every Go package of a repository, one thread a package,
// with no model.
//
//	swarm run examples/codemod/plan.go
//	swarm run examples/codemod/plan.go -- 'ioutil.ReadFile' 'os.ReadFile'
//
// With no arguments it replaces interface{} by any.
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

func main() {
	from, to := "interface{}", "any"
	if args := swarm.Args(); len(args) == 2 {
		from, to = args[0], args[1]
	} else if len(args) != 0 {
		swarm.Fail(errors.New("give two arguments, the old text and the new, or none"))
	}

	matches, err := swarm.Grep(regexp.QuoteMeta(from), "**/*.go")
	if err != nil {
		swarm.Fail(err)
	}
	packages := map[string][]string{}
	for _, m := range matches {
		dir := path.Dir(m.Path)
		packages[dir] = slices.Compact(append(packages[dir], m.Path))
	}

	var tasks []swarm.Task
	for _, dir := range slices.Sorted(maps.Keys(packages)) {
		tasks = append(tasks, swarm.Task{
			Name:    fmt.Sprintf("%s: use %s", dir, to),
			Command: replace(from, to, packages[dir]),
			Files:   packages[dir],
		})
	}
	swarm.Threads(tasks)
	swarm.Final(swarm.MergeThreads().Summary)
}

// replace is a command that replaces text in files, with any sed.
func replace(from, to string, files []string) string {
	from = regexp.MustCompile(`[\\/.*[^$]`).ReplaceAllString(from, `\$0`)
	to = regexp.MustCompile(`[\\/&]`).ReplaceAllString(to, `\$0`)
	command := "set -e"
	for _, f := range files {
		f = quote("./" + f)
		command += fmt.Sprintf("\nsed -i.swarm %s %s; rm %[2]s.swarm", quote("s/"+from+"/"+to+"/g"), f)
	}
	return command
}

func quote(s string) string { return "'" + strings.ReplaceAll(s, "'", `'\''`) + "'" }
