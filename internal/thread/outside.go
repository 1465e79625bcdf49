package thread

import (
	"context"

	"swarm/internal/acp"
	"swarm/internal/agent"
)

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
