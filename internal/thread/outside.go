package thread

import (
	"context"

	"swarm/internal/acp"
	"swarm/internal/agent"
)

// runOutside runs a job whose agent is another program. Its conversation cannot
// be replayed, so on a resume it starts anew, from the files that it had left.
func (r *running) runOutside(ctx context.Context) (Outcome, error) {
	notStarted := func(err error) (Outcome, error) {
		out := outcomeOf("", err)
		out.Commit = r.Partial
		return out, nil
	}
	if err := r.outside.Permit(ctx, r.Task.Agent, r.gate()); err != nil {
		return notStarted(err)
	}
	program, err := r.outside.Find(r.Task.Agent)
	if err != nil {
		return notStarted(err)
	}
	release, err := program.Admit(ctx)
	if err != nil {
		return notStarted(err)
	}
	defer release()
	worker := program.For(acp.Thread{Base: r.Base, Verified: r.Task.Verify != "", Resumed: r.Partial != "" && r.Partial != r.Base})
	return r.inWorktree(ctx, r.Partial, r.conversation(worker, agent.State{}))
}
