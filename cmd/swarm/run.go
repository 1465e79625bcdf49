package main

import (
	"context"
	"errors"
	"math/rand/v2"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"swarm/internal/config"
	"swarm/internal/doctor"
	"swarm/internal/ui"
	"swarm/orchestrator"
	"swarm/protocol/event"
	"swarm/runtime"
)

// addRunFlags adds the flags of every command that runs threads.
func (a *app) addRunFlags(cmd *cobra.Command) {
	addSettingFlags(cmd)
	a.addClusterFlags(cmd)
	a.addOutputFlags(cmd)
}

func addSettingFlags(cmd *cobra.Command) {
	config.AddFlags(cmd.Flags(),
		"jobs", "llm-jobs", "verify", "verify-timeout", "agent", "model", "sub-model", "thread-model",
		"budget", "max-tokens", "max-output-tokens", "max-threads", "max-steps", "max-iterations", "max-depth", "plan-cpu",
		"allow", "auto", "agent-reserve", "no-land", "no-repair", "squash", "no-sandbox")
}

func (a *app) runCommand() *cobra.Command {
	var contextPath string
	var dryRun bool
	cmd := &cobra.Command{
		Use:   "run PLAN [-- ARGS]",
		Short: "Run a plan",
		Example: `  swarm run plan.go --verify "go test ./..."
  swarm run plan.go --dry-run
  swarm run summarise.go --context book.txt -- "Who is the narrator?"`,
		Args: wantArgs(1, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			meta := &event.Meta{Args: args[1:], DryRun: dryRun, Flags: config.Given(cmd.Flags())}
			return a.runPlan(cmd.Context(), args[0], contextPath, meta)
		},
	}
	a.addRunFlags(cmd)
	config.AddFlags(cmd.Flags(), "dirty")
	addContextFlag(cmd, &contextPath)
	cmd.Flags().BoolVar(&dryRun, "dry-run", false, "start no thread: list those that the plan asks for, and the files that they share")
	return cmd
}

func addContextFlag(cmd *cobra.Command, path *string) {
	cmd.Flags().StringVar(path, "context", "", "a `FILE`, a folder or - for swarm.Context to return")
}

func (a *app) runPlan(ctx context.Context, path, contextPath string, meta *event.Meta) error {
	path = a.input(path)
	plan, err := loadPlan(ctx, path, path)
	if err != nil {
		return err
	}
	meta.Mode = event.ModeRun
	if meta.Plan, err = filepath.Abs(path); err != nil {
		return err
	}
	at, input, err := a.begin(ctx, meta, contextPath)
	if err != nil {
		return err
	}
	return a.drive(ctx, at, func(ctx context.Context, run *orchestrator.Run, _ ui.View) *event.Result {
		return run.Plan(ctx, plan, input)
	})
}

// begin makes a new run here, and returns its first attempt and its context.
func (a *app) begin(ctx context.Context, meta *event.Meta, contextPath string) (*attempt, *os.File, error) {
	p, err := a.here(ctx)
	if err != nil {
		return nil, nil, err
	}
	at, err := a.prepare(p, meta)
	if err != nil {
		return nil, nil, err
	}
	// A worker may have agents that this machine has not.
	if err := doctor.KnownAgent(at.settings); err != nil && a.clusterAddress().URL == "" {
		return nil, nil, err
	}
	if at.log, err = p.store.Create(); err != nil {
		return nil, nil, err
	}
	meta.Run, meta.Seed = at.log.ID, rand.Uint32()
	input, err := a.openContext(ctx, at, contextPath)
	if err != nil {
		return nil, nil, errors.Join(err, at.log.Remove())
	}
	return at, input, nil
}

// loadPlan reads and checks a plan, so that a refused one makes no run.
func loadPlan(ctx context.Context, path, name string) (*event.Plan, error) {
	source, err := readPlan(path)
	if err != nil {
		return nil, err
	}
	return &event.Plan{Name: name, Source: string(source)}, runtime.Check(ctx, name, source)
}
