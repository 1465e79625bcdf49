package orchestrator

import (
	"fmt"
	"strings"
	"testing"

	"swarm/internal/llm/llmtest"
	"swarm/protocol"
	"swarm/protocol/event"
)

// planner serves a model that sends these cells, one a turn. The runtime is real, so there is no bubble.
func planner(t *testing.T, cells ...string) *llmtest.Server {
	server := llmtest.Start(func(r llmtest.Request) llmtest.Reply {
		return llmtest.Reply{Text: "```go\n" + cells[min(r.Turn, len(cells))-1] + "\n```"}
	})
	t.Cleanup(server.Close)
	t.Setenv("SWARM_BASE_URL", server.URL)
	t.Setenv("SWARM_MODEL", "scripted")
	return server
}

// A loop is done only after Final, whatever became of its threads, and a resume asks for no turn twice.
func TestALoopGoesOnToItsFinal(t *testing.T) {
	for _, trouble := range []string{"fail", "steps", "blocked"} {
		for remedy, code := range map[string]string{
			"ignore":  "",
			"discard": "if !r.OK { swarm.Discard(r.ID) }",
			"from":    `if !r.OK { swarm.Thread(swarm.Task{Prompt: "mend it", From: r.ID}) }`,
		} {
			t.Run(trouble+" "+remedy, func(t *testing.T) {
				r := newRig(t)
				model := planner(t,
					fmt.Sprintf("swarm.Thread(swarm.Task{Prompt: `write=one`})\nr := swarm.Thread(swarm.Task{Prompt: `write=hard %s`})\n%s\nswarm.MergeThreads()", trouble, code),
					"swarm.Thread(swarm.Task{Prompt: `write=two`})\nswarm.MergeThreads()\nswarm.Final(`all done`)")
				do := Request{Meta: event.Meta{Mode: event.ModeDo, Task: "Both steps."}}
				first := r.drive(t.Context(), r.session(do))
				status, files, turns := event.Done, "hard one shared two", 2
				switch {
				case remedy == "discard":
					files = "one shared two"
					fallthrough
				case remedy == "from":
					r.want(first, event.Done, files)
				case trouble == "fail": // the model is reminded once in each attempt, and the last reply is replayed
					status, files, turns = event.Partial, "shared", 4
					r.want(first, event.Partial, files)
				default:
					r.want(first, map[string]event.Status{"steps": event.OverBudget, "blocked": event.Blocked}[trouble], "shared")
				}

				r.lifted = true
				second := r.drive(t.Context(), r.session(do))
				if r.want(second, status, files); second.Answer != "all done" || len(model.Requests()) != turns || r.started["write=one"] != 1 {
					t.Errorf("the answer is %q after %d turns, and these ran: %v", second.Answer, len(model.Requests()), r.started)
				}
			})
		}
	}
}

func TestAskRefusesEveryCallThatChangesAnything(t *testing.T) {
	cells := map[string]string{
		"thread_request":  "fmt.Println(swarm.Thread(swarm.Task{Command: `write=a`}).Error)",
		"merge_request":   "fmt.Println(swarm.MergeThreads().Summary)",
		"shell_request":   "swarm.Shell(`write=a`)",
		"discard_request": "swarm.Discard(`t1`)",
	}
	for _, kind := range protocol.Calls() {
		cell, listed := cells[kind.Request.Type()]
		if listed && kind.Effect != protocol.Changes && kind.Effect != protocol.Runs {
			t.Errorf("%s is not declared to change anything", kind.Request.Type())
		}
		if !listed {
			continue
		}
		t.Run(kind.Request.Type(), func(t *testing.T) {
			r, model := newRig(t), planner(t, cell, "swarm.Final(swarm.Files()[0])")
			result := r.drive(t.Context(), r.session(Request{Meta: event.Meta{Mode: event.ModeAsk, Task: "Why?"}}))
			if r.want(result, event.Done, "shared"); result.Answer != "shared" || len(r.started) > 0 || !strings.Contains(model.Requests()[1].Last, "this loop changes nothing") {
				t.Errorf("the answer is %q, %v ran, and the model was told %q", result.Answer, r.started, model.Requests()[1].Last)
			}
		})
	}
}
