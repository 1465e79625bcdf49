package orchestrator

import (
	"context"
	"slices"
	"testing"

	"swarm/protocol"
	"swarm/protocol/event"
)

// A resume, also of a run that was killed just after the feedback, starts none of the threads that the user turned down.
func TestDeclinedAgentsNeverRun(t *testing.T) {
	const fanOut = "var g errgroup.Group\nfor _, name := range []string{`a`, `b`, `c`} {\n g.Go(func() error { swarm.Thread(swarm.Task{Prompt: `write=` + name}); return nil })\n}\n" +
		"g.Wait()\nswarm.MergeThreads()\nswarm.Final(`first`)"
	r := newRig(t)
	model := planner(t, fanOut, "swarm.Threads([]swarm.Task{{Prompt: `write=d`}, {Command: `write=e`}})\nswarm.MergeThreads()\nswarm.Final(`second`)")
	attempt := func() (result *event.Result, asked []int) {
		s := r.session(Request{Meta: event.Meta{Mode: event.ModeDo, Task: "Write."}})
		s.AskBeforeAgents(func(_ context.Context, _ string, tasks []protocol.Task) (int, string, error) {
			if asked = append(asked, len(tasks)); tasks[0].Prompt != "write=d" {
				return 0, "Not those.", nil
			}
			return 0, "", nil
		})
		return r.drive(t.Context(), s), asked
	}
	result, asked := attempt()
	if r.want(result, event.Done, "d e shared"); result.Answer != "second" || len(asked) != 2 || asked[1] != 2 {
		t.Fatalf("the answer is %q, after questions about %v tasks", result.Answer, asked)
	}
	if _, asked = attempt(); len(asked) > 0 || len(model.Requests()) != 2 {
		t.Errorf("a resume asked about %v tasks, and the model has had %d requests", asked, len(model.Requests()))
	}

	r.repo.Git("reset", "-q", "--hard", "HEAD~")
	r.cutLog(1 + slices.IndexFunc(r.log(), func(e event.Event) bool { return e.Body.Type() == "message" }))
	result, asked = attempt()
	if r.want(result, event.Done, "d e shared"); !slices.Equal(asked, []int{2}) || r.started["write=a"]+r.started["write=b"]+r.started["write=c"] > 0 {
		t.Errorf("asked about %v tasks, and these ran: %v", asked, r.started)
	}
}

func TestAMessageAfterAnUnansweredQuestionIsFeedback(t *testing.T) {
	r, do := newRig(t), Request{Meta: event.Meta{Mode: event.ModeDo, Task: "Write."}}
	planner(t, "swarm.Thread(swarm.Task{Prompt: `write=a`})", "swarm.Thread(swarm.Task{Prompt: `write=b`})\nswarm.MergeThreads()\nswarm.Final(``)")
	ctx, interrupt := context.WithCancel(t.Context())
	s := r.session(do)
	s.AskBeforeAgents(func(ctx context.Context, _ string, _ []protocol.Task) (int, string, error) {
		interrupt()
		<-ctx.Done()
		return 0, "", ctx.Err()
	})
	r.want(r.drive(ctx, s), event.Interrupted, "shared")
	s = r.session(do)
	r.must(s.Tell("", "Write b."))
	if r.want(r.drive(t.Context(), s), event.Done, "b shared"); r.started["write=a"] > 0 {
		t.Errorf("these ran: %v", r.started)
	}
}
