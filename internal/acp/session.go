package acp

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"strings"

	"swarm/internal/agent"
	"swarm/internal/policy"
	"swarm/internal/review"
	"swarm/protocol/event"
)

//go:embed prompt.md
var basePrompt string

const (
	readOnlyNote = "This task is read-only: change no file.\n"
	resumedNote  = "An earlier attempt at this task was stopped. What it had done is in the files: look before you start.\n"
)

// Thread is what an outside agent's work is judged by.
type Thread struct {
	// Base is the commit that the thread began at.
	Base string
	// Verified says that a verify command will check the work.
	Verified bool
	// Resumed says that the worktree holds an earlier attempt's work.
	Resumed bool
}

// session is one thread's agent, over as many processes as it takes.
type session struct {
	*Program
	job      agent.Job
	launch   *launch
	ledger   *ledger
	gate     *policy.Gate
	conn     *connection // nil until the first prompt, and for a plain program
	steps    int         // tool calls so far
	prompted bool        // the agent has been given work, and so may cost something
	// stop ends the session at once, and ctx says why.
	ctx  context.Context
	stop context.CancelCauseFunc
}

// Start implements agent.Agent.
func (p *Program) Start(ctx context.Context, job agent.Job) (agent.Session, error) {
	s := &session{Program: p, job: job}
	var err error
	if s.launch, err = p.launchFor(job); err != nil {
		return nil, err
	}
	s.ctx, s.stop = context.WithCancelCause(ctx)
	if s.ledger, err = s.openLedger(); err != nil {
		s.stop(err)
		return nil, err
	}
	s.gate = job.Gate.WithAuto(policy.Auto{
		Task: job.Task, AuditLog: p.agents.AuditLog, Outside: true,
		Reviewer: review.Model{Client: p.agents.Models, Settings: p.agents.Settings, Meter: s.ledger},
	})
	return s, nil
}

// turnError is a turn that the agent did not end normally.
type turnError struct {
	text string
	// died says that the turn never ended, so its work may be half done.
	died bool
}

func (e *turnError) Error() string { return e.text }

func (s *session) Prompt(ctx context.Context, text string) (answer string, err error) {
	defer context.AfterFunc(ctx, func() { s.stop(ctx.Err()) })()
	if s.plain {
		answer, err = s.runPlain(s.firstMessage(text))
	} else {
		answer, err = s.converse(text)
	}
	if s.ctx.Err() != nil {
		return answer, context.Cause(s.ctx)
	}
	failure, ok := errors.AsType[*turnError](err)
	if !ok || failure.died && !s.Verified || s.job.Place.ReadOnly {
		return answer, err
	}
	commit, gitErr := s.job.Env.Checkpoint(ctx)
	if gitErr != nil || commit == s.Base {
		return answer, errors.Join(err, gitErr)
	}
	s.job.Events.Emit(&event.Notice{Text: failure.text + "\nIt had changed files, which count as its work."})
	return answer, nil
}

// firstMessage is the first message to a new process, followed by more if there is any.
func (s *session) firstMessage(more string) string {
	notes := basePrompt + s.launch.notes
	if s.job.Place.ReadOnly {
		notes += readOnlyNote
	}
	if s.Resumed || more != "" {
		notes += resumedNote
	}
	return strings.TrimSpace(notes + "\n" + s.job.Brief() + "\n\n" + more)
}

// converse prompts until a turn ends with no refusal that the agent has not been told about.
func (s *session) converse(text string) (answer string, err error) {
	if s.conn != nil && s.conn.hasExited() {
		s.conn.close()
		s.conn = nil
	}
	if s.conn == nil {
		if s.conn, err = s.connect(); err != nil {
			return "", err
		}
		text = s.firstMessage(text)
	}
	reported := map[string]bool{}
	for {
		last, refusals, err := s.conn.turn(text)
		if last != "" {
			answer = last
		}
		if len(refusals) == 0 || s.conn.hasExited() || s.ctx.Err() != nil {
			return answer, err
		}
		var unreported []string
		for _, refusal := range refusals {
			if !reported[refusal.Command] {
				reported[refusal.Command] = true
				unreported = append(unreported, fmt.Sprintf("- %s\n  Reason: %s", refusal.Command, refusal.Reason))
			}
		}
		if len(unreported) == 0 || len(reported) > maxRefusals {
			return answer, &turnError{text: fmt.Sprintf("%s kept asking for what was refused: %s", s.Name, refusals[0].Command)}
		}
		text = "This was refused:\n\n" + strings.Join(unreported, "\n") + "\n\n" + afterRefusal
	}
}

// maxRefusals ends an agent that keeps asking for new things that are refused.
const maxRefusals = 20

const afterRefusal = "Do not try it again. Go on with the task in a safer way, and repeat any other step that was cancelled along with it. " +
	"If the task is finished or cannot be, give your final message again."

func (s *session) Close() error {
	s.stop(context.Canceled)
	if s.conn != nil {
		s.conn.close()
	}
	s.ledger.close()
	return nil
}
