package agent

import (
	"context"

	"swarm/internal/llm"
	"swarm/protocol/event"
)

// Direct is the agent "direct-llm": one call, with no tools and no folder. Of a
// Job it uses the task, context, file hints, model, Meter, Events and Resume.
func Direct(ctx context.Context, client *llm.Client, job Job) (string, error) {
	if len(job.Resume.history) > 0 {
		answer, _ := job.Resume.answer()
		return answer, nil
	}
	job.Branch = ""
	answer, err := client.Query(ctx, llm.Query{Model: job.Model, Instruction: job.Brief(), Meter: job.Meter})
	if err != nil {
		return "", err
	}
	err = job.Resume.record(job.Events, event.AgentStep{}, llm.Message{Role: llm.RoleAssistant, Content: answer})
	job.Events.Emit(&event.Text{Text: answer})
	return answer, err
}
