// Package thread runs one thread: a task and a base commit in; events, then a
// commit out.
//
// Runner is all that the orchestrator knows of where a thread runs. Local is
// the one that does the work, in a pooled worktree and the sandbox. A runner
// knows nothing of plans or of merging, and never reaches another thread. For `swarm exec`,
// [Local.InPlace] runs the same agent in the user's own folder.
package thread

import (
	"context"

	"swarm/internal/agent"
	"swarm/internal/budget"
	"swarm/internal/policy"
	"swarm/protocol"
	"swarm/protocol/event"
)

// The agents that are part of swarm.
const (
	Builtin   = "builtin"
	DirectLLM = protocol.DirectLLM
)

// Runner runs jobs, from any number of goroutines.
type Runner interface {
	// Run returns once whatever the job left is committed to its branch, also
	// when ctx ends. A job that goes wrong is an Outcome. An error means that
	// no job can go well (no sandbox, no model, a full disk) and ends the run.
	Run(ctx context.Context, job Job, host Host) (Outcome, error)
}

// Remote is a Runner whose jobs wait their turn elsewhere, and outlive this process.
type Remote interface {
	Runner
	// Collect resumes the jobs that earlier attempts left under way, so that
	// what they spend is counted before anything else starts. hostOf takes a
	// thread's ID. dismiss ends those that Run has not been asked for.
	Collect(ctx context.Context, hostOf func(id string) Host) (dismiss func())
}

// Job is the work of one thread, or one run of the verify command.
type Job struct {
	// ID is the thread's, and Key names the request in every attempt at the run.
	ID, Key string
	// Task has its agent, model and timeout filled in.
	Task protocol.Task
	Base string
	// Since is as in Bounds.
	Since string `json:",omitzero"`
	// Branch takes the commit, and Message describes it.
	Branch, Message string
	// Around is for the agent to read.
	Around agent.Surroundings `json:",omitzero"`
	// Check makes this a run of the verify command, and Output is what it printed. If it
	// passes, Commit holds what it did to tracked files, and is on no branch.
	Check bool
	// Regenerates makes a Check one of a command of [regenerate], whose new files count too.
	Regenerates bool
	// Shell makes this a plan's Shell call. It has no Branch, and its result is Outcome.Printed.
	Shell bool `json:",omitzero"`

	// Earlier holds the events of an agent that is to go on where it stopped,
	// and Partial the commit with what it had done by then.
	Earlier []event.Event
	Partial string
	// Feedback is what the user has said of the thread's work so far. With Redo, the
	// agent has yet to answer it, and Partial counts in place of any checkpoint in Earlier.
	Feedback []string `json:",omitempty"`
	Redo     bool     `json:",omitzero"`
}

// Host is the run, as a job sees it.
type Host struct {
	Events event.Sink
	Meter  budget.Meter
	Asker  policy.Asker // nil if there is no one to ask
	Inbox  agent.Inbox  // nil on a cluster's worker
	// Start, if set, is for a Remote to call when a worker takes the job. An
	// error means that the budget has run out while the job waited.
	Start func(worker string) error
}

// Outcome is how a job ended.
type Outcome struct {
	Status event.ThreadStatus `json:"status"`
	// Commit holds what the job left. It is the base if that is nothing.
	Commit    string           `json:"commit"`
	Output    string           `json:"output"`
	Truncated bool             `json:"truncated,omitzero"`
	Error     string           `json:"error,omitzero"`
	BlockedOn *event.BlockedOn `json:"blocked_on,omitzero"`
	// SetupFailed says that a Check's Output is setup's, and that verify did not run.
	SetupFailed bool `json:"setup_failed,omitzero"`
	// Missing is a program that a Check failed for want of, and that is no part of the repository.
	Missing string `json:"missing,omitzero"`
}
