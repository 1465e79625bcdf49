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
	// Verified says that a verify command has the last word.
	Verified bool
	// Resumed says that the worktree holds an earlier attempt's work.
	Resumed bool
}

// For returns the program as the agent of one thread.
func (p *Program) For(thread Thread) agent.Agent { return threadAgent{p, thread} }

type threadAgent struct {
	*Program
	Thread
}

// session is one thread's agent, over as many processes as it takes.
type session struct {
	threadAgent
	job    agent.Job
	launch *launch
	ledger *ledger
	gate   *policy.Gate
	conn   *connection // nil until the first prompt, and for a plain program
	steps  int         // tool calls so far
	// stop ends the session at once, and ctx says why.
	ctx  context.Context
	stop context.CancelCauseFunc
}

func (a threadAgent) Start(ctx context.Context, job agent.Job) (agent.Session, error) {
	s := &session{threadAgent: a, job: job}
	var err error
	if s.launch, err = a.launchFor(job); err != nil {
		return nil, err
	}
	s.ctx, s.stop = context.WithCancelCause(ctx)
	if s.ledger, err = openLedger(s.ctx, job, a.Name, a.agents.Settings.AgentReserve, s.stop); err != nil {
		s.stop(err)
		return nil, err
	}
	s.gate = job.Gate.WithAuto(policy.Auto{
		Task: job.Task, AuditLog: a.agents.AuditLog, Outside: true,
		Reviewer: review.Model{Client: a.agents.Models, Settings: a.agents.Settings, Meter: s.ledger},
	})
	return s, nil
}

// troubleError is an agent that did not end its turn well.
type troubleError struct {
	text string
	// died says that the turn never ended, so its work may be half done.
	died bool
}

func (e *troubleError) Error() string { return e.text }

func (s *session) Prompt(ctx context.Context, text string) (said string, err error) {
	defer context.AfterFunc(ctx, func() { s.stop(ctx.Err()) })()
	if s.plain {
		said, err = s.runPlain(s.opening(text))
	} else {
		said, err = s.converse(text)
	}
	if s.ctx.Err() != nil {
		return said, context.Cause(s.ctx)
	}
	trouble, ok := errors.AsType[*troubleError](err)
	if !ok || trouble.died && !s.Verified || s.job.Place.ReadOnly {
		return said, err
	}
	commit, gitErr := s.job.Env.Checkpoint(ctx)
	if gitErr != nil || commit == s.Base {
		return said, errors.Join(err, gitErr)
	}
	s.job.Events.Emit(&event.Notice{Text: trouble.text + "\nIt had changed files, which count as its work."})
	return said, nil
}

// opening is the first message to a new process, followed by more if there is any.
func (s *session) opening(more string) string {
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
func (s *session) converse(text string) (said string, err error) {
	if s.conn != nil && s.conn.hungUp() {
		s.conn.close()
		s.conn = nil
	}
	if s.conn == nil {
		if s.conn, err = s.connect(); err != nil {
			return "", err
		}
		text = s.opening(text)
	}
	told := map[string]bool{}
	for {
		last, refusals, err := s.conn.turn(text)
		if last != "" {
			said = last
		}
		if len(refusals) == 0 || s.conn.hungUp() || s.ctx.Err() != nil {
			return said, err
		}
		var news []string
		for _, refusal := range refusals {
			if !told[refusal.Command] {
				told[refusal.Command] = true
				news = append(news, fmt.Sprintf("- %s\n  Reason: %s", refusal.Command, refusal.Reason))
			}
		}
		if len(news) == 0 || len(told) > maxRefusals {
			return said, &troubleError{text: fmt.Sprintf("%s kept asking for what was refused: %s", s.Name, refusals[0].Command)}
		}
		text = "This was refused:\n\n" + strings.Join(news, "\n") + "\n\n" + afterRefusal
	}
}

// maxRefusals ends an agent that finds ever new things to be refused.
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
