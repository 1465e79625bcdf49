package orchestrator

import (
	"maps"
	"slices"
)

// listPlanned tells the user which threads a dry run asked for, and which files
// more than one of them names: those are where conflicts will be.
func (r *Run) listPlanned() {
	r.notice("dry run: the plan asks for %s", count(len(r.threads), "thread"))
	users := map[string][]string{}
	for _, t := range r.threads {
		kind, files := "command", ""
		if t.byAgent() {
			kind = t.task.Agent
		}
		if len(t.task.Files) > 0 {
			files = " [" + list(t.task.Files) + "]"
		}
		what := t.title()
		if t.task.Name != "" {
			what += ": " + firstLine(t.task.Prompt+t.task.Command)
		}
		r.notice("%s (%s) %s%s", t.id, kind, what, files)
		for _, name := range slices.Compact(slices.Sorted(slices.Values(t.task.Files))) {
			users[name] = append(users[name], t.id)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(users)) {
		if len(users[name]) > 1 {
			r.notice("%s is shared by %s", name, list(users[name]))
		}
	}
}
