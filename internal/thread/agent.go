package thread

import (
	"context"
	"errors"
	"fmt"

	"swarm/internal/agent"
	"swarm/internal/budget"
	"swarm/internal/policy"
	"swarm/internal/review"
)

// verifyRetries is how often a failure of Task.Verify goes back to the agent.
const verifyRetries = 2

func (r *running) pickAgent() (agent.Agent, error) {
	if r.Task.Agent == Builtin {
		return agent.Builtin{Client: r.Models}, nil
	}
	if r.Task.Verify != "" {
		return nil, errors.New("direct-llm has no worktree, so its task can have no Verify")
	}
	return agent.Direct{Client: r.Models}, nil
}

func (r *running) runAgent(ctx context.Context) (Outcome, error) {
	if r.Task.Agent != Builtin && r.Task.Agent != DirectLLM {
		return r.runOutside(ctx)
	}
	worker, err := r.pickAgent()
	if err != nil {
		return ended("", err), nil
	}
	model, err := r.Models.Resolve(r.Task.Model)
	if err == nil {
		err = model.CheckBudget(budget.CapsFrom(r.Settings))
	}
	if err != nil {
		return Outcome{}, err
	}
	state, err := agent.Replay(r.Earlier)
	if err != nil {
		return Outcome{}, fmt.Errorf("resuming %s: %w", r.ID, err)
	}
	do := func(ctx context.Context) (Outcome, error) { return ended(r.converse(ctx, worker, state)), nil }
	if r.Task.Agent == DirectLLM {
		return r.timed(ctx, do)
	}
	return r.inWorktree(ctx, state.Commit, do) // calls after its last checkpoint run again
}

// converse lets the agent work until the task's verify command passes, and returns its last message.
func (r *running) converse(ctx context.Context, worker agent.Agent, state agent.State) (said string, err error) {
	session, err := worker.Start(ctx, r.agentJob(state))
	if err != nil {
		return "", err
	}
	defer func() { err = errors.Join(err, session.Close()) }()

	// A thread that used up its tries and is resumed gets as many again.
	tries := state.FollowUps % verifyRetries
	for prompt := ""; ; tries++ {
		r.saved = nil
		if said, err = session.Prompt(ctx, prompt); err != nil || r.Task.Verify == "" {
			return said, err
		}
		printed, err := r.verify(ctx)
		if !errors.As(err, new(*exitError)) || tries == verifyRetries {
			return said, err
		}
		prompt = fmt.Sprintf("The task is done only when this command passes, and it fails:\n\n    %s\n\n%s\n\nMend the cause. Do not weaken the check.", r.Task.Verify, printed)
	}
}

func (r *running) agentJob(state agent.State) agent.Job {
	job := agent.Job{
		Task: r.Task.Prompt, Context: r.Task.Context, Files: r.Task.Files, Branch: r.Branch,
		Model: r.Task.Model, MaxSteps: r.Settings.MaxSteps,
		Place: r.place, Sandbox: r.Sandbox, Meter: r.host.Meter, Events: r.host.Events, Resume: state,
	}
	if r.tree == nil {
		return job
	}
	job.Gate = r.gate(policy.Scope{Root: r.tree.Path})
	if r.Settings.Auto {
		reviewer := review.Model{Client: r.Models, Settings: r.Settings, Meter: r.host.Meter}
		job.Gate = job.Gate.WithAuto(policy.Auto{Task: job.Task, Reviewer: reviewer, AuditLog: r.AuditLog})
	}
	if !r.Task.ReadOnly {
		job.Checkpoint = func(ctx context.Context) (string, error) {
			committed, err := r.tree.Commit(ctx, r.Message)
			return committed.Commit, err
		}
	}
	return job
}

func (r *running) gate(scope policy.Scope) *policy.Gate {
	return policy.NewGate(policy.GateOptions{Thread: r.ID, Grants: r.Grants, Scope: scope, Events: r.host.Events, Asker: r.host.Asker})
}
