package main

import (
	"cmp"
	"context"

	"github.com/spf13/cobra"

	"swarm/internal/config"
	"swarm/internal/input"
	"swarm/internal/ui"
	"swarm/orchestrator"
	"swarm/protocol/event"
)

// overrides are what a command's flags give an attempt.
func (a *app) overrides(cmd *cobra.Command) orchestrator.Overrides {
	o := orchestrator.Overrides{Flags: config.Here(config.Given(cmd.Flags())), Sample: a.sample, Rebase: a.rebase}
	if a.publishes {
		o.Pulls = &a.pulls
	}
	if a.context != "" {
		o.Context = &input.Source{Path: a.input(a.context), Stdin: a.stdin}
	}
	if cmd.Flags().Lookup("cluster") != nil {
		o.Cluster, o.NoCluster = a.clusterAddress(), a.cluster.URL == noCluster
	}
	return o
}

// start makes a new run here, and drives it.
func (a *app) start(ctx context.Context, r orchestrator.Request) error {
	if a.repos != "" {
		return a.startSet(ctx, r)
	}
	r.Flags = append(r.Flags, config.Nearest()...)
	return a.converse(ctx, r.Overrides, func(ctx context.Context, e *orchestrator.Engine) (*orchestrator.Session, error) {
		return e.Start(ctx, r)
	})
}

// An opener opens a session.
type opener func(context.Context, *orchestrator.Engine) (*orchestrator.Session, error)

// ended is how a session ended.
type ended struct {
	meta   event.Meta
	status event.Status
	code   exitCode
}

// finished reports whether it did all that it could, and so needs nothing from the user.
func (e ended) finished() bool {
	return e.status == event.Done || e.status == event.Partial || e.status == event.Sampled
}

// drive opens a session, shows it until it ends, and returns its exit status. Signals interrupt all of that.
func (a *app) drive(ctx context.Context, open opener) error {
	end, err := a.attempt(ctx, open)
	return cmp.Or[error](err, end.code)
}

// attempt is drive for a caller that goes on. Its error is that no session could be opened.
func (a *app) attempt(ctx context.Context, open opener) (ended, error) {
	e, err := a.engine(ctx)
	if err != nil {
		return ended{}, err
	}
	ctx, interrupts := watchInterrupts(ctx)
	defer interrupts.stop()
	s, err := open(ctx, e)
	if err != nil {
		return ended{}, cmp.Or(ctx.Err(), err)
	}

	meta, controls := s.Meta(), ui.Controls{Interrupt: interrupts.raise, CancelThread: s.Cancel, Tell: s.Tell}
	if repo := s.Engine().Repo; repo != nil {
		controls.Diff = repo.Diffs.Diff
	}
	view := ui.New(ui.Options{
		Stdin: a.stdin, Stdout: a.stdout, Stderr: a.stderr, Quiet: a.quiet, Earlier: s.Earlier(), Controls: controls,
		JSON: a.json || meta.Mode == event.ModeExec && !s.OnlyLands(), IncludeThinking: meta.Exec.IncludeThinking,
	})
	interrupts.onSecond(func() {
		s.Abandon()
		_ = view.Close() // there is no time left to report anything
	})
	if view.Asker() != nil && !a.yes {
		s.AskBeforeAgents(view.Propose)
	}
	keepLastSummary := ui.KeepSummary(s.Stored(), s.View)
	result := s.Drive(ctx, view.Handle, view.Asker())
	code := result.Status.ExitCode()
	if err := view.Close(); err != nil {
		a.say(err.Error())
		code = cmp.Or(code, 1)
	}
	// The result stands whatever becomes of the tidying up.
	if err := s.Close(); err != nil {
		a.say("tidying up: " + err.Error())
	}
	keepLastSummary()
	if result.Sample != nil && !a.json && !a.quiet {
		a.showSample(ctx, s.ID())
	}
	return ended{meta, result.Status, exitCode(code)}, nil
}
