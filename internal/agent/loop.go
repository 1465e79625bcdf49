package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"swarm/internal/budget"
	"swarm/internal/llm"
	"swarm/internal/policy"
	"swarm/protocol/event"
)

// Builtin is swarm's own coding agent.
type Builtin struct {
	Client *llm.Client
}

// Start implements Agent.
func (b Builtin) Start(_ context.Context, job Job) (Session, error) {
	model, err := b.Client.Resolve(job.Model)
	if err != nil {
		return nil, err
	}
	tools, err := openToolbox(job, model)
	if err != nil {
		return nil, err
	}
	s := &session{State: job.Resume, job: job, client: b.Client, tools: tools}
	s.history = slices.Clone(s.history)
	if len(s.history) == 0 {
		if err := s.record(job.Events, event.AgentStep{Replace: true}, llm.System(tools.systemPrompt()), job.task()); err != nil {
			return nil, errors.Join(err, s.Close())
		}
	}
	return s, nil
}

// openingMessages is how many messages begin a conversation, and are never compacted.
const openingMessages = 2

type session struct {
	State
	job     Job
	client  *llm.Client
	model   string // that window is for
	window  *Window
	tools   *toolbox
	repeats repeats
}

func (s *session) Close() error { return s.tools.roots.Close() }

func (s *session) Prompt(ctx context.Context, text string) (string, error) {
	return s.prompt(ctx, text, event.AgentStep{})
}

func (s *session) LastTry(ctx context.Context, text string) (string, error) {
	return s.prompt(ctx, text, event.AgentStep{LastTry: true})
}

func (s *session) prompt(ctx context.Context, text string, step event.AgentStep) (string, error) {
	answer, err := s.work(ctx, text, step)
	if status, _ := Outcome(err); status == event.ThreadFailed || status == event.ThreadBudget {
		s.job.Events.Emit(&event.Error{Message: err.Error()})
	}
	return answer, err
}

func (s *session) work(ctx context.Context, text string, step event.AgentStep) (string, error) {
	if len(s.pending()) > 0 { // an earlier attempt ended in mid-step
		s.job.Events.Emit(&event.TurnStarted{Step: s.Steps})
		if err := s.finishStep(ctx); err != nil {
			return "", err
		}
	}
	if text != "" {
		s.repeats = nil
		if err := s.record(s.job.Events, step, llm.User(text)); err != nil {
			return "", err
		}
	}
	for {
		if err := s.readInbox(); err != nil {
			return "", err
		}
		if answer, finished := s.answer(); finished {
			return answer, nil
		}
		if s.job.MaxSteps > 0 && s.Steps >= s.job.MaxSteps {
			return "", &budget.ExceededError{Reason: fmt.Sprintf("step cap reached: the agent had not finished after step %d; raise --max-steps to go on", s.Steps)}
		}
		if s.repeats.count() >= stopAfterRepeats {
			return "", ErrRepeating
		}
		if err := s.ask(ctx); err != nil {
			return "", err
		}
		if err := s.finishStep(ctx); err != nil {
			return "", err
		}
	}
}

// ask gets the model's next reply and puts it on disk.
func (s *session) ask(ctx context.Context) error {
	name := s.job.Model
	if s.InLastTry {
		name = cmp.Or(s.job.RepairModel, name) // a resume may have none
	}
	if s.window == nil || name != s.model {
		model, err := s.client.Resolve(name)
		if err != nil {
			return err
		}
		s.model, s.window = name, NewWindow(model, openingMessages)
	}
	events := s.job.Events
	events.Emit(&event.TurnStarted{Step: s.Steps + 1})
	req := llm.Request{Model: s.model, Effort: s.job.Effort, Messages: s.history, Tools: s.tools.offered(), Meter: s.job.Meter}
	reply, err := s.window.Complete(ctx, s.client, req, func(shorter []llm.Message, sizes *event.Compacted) error {
		events.Emit(sizes)
		return s.record(events, event.AgentStep{Replace: true}, shorter...)
	})
	if err != nil {
		return err
	}
	m := reply.Message
	messages := []llm.Message{m}
	if reply.Truncated && len(m.ToolCalls) == 0 {
		messages[0].Content += "\n[cut off]"
		messages = append(messages, llm.User(cutOffNote))
		s.repeats.add(cutOffNote)
	}
	if err := s.record(events, event.AgentStep{}, messages...); err != nil {
		return err
	}
	if m.Thinking != "" {
		events.Emit(&event.Thinking{Text: m.Thinking})
	}
	if strings.TrimSpace(m.Content) != "" {
		events.Emit(&event.Text{Text: m.Content})
	}
	return nil
}

// finishStep runs, in order, the calls that have no result yet.
func (s *session) finishStep(ctx context.Context) error {
	var unsaved []llm.Message // results that are not yet on disk
	var changed bool          // whether their calls may have changed files
	var step string
	var gaveUp error
	calls := s.pending()
	for i, call := range calls {
		result, err := s.runTool(ctx, call)
		if errors.As(err, new(*policy.BlockedError)) {
			return errors.Join(err, s.save(ctx, unsaved, changed))
		} else if err != nil {
			return err // a resume goes back to the last checkpoint, and runs the calls again
		}
		step += fingerprint(call, result.output)
		if i == len(calls)-1 && s.repeats.add(step) >= warnAfterRepeats {
			result.output += repeatingNote
		}
		unsaved = append(unsaved, llm.Message{Role: llm.RoleTool, ToolCallID: call.ID, Content: result.output})
		changed, gaveUp = changed || result.changes, cmp.Or(gaveUp, result.gaveUp)
		if i == len(calls)-1 || !s.job.Env.RollsBack() {
			if err := s.save(ctx, unsaved, changed); err != nil {
				return err
			}
			unsaved, changed = nil, false
		}
	}
	s.job.Events.Emit(&event.TurnFinished{Step: s.Steps})
	return gaveUp
}

func (s *session) runTool(ctx context.Context, call llm.ToolCall) (r result, err error) {
	if err := ctx.Err(); err != nil {
		return r, err
	}
	call = s.tools.translate(call)
	s.job.Events.Emit(&event.ToolStarted{Call: call.ID, Tool: call.Name, Arguments: call.Arguments})
	if call.ID == s.unfinished && !s.job.Env.RollsBack() && toolNamed(call.Name).changes {
		r.output = interruptedNote // it cannot be rolled back, and may not be safe to do twice
		if args, _ := s.tools.parse(call); args.Command != "" && !s.commandLogged {
			s.job.Events.Emit(&event.CommandFinished{Command: args.Command, ExitCode: -1})
		}
	} else if r, err = s.tools.run(ctx, call); err != nil {
		r.output = err.Error()
	}
	s.job.Events.Emit(&event.ToolFinished{Call: call.ID, Tool: call.Name, OK: r.ok, Output: r.output, Waiting: err != nil && !r.changes})
	return r, err
}

// save logs results together with a commit of what they did, so that neither counts without the other.
func (s *session) save(ctx context.Context, results []llm.Message, changed bool) (err error) {
	if len(results) == 0 {
		return nil
	}
	var step event.AgentStep
	if changed {
		if step.Commit, err = s.job.Env.Checkpoint(ctx); err != nil {
			return fmt.Errorf("saving the agent's work: %w", err)
		}
	}
	return s.record(s.job.Events, step, results...)
}
