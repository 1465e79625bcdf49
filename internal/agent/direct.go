package agent

import (
	"context"

	"swarm/internal/llm"
	"swarm/protocol/event"
)

// Direct is the agent "direct-llm": one call, with no tools and no folder. Of a
// Job it uses the task, context, file hints, model, Meter, Events and Resume.
type Direct struct {
	Client *llm.Client
}

// Start implements Agent.
func (d Direct) Start(_ context.Context, job Job) (Session, error) {
	if _, err := d.Client.Resolve(job.Model); err != nil {
		return nil, err
	}
	job.Branch, job.Place.Cwd = "", ""
	return &directSession{State: job.Resume, job: job, client: d.Client}, nil
}

type directSession struct {
	State
	job    Job
	client *llm.Client
}

func (*directSession) Close() error { return nil }

func (s *directSession) Prompt(ctx context.Context, text string) (string, error) {
	question := s.job.Brief()
	if len(s.history) > 0 {
		earlier, _ := s.lastWords()
		if text == "" {
			return earlier, nil
		}
		question += "\n\n# Your earlier answer\n\n" + earlier + "\n\n" + text
	}
	answer, err := s.client.Query(ctx, llm.Query{Model: s.job.Model, Instruction: question, Meter: s.job.Meter})
	if err != nil {
		return "", err
	}
	err = s.record(s.job.Events, event.AgentStep{}, llm.Message{Role: llm.RoleAssistant, Content: answer})
	s.job.Events.Emit(&event.Text{Text: answer})
	return answer, err
}
