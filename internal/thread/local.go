package thread

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"time"

	"swarm/internal/acp"
	"swarm/internal/agent"
	"swarm/internal/awake"
	"swarm/internal/config"
	"swarm/internal/filetree"
	"swarm/internal/llm"
	"swarm/internal/policy"
	"swarm/internal/sandbox"
	"swarm/internal/text"
	"swarm/protocol/event"
	"swarm/worktree"
	"swarm/worktree/pool"
)

// Options are what a Local works with.
type Options struct {
	Repo     *worktree.Repo // nil outside a repository, where only direct-llm and InPlace work
	Settings config.Settings
	Grants   *policy.RunGrants
	Models   *llm.Client
	Sandbox  *sandbox.Sandbox
	// PoolDir holds each repository's pool of worktrees, and ScratchDir each running thread's /tmp.
	PoolDir, ScratchDir string
	// KeptDir gets a folder for each thread that has written what no commit can hold.
	KeptDir string
	// AuditLog gets a line for each ask that is answered automatically.
	AuditLog string
	// Events takes what belongs to no one job, such as the setup command.
	Events event.Sink
}

// Local runs jobs on this machine.
type Local struct {
	Options
	outside *acp.Agents
	warm    sync.Once
	room    roomWatch

	opening sync.Mutex
	pools   *pools // nil until a job needs a worktree

	explaining sync.Mutex
	explained  []string
}

// NewLocal returns a runner. It makes no worktree until a job needs one. Call Close, if Run was called.
func NewLocal(o Options) *Local {
	project := sandbox.Project{Env: o.Settings.Env, PassEnv: o.Settings.PassEnv, Read: o.Settings.Read}
	if o.Repo != nil {
		project.Checkout = o.Repo.Root
	}
	o.Sandbox = o.Sandbox.For(project)
	return &Local{Options: o, outside: acp.New(acp.Options{Settings: o.Settings, Models: o.Models, Sandbox: o.Sandbox, AuditLog: o.AuditLog})}
}

// Salvage commits the work of threads whose process was killed, to their branches.
func (l *Local) Salvage(ctx context.Context) error {
	if l.Repo == nil {
		return nil
	}
	left := l.newPool(pool.Options{})
	_, err := left.Salvage(ctx)
	return errors.Join(err, left.Close())
}

// Close gives up the worktrees. Every job must have ended.
func (l *Local) Close() error {
	err := filetree.RemoveAll(l.ScratchDir)
	if l.pools != nil {
		err = errors.Join(err, l.pools.close())
	}
	return errors.Join(err, l.Sandbox.Close())
}

// running is one job under way.
type running struct {
	*Local
	Job
	host Host

	tree  *pool.Worktree    // nil for direct-llm, and in place
	env   agent.Environment // nil for direct-llm
	place sandbox.Command   // each command starts as a copy of this
	// saved is the commit made before verify ran. While it is set, the worktree holds nothing else to keep.
	saved *pool.Committed
}

func (l *Local) run(ctx context.Context, job Job, host Host) (Outcome, error) {
	r := &running{Local: l, Job: job, host: host}
	var out Outcome
	var err error
	switch {
	case job.Regenerates:
		out, err = r.inWorktree(ctx, "", r.regenerate)
	case job.Check:
		l.warmUp(ctx, job.Task.Command)
		out, err = r.inWorktree(ctx, "", r.check)
	case job.Shell:
		out, err = r.inWorktree(ctx, "", r.capture)
	case job.Task.Command != "":
		out, err = r.inWorktree(ctx, "", r.command)
	case job.Task.Agent == Builtin:
		out, err = r.runBuiltin(ctx)
	case job.Task.Agent == DirectLLM:
		out, err = r.runDirect(ctx)
	default:
		out, err = r.runOutside(ctx)
	}
	if err != nil && ctx.Err() != nil && errors.Is(err, ctx.Err()) {
		return Outcome{Status: event.ThreadCancelled, Commit: job.Partial, Error: "cancelled"}, nil
	}
	return out, err
}

// work is what a job does once it has its place. Its results are those of Runner.Run.
type work func(context.Context) (Outcome, error)

// inWorktree runs do in a worktree that holds checkpoint, if that is set, and commits what it leaves.
func (r *running) inWorktree(ctx context.Context, checkpoint string, do work) (out Outcome, err error) {
	if _, err := r.Sandbox.Level(ctx); err != nil {
		return Outcome{}, err
	}
	pools, err := r.openPools(ctx, r.Base)
	if err != nil {
		return Outcome{}, err
	}
	from := pools.threads
	if r.Check {
		from = pools.checks
	}
	lease := pool.Lease{Base: r.Base, Checkpoint: checkpoint, TrackedOnly: r.Check && !r.Regenerates}
	if !r.Check && !r.Task.ReadOnly {
		lease.Branch, lease.KeepIn = r.Branch, r.keptDir()
	}
	if r.tree, err = from.Acquire(ctx, lease); err != nil {
		return Outcome{}, err
	}
	defer r.tree.Release()
	r.env, r.place = pooled{r}, commandIn(r.tree.Dirs)
	r.place.ReadOnly = r.Task.ReadOnly
	if r.Check {
		r.place.Cache = sandbox.VerdictCache
	}
	if err := os.MkdirAll(r.ScratchDir, 0o700); err != nil {
		return Outcome{}, err
	}
	if r.place.Scratch, err = os.MkdirTemp(r.ScratchDir, r.ID); err != nil {
		return Outcome{}, err
	}
	defer func() { err = errors.Join(err, filetree.RemoveAll(r.place.Scratch)) }()
	r.place.Alone = r.Task.Command != "" && r.Task.Verify == "" && !r.Check

	out, err = r.withRoom(ctx, func(ctx context.Context) (Outcome, error) { return r.timed(ctx, do) })
	if r.Check && out.Status == event.ThreadDone && err == nil {
		committed, err := r.tree.Finish(ctx, "What a check left")
		out.Commit = committed.Commit
		return out, err
	}
	if lease.Branch == "" {
		return out, err
	}
	if r.saved == nil {
		committed, commitErr := r.tree.Finish(ctx, r.Message)
		r.saved = &committed
		if commitErr != nil {
			err = errors.Join(err, fmt.Errorf("committing the work of %s: %w. It is kept for swarm resume", r.ID, commitErr))
		}
	}
	return r.withCommit(out), err
}

// timed runs do under the task's time limit.
func (r *running) timed(ctx context.Context, do work) (Outcome, error) {
	limit := time.Duration(r.Task.TimeoutMS) * time.Millisecond
	ctx, cancel := awake.WithTimeout(ctx, limit)
	defer cancel()
	out, err := do(ctx)
	switch out.Status {
	case event.ThreadTimeout:
		out.Error = fmt.Sprintf("timed out after %s", limit)
	case event.ThreadCancelled:
		out.Error = "cancelled"
	}
	return out, err
}

// withCommit adds what was committed to an outcome.
func (r *running) withCommit(out Outcome) Outcome {
	out.Commit = r.saved.Commit
	if lost := r.saved.Lost; len(lost) > 0 && out.Status == event.ThreadDone {
		out.Status = event.ThreadFailed
		out.Error = fmt.Sprintf("a commit cannot hold %s: they are inside a submodule, git forbids their names, or they are copies of your ignored files. "+
			"Their copies are in %s. To change a submodule, run swarm in it", text.List(lost, 10), r.keptDir())
	} else if dropped := r.saved.Dropped; len(dropped) > 0 {
		r.host.Events.Emit(&event.Notice{Text: fmt.Sprintf(
			"the commit of %s leaves out what is no plain file, or a nested repository's history: %s", r.ID, text.List(dropped, 10))})
	}
	if kept := r.saved.StillTracked; len(kept) > 0 && out.Status == event.ThreadDone {
		r.host.Events.Emit(&event.Notice{Text: fmt.Sprintf(
			"%s took files out of git's index that stay tracked, since it neither deleted nor ignored them: %s", r.ID, text.List(kept, 10))})
	}
	return out
}

// outcomeOf is the outcome of work that stopped with err, which may be nil.
func outcomeOf(output string, err error) Outcome {
	out := Outcome{Output: output}
	out.Status, out.BlockedOn = agent.Outcome(err)
	if err != nil {
		out.Error = err.Error()
	}
	return out
}

func (r *running) keptDir() string {
	if r.KeptDir == "" {
		return ""
	}
	return filepath.Join(r.KeptDir, r.ID)
}
