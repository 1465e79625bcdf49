package acp

import (
	"cmp"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"strings"

	"swarm/internal/agent"
	"swarm/internal/login"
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
	login    *login.Loan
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
	if s.login, err = s.lendLogin(); err != nil {
		s.stop(err)
		s.ledger.close()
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
	// died says that the agent could not go on, as opposed to would not. unprompted says that it never had its task.
	died, unprompted bool
	// exited says that all there is to go by is the end of its process, which may have come after the work.
	exited bool
}

func (e *turnError) Error() string { return e.text }

// loginRetries is how often an agent starts again because its login was refreshed under it.
const loginRetries = 2

func (s *session) Prompt(ctx context.Context, text string) (answer string, err error) {
	defer context.AfterFunc(ctx, func() { s.stop(ctx.Err()) })()
	var failure *turnError
	for retries := 0; ; retries++ {
		answer, err = s.attempt(text)
		if s.ctx.Err() != nil {
			return answer, context.Cause(s.ctx)
		}
		if err == nil {
			s.login.Worked()
			return answer, nil
		}
		s.login.Yield()
		if !errors.As(err, &failure) {
			return answer, err
		}
		if !failure.died || retries == loginRetries || !s.login.Replaced(s.ctx) {
			break
		}
		s.job.Events.Emit(&event.Notice{Text: failure.text + "\nIts login has been refreshed meanwhile, so it starts again."})
		s.disconnect()
		s.Resumed = s.Resumed || !failure.unprompted
	}
	// A verify command may pass on half of a task, so it cannot vouch for a turn that is known to be unfinished.
	if !failure.exited || !s.Verified || s.job.Place.ReadOnly {
		return answer, err
	}
	commit, gitErr := s.job.Env.Checkpoint(ctx)
	if gitErr != nil || commit == s.Base {
		return answer, errors.Join(err, gitErr)
	}
	s.job.Events.Emit(&event.Notice{Text: failure.text + "\nIt had changed files, so the task's verify command decides."})
	return answer, nil
}

func (s *session) attempt(text string) (string, error) {
	if s.plain {
		return s.runPlain(s.firstMessage(text))
	}
	return s.converse(text)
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

// converse prompts until a turn ends unpaused, and with no refusal that the agent has not been told about.
func (s *session) converse(text string) (answer string, err error) {
	task, reported := text, map[string]bool{}
	for paused := false; ; {
		if s.ledger.await(paused); s.ctx.Err() != nil {
			return answer, nil
		}
		if s.conn == nil || s.conn.alive.Err() != nil || s.conn.hasExited() {
			s.disconnect()
			if s.conn, err = s.connect(); err != nil {
				return answer, err
			}
			s.Resumed = s.Resumed || paused
			text = s.firstMessage(task)
		}
		last, refusals, err := s.conn.prompt(text)
		answer = cmp.Or(last, answer)
		if paused = errors.Is(err, errPaused); paused {
			text = afterPause
			continue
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

const afterPause = "You were paused while your spending was checked. Go on with the task, and repeat any step that was cancelled. " +
	"If the task is finished, give your final message again."

func (s *session) disconnect() {
	if s.conn != nil {
		s.conn.close()
		s.conn = nil
	}
}

func (s *session) Close() error {
	s.stop(context.Canceled)
	s.disconnect()
	s.ledger.close()
	if err := s.login.Close(); err != nil { // the thread's work is none the worse for it
		s.job.Events.Emit(&event.Notice{Text: err.Error()})
	}
	return nil
}
