package thread

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"swarm/internal/acp"
	"swarm/internal/agent"
	"swarm/internal/filetree"
	"swarm/internal/policy"
	"swarm/internal/review"
	"swarm/internal/sandbox"
)

// verifyRetries is how often work that strays, or fails Task.Verify, goes back to the agent.
const verifyRetries = 2

// repairModel returns the model that takes the job's last try, or "" if that is the job's own.
func (r *running) repairModel() string {
	if r.Task.Agent != Builtin || r.Settings.RepairModel == r.Task.Model {
		return ""
	}
	return r.Settings.RepairModel
}

// prepareAgent checks the task's models, and returns where earlier attempts left the conversation.
func (r *running) prepareAgent() (agent.State, error) {
	for _, model := range []string{r.Task.Model, cmp.Or(r.repairModel(), r.Task.Model)} {
		if _, err := r.Models.Resolve(model); err != nil {
			return agent.State{}, err
		}
	}
	state, err := agent.Replay(r.Earlier)
	if err != nil {
		return state, fmt.Errorf("resuming %s: %w", cmp.Or(r.ID, "the run"), err)
	}
	return state, nil
}

func (r *running) runBuiltin(ctx context.Context) (Outcome, error) {
	state, err := r.prepareAgent()
	if err != nil {
		return Outcome{}, err
	}
	if r.Redo {
		state.Commit = r.Partial
	}
	// The calls after its last checkpoint run again.
	return r.inWorktree(ctx, state.Commit, r.conversation(agent.Builtin{Client: r.Models}, state))
}

func (r *running) runDirect(ctx context.Context) (Outcome, error) {
	if r.Task.Verify != "" {
		return outcomeOf("", errors.New("direct-llm has no worktree, so its task can have no Verify")), nil
	}
	state, err := r.prepareAgent()
	if err != nil {
		return Outcome{}, err
	}
	return r.timed(ctx, func(ctx context.Context) (Outcome, error) {
		return outcomeOf(agent.Direct(ctx, r.Models, r.agentJob(state))), nil
	})
}

// runOutside runs a job whose agent is another program. Its conversation cannot
// be replayed, so on a resume it starts anew, from the files that it had left.
func (r *running) runOutside(ctx context.Context) (Outcome, error) {
	program, err := r.outside.Acquire(ctx, r.Task.Agent, r.gate())
	if err != nil {
		out := outcomeOf("", err)
		out.Commit = r.Partial
		return out, nil
	}
	defer program.Release()
	program.Thread = acp.Thread{Base: r.Base, Verified: r.Task.Verify != "", Resumed: r.Partial != "" && r.Partial != r.Base}
	return r.inWorktree(ctx, r.Partial, r.conversation(program, agent.State{}))
}

// conversation is converse as a job's work: no failure of the agent's ends the run.
func (r *running) conversation(worker agent.Agent, state agent.State) work {
	return func(ctx context.Context) (Outcome, error) { return outcomeOf(r.converse(ctx, worker, state)), nil }
}

// converse lets the agent work until no fault is found, and returns its last message.
func (r *running) converse(ctx context.Context, worker agent.Agent, state agent.State) (answer string, err error) {
	session, err := worker.Start(ctx, r.agentJob(state))
	if err != nil {
		return "", err
	}
	defer func() { err = errors.Join(err, session.Close()) }()

	// A thread that used up its tries and is resumed gets as many again.
	tries := state.FollowUps % verifyRetries
	repairer, _ := session.(agent.Handover) // every session that has a repair model is one
	ask, prompt, inLastTry := session.Prompt, r.untoldFeedback(), state.InLastTry
	if prompt != "" {
		tries, inLastTry = 0, false
	}
	for ; ; tries++ {
		r.saved = nil
		answer, err = ask(ctx, prompt)
		switch stuck := errors.Is(err, agent.ErrGaveUp) || errors.Is(err, agent.ErrRepeating); {
		case stuck && r.repairModel() != "" && !inLastTry:
			prompt = fmt.Sprintf("So far another model has worked on this task, and %v. You have the last try. Check its work, and finish the task if that can be done.", err)
			tries = verifyRetries - 1
		case err != nil:
			return answer, err
		default:
			if prompt, err = r.findFault(ctx); prompt == "" || tries == verifyRetries {
				return answer, err
			}
		}
		ask, inLastTry = session.Prompt, r.repairModel() != "" && tries == verifyRetries-1
		if inLastTry {
			ask = repairer.LastTry
		}
	}
}

// findFault checks an agent's work. If there is a fault that the agent could mend, it returns what to tell it too.
func (r *running) findFault(ctx context.Context) (prompt string, err error) {
	if err = r.keepInBounds(ctx); errors.Is(err, ErrStrayed) {
		return fmt.Sprintf("Your work cannot be taken: %v.\n\nPut those files back as they are in commit %s, and remove those that it lacks.", err, r.Since), err
	}
	if err != nil || r.Task.Verify == "" {
		return "", err
	}
	printed, err := r.verify(ctx)
	if errors.As(err, new(*exitError)) {
		prompt = fmt.Sprintf("The task is done only when this command passes, and it fails:\n\n    %s\n\n%s\n\nMend the cause. Do not weaken the check.", r.Task.Verify, printed)
	}
	return prompt, err
}

func (r *running) agentJob(state agent.State) agent.Job {
	job := agent.Job{
		Task: r.Task.Prompt, Context: r.Task.Context, Files: r.Task.Files, Branch: r.Branch,
		Around: r.Around, Verify: r.Task.Verify, Model: r.Task.Model, RepairModel: r.repairModel(), Effort: r.Task.Effort,
		MaxSteps: r.Settings.MaxSteps, NoSandbox: r.Settings.NoSandbox,
		Place: r.place, Env: r.env, Gate: r.gate(), Meter: r.host.Meter, Events: r.host.Events, Inbox: r.host.Inbox, Resume: state,
	}
	if len(r.Task.Scope) > 0 {
		job.Task += "\n\nChange no file outside these: " + strings.Join(r.Task.Scope, ", ")
	}
	if r.Task.Agent == Builtin { // its steps add up over its redos
		job.MaxSteps *= 1 + len(r.Feedback)
	}
	if len(r.Feedback) > 0 {
		job.Task += "\n\n" + strings.Join(r.feedback(), "\n\n")
	}
	if r.tree != nil && !r.Task.ReadOnly { // no other work is merged
		job.RunVerify = r.Settings.Verify
	}
	if r.Settings.Auto {
		reviewer := review.Model{Client: r.Models, Settings: r.Settings, Meter: r.host.Meter}
		job.Gate = job.Gate.WithAuto(policy.Auto{Task: job.Task, Reviewer: reviewer, AuditLog: r.AuditLog})
	}
	return job
}

func (r *running) gate() *policy.Gate {
	scope := policy.Scope{Root: r.place.Dir, SeenAt: r.Sandbox.WorkDir(r.place.Dir), UserTree: r.place.UserTree, ExtraDirs: r.place.ExtraDirs, ReadOnly: r.place.ReadOnly}
	return policy.NewGate(policy.GateOptions{Thread: r.ID, Grants: r.Grants, Scope: scope, Events: r.host.Events, Asker: r.host.Asker})
}

// pooled is the agent.Environment of a thread: its worktree, whose checkpoints are commits on its branch.
type pooled struct{ *running }

func (p pooled) Run(ctx context.Context, _ string, c sandbox.Command) (int, error) {
	return p.Sandbox.Run(ctx, c)
}

func (pooled) Write(_ context.Context, _, _ string, write func()) error {
	write()
	return nil
}

func (p pooled) Excludes(ctx context.Context, dir string) (filetree.Excludes, error) {
	return p.Repo.Excludes(ctx, dir, p.Base)
}

func (p pooled) Checkpoint(ctx context.Context) (string, error) {
	committed, err := p.tree.Commit(ctx, p.Message)
	return committed.Commit, err
}

func (pooled) RollsBack() bool { return true }
