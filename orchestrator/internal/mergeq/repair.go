package mergeq

import (
	"context"
	_ "embed"
	"slices"
	"strings"
	"text/template"

	"swarm/internal/text"
	"swarm/orchestrator/internal/schedule"
	"swarm/orchestrator/state"
	"swarm/protocol"
)

//go:embed repair.md
var repairPrompt string

const (
	repairDetail = 20_000 // bytes of hunks, or of a failure
	repairTask   = 4_000  // bytes of each task
	repairOthers = 5      // tasks on the other side
)

// Rejected is a thread that does not merge onto Head.
type Rejected struct {
	Thread state.Thread
	// Base is their merge: with conflict markers if Conflict is set, and otherwise failing verify.
	Head, Base string
	Conflict   bool
	Files      []string
	Detail     string
	// Merged are the threads that the batch has put in Head.
	Merged []string
}

// AgentRepairer repairs a thread with another of the same agent and model.
type AgentRepairer struct{ *schedule.Scheduler }

// Repair implements Repairer.
func (a AgentRepairer) Repair(ctx context.Context, r Rejected) (state.Thread, error) {
	// The markers and a failure's text differ from one attempt to the next; the two sides do not.
	t, sides := r.Thread, []string{"repair", r.Thread.ID, a.Settings.Verify}
	for _, commit := range []string{r.Head, t.Commit} {
		tree, err := a.Repo.Objects.Tree(ctx, commit)
		if err != nil {
			return state.Thread{}, err
		}
		sides = append(sides, tree)
	}
	digest, savedBase := protocol.Digest(sides...), ""
	var others []string
	a.Recorder.View(func(run *state.Run) {
		others = otherTasks(run, r)
		if earlier := run.ThreadByKey(schedule.Key(digest, 1)); earlier != nil {
			savedBase = run.Saved(earlier).Base
		}
	})
	if savedBase != "" {
		if has, err := a.Repo.Objects.Has(ctx, savedBase); err != nil {
			return state.Thread{}, err
		} else if has {
			r.Base = savedBase
		}
	}

	var prompt strings.Builder
	if err := template.Must(template.New("repair").Parse(repairPrompt)).Execute(&prompt, struct {
		Rejected
		Verify, Task string
		Others       []string
	}{r, a.Settings.Verify, taskText(t.Task), others}); err != nil {
		return state.Thread{}, err
	}
	return a.Scheduler.Repair(ctx, t.ID, protocol.Task{
		Name: "repair " + t.ID, Prompt: prompt.String(), Files: r.Files,
		Agent: t.Task.Agent, Model: t.Task.Model, Verify: t.Task.Verify, TimeoutMS: t.Task.TimeoutMS,
	}, r.Base, digest), ctx.Err()
}

// otherTasks describes the merged threads that are most likely the other side
// of the trouble: those whose files it names, or else the latest.
func otherTasks(run *state.Run, r Rejected) (tasks []string) {
	var merged, involved []*state.Thread
	for _, t := range run.Current {
		if t.Repairs != nil || !t.Merged && !slices.Contains(r.Merged, t.ID) {
			continue
		}
		merged = append(merged, t)
		if slices.ContainsFunc(t.FilesChanged, func(name string) bool { return slices.Contains(r.Files, name) || strings.Contains(r.Detail, name) }) {
			involved = append(involved, t)
		}
	}
	if len(involved) == 0 {
		involved = merged
	}
	for _, t := range involved[max(0, len(involved)-repairOthers):] {
		tasks = append(tasks, taskText(t.Task))
	}
	return tasks
}

func taskText(t protocol.Task) string {
	if t.Command != "" {
		return "Run this command: " + text.Clip(t.Command, repairTask)
	}
	return text.Clip(strings.TrimSpace(t.Prompt+"\n\n"+t.Context), repairTask)
}
