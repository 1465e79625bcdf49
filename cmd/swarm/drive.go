package main

import (
	"cmp"
	"context"
	"time"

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
	r.Flags = append(r.Flags, config.Nearest()...)
	return a.drive(ctx, func(ctx context.Context, e *orchestrator.Engine) (*orchestrator.Session, error) {
		return e.Start(ctx, r)
	})
}

// drive opens a session, shows it until it ends, and returns its exit status. Signals interrupt all of that.
func (a *app) drive(ctx context.Context, open func(context.Context, *orchestrator.Engine) (*orchestrator.Session, error)) error {
	e, err := a.engine(ctx)
	if err != nil {
		return err
	}
	ctx, interrupts := watchInterrupts(ctx)
	defer interrupts.stop()
	s, err := open(ctx, e)
	if err != nil {
		return cmp.Or(ctx.Err(), err)
	}

	meta, controls := s.Meta(), ui.Controls{Interrupt: interrupts.raise, CancelThread: s.Cancel}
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
	code := s.Drive(ctx, view.Handle, view.Asker()).Status.ExitCode()
	if err := view.Close(); err != nil {
		a.say(err.Error())
		code = cmp.Or(code, 1)
	}
	// The result stands whatever becomes of the tidying up.
	if err := s.Close(); err != nil {
		a.say("tidying up: " + err.Error())
	}
	if run := s.Stored(); run.IsLong() {
		ui.Summarize(run, time.Now()) // which is kept, so that swarm runs need not read the log
	}
	return exitCode(code)
}
