// Package agent has a model carry out one task in one folder. It knows nothing
// of plans, branches or merging.
//
// [Builtin] is a loop over one list of messages: ask the model, run the tools
// that it calls, and repeat until it calls none (loop.go). Each reply is on
// disk before its tools run, and each batch of results before the next request,
// so [Replay] can rebuild the conversation after a crash and no answer is paid
// for twice (state.go).
//
// The agent changes files only through an [Environment]: a pooled worktree, or
// the user's own folder.
//
// A tool call is first put in our own terms, if the model used another agent's
// (aliases.go). It then passes three checks: its arguments must parse, the
// policy's Gate must allow it, and the sandbox or an os.Root confines it. A
// mistake of the model's goes back to the model. Only a failure of swarm's own,
// a call that must wait for a grant, or the agent's giving up ends the loop.
package agent

import (
	"context"
	"errors"

	"swarm/internal/budget"
	"swarm/internal/filetree"
	"swarm/internal/llm"
	"swarm/internal/policy"
	"swarm/internal/sandbox"
	"swarm/protocol/event"
)

// An Agent is a worker with tools: the built-in one, or an outside program.
type Agent interface {
	Start(ctx context.Context, job Job) (Session, error)
}

// A Session is one conversation about one Job.
type Session interface {
	// Prompt lets the agent work until it has finished, and returns its last
	// message. The first call passes "", which means the job's task, from
	// wherever Job.Resume left off. A later call adds text, such as a failed check.
	// [Outcome] tells the errors apart.
	Prompt(ctx context.Context, text string) (string, error)
	Close() error
}

// A Handover is a Session that another model can take over.
type Handover interface {
	// LastTry is Prompt, answered by Job.RepairModel.
	LastTry(ctx context.Context, text string) (string, error)
}

// A Job is a task, and all that an agent may use for it.
type Job struct {
	Task    string
	Context string
	Files   []string // hints
	Branch  string
	// Verify must pass for the task to be done, and RunVerify for it to be merged.
	Verify, RunVerify string
	Around            Surroundings

	Model, RepairModel string
	Effort             string // "" is the run's
	MaxSteps           int    // over all attempts; 0 is no cap

	// Place is where the agent works, and each of its commands starts as a copy
	// of it. Its Dir, Cwd, ExtraDirs and ReadOnly bind the file tools too.
	Place sandbox.Command
	// NoSandbox says that nothing holds a command to Place.
	NoSandbox bool

	Env    Environment
	Gate   *policy.Gate
	Meter  budget.Meter
	Events event.Sink
	Inbox  Inbox // may be nil

	// Resume is what earlier attempts did. The folder must be as it was at Resume.Commit.
	Resume State
}

// An Inbox returns what the user has told an agent since the message with this number.
type Inbox func(after int) []*event.Message

// Surroundings are what an agent is told of the run that its task is part of.
type Surroundings struct {
	Goal string `json:"goal,omitzero"` // in the user's words
	// Beside are some of the threads whose work this one cannot see, and Others counts the rest.
	Beside []Neighbour `json:"beside,omitempty"`
	Others int         `json:"others,omitzero"`
}

// A Neighbour is another thread of the run.
type Neighbour struct {
	Name  string   `json:"name"`
	Files []string `json:"files,omitempty"`
}

// An Environment carries out what an agent does to its folder. call is the tool call's ID.
type Environment interface {
	// Run runs a command as sandbox.Sandbox does.
	Run(ctx context.Context, call string, c sandbox.Command) (int, error)
	// Write calls write, which changes the file at this absolute path.
	Write(ctx context.Context, call, path string, write func()) error
	// Excludes says what git ignores in one of the job's folders.
	Excludes(ctx context.Context, dir string) (filetree.Excludes, error)
	// Checkpoint saves the folder after tools may have changed it, and returns the commit if it made one.
	Checkpoint(ctx context.Context) (commit string, err error)
	// RollsBack reports whether a resume puts the folder back to its last
	// checkpoint. If not, a call that may have changed files never runs twice.
	RollsBack() bool
}

// Direct is the agent "direct-llm": one call, with no tools and no folder. Of a
// Job it uses the task, context, file hints, model, effort, Meter, Events and Resume.
func Direct(ctx context.Context, client *llm.Client, job Job) (string, error) {
	if len(job.Resume.history) > 0 {
		answer, _ := job.Resume.answer()
		return answer, nil
	}
	job.Branch, job.RunVerify, job.Around = "", "", Surroundings{}
	answer, err := client.Query(ctx, llm.Query{Model: job.Model, Effort: job.Effort, Instruction: job.Brief(), Meter: job.Meter})
	if err != nil {
		return "", err
	}
	err = job.Resume.record(job.Events, event.AgentStep{}, llm.Message{Role: llm.RoleAssistant, Content: answer})
	job.Events.Emit(&event.Text{Text: answer})
	return answer, err
}

// ErrRepeating ends an agent that keeps taking the same steps with the same results.
var ErrRepeating = errors.New("the agent kept repeating itself, and was stopped")

// ErrGaveUp ends an agent that says it cannot do its task. It is wrapped with the agent's reason.
var ErrGaveUp = errors.New("the agent gave up")

// Outcome says what an error from a Session means for its thread.
func Outcome(err error) (event.ThreadStatus, *event.BlockedOn) {
	if blocked, ok := errors.AsType[*policy.BlockedError](err); ok {
		return event.ThreadBlocked, blocked.On()
	}
	switch {
	case err == nil:
		return event.ThreadDone, nil
	case errors.As(err, new(*budget.ExceededError)): // money, tokens, steps or a provider's quota
		return event.ThreadBudget, nil
	case errors.Is(err, context.DeadlineExceeded):
		return event.ThreadTimeout, nil
	case errors.Is(err, context.Canceled):
		return event.ThreadCancelled, nil
	default:
		return event.ThreadFailed, nil
	}
}
