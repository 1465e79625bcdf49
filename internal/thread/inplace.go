package thread

import (
	"context"
	"errors"

	"swarm/internal/agent"
	"swarm/internal/inplace"
	"swarm/internal/sandbox"
	"swarm/protocol"
	"swarm/protocol/event"
)

// InPlaceJob is the task of `swarm exec`. Its paths are as inplace.ResolvePaths leaves them.
type InPlaceJob struct {
	Task, Model string
	Folder      string
	Exec        event.Exec
	// RunDir, SwarmDirs and Earlier are as in inplace.Options.
	RunDir    string
	SwarmDirs []string
	Earlier   []event.Event
}

// InPlace runs the built-in agent in the user's own folder, and logs each file that it changes.
// The Outcome has no commit, and its Output is the agent's last message.
func (l *Local) InPlace(ctx context.Context, job InPlaceJob, host Host) Outcome {
	r := &running{Local: l, host: host, Job: Job{Task: protocol.Task{Prompt: job.Task, Model: job.Model}, Earlier: job.Earlier}}
	r.place = sandbox.Command{Dir: job.Folder, Cwd: job.Exec.Cwd, UserTree: true, ReadOnly: job.Exec.ReadOnly, ExtraDirs: job.Exec.AllowDirs}
	return outcomeOf(r.runInPlace(ctx, inplace.Options{
		Folder: job.Folder, ExtraDirs: job.Exec.AllowDirs, SwarmDirs: job.SwarmDirs, Repo: l.Repo,
		RunDir: job.RunDir, Events: host.Events, Earlier: job.Earlier,
	}))
}

func (r *running) runInPlace(ctx context.Context, o inplace.Options) (answer string, err error) {
	state, err := r.prepareAgent()
	if err != nil {
		return "", err
	}
	if r.Repo != nil {
		r.place.Git = sandbox.Git{Dir: r.Repo.GitDir, Common: r.Repo.CommonDir}
		if r.Branch, _, err = r.Repo.Refs.Head(ctx); err != nil {
			return "", err
		}
	}
	env, err := inplace.NewEnvironment(ctx, o, r.Sandbox)
	if err != nil {
		return "", err
	}
	r.env = env
	answer, err = r.converse(ctx, agent.Builtin{Client: r.Models}, state)
	return answer, errors.Join(err, env.Close())
}
