package plan

import (
	"maps"
	"slices"

	"swarm/internal/text"
	"swarm/orchestrator/internal/recorder"
	"swarm/orchestrator/state"
)

// ListPlanned tells the user which threads a dry run asked for, and which files
// more than one of them names: those are where conflicts will be. Every call must have ended.
func (h *Host) ListPlanned() {
	threads := recorder.Read(h.Recorder, func(run *state.Run) []*state.Thread { return run.Current })
	h.Recorder.Notice("dry run: the plan asks for %s", text.Count(len(threads), "thread"))
	users := map[string][]string{}
	for _, t := range threads {
		kind, what := "command", t.Title()
		if t.ByAgent() {
			kind = t.Task.Agent
		}
		if t.Task.Name != "" {
			what += ": " + text.Title(t.Task.Prompt+t.Task.Command)
		}
		if len(t.Task.Files) > 0 {
			what += " [" + text.List(t.Task.Files, state.Names) + "]"
		}
		h.Recorder.Notice("%s (%s) %s", t.ID, kind, what)
		for _, name := range slices.Compact(slices.Sorted(slices.Values(t.Task.Files))) {
			users[name] = append(users[name], t.ID)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(users)) {
		if len(users[name]) > 1 {
			h.Recorder.Notice("%s is shared by %s", name, text.List(users[name], state.Names))
		}
	}
}
