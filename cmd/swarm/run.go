package main

import (
	"context"
	"errors"
	"path/filepath"
	"strconv"

	"github.com/spf13/cobra"

	"swarm/internal/config"
	"swarm/orchestrator"
	"swarm/protocol/event"
)

// addRunFlags adds the flags of every command that runs threads.
func (a *app) addRunFlags(cmd *cobra.Command) {
	addSettingFlags(cmd)
	cmd.Flags().Func("sample", "run only `N` agents, spread over their batch, and land nothing; swarm resume does the rest", func(value string) error {
		if a.sample, _ = strconv.Atoi(value); a.sample < 1 {
			return errors.New("it must be a number, 1 or more")
		}
		return nil
	})
	a.addPullRunFlags(cmd)
	a.addClusterFlags(cmd)
	a.addOutputFlags(cmd)
}

func addSettingFlags(cmd *cobra.Command) {
	config.AddFlags(cmd.Flags(),
		"jobs", "llm-jobs", "verify", "verify-timeout", "agent", "model", "sub-model", "thread-model", "repair-model", "effort",
		"budget", "max-tokens", "max-output-tokens", "max-threads", "max-steps", "max-iterations", "max-depth", "plan-cpu",
		"allow", "auto", "agent-reserve", "no-land", "no-repair", "no-sandbox")
	addCommitFlags(cmd)
}

func addCommitFlags(cmd *cobra.Command) {
	config.AddFlags(cmd.Flags(), "history", "message", "squash", "signoff", "no-hook")
}

func runCommand(a *app) *cobra.Command {
	var dryRun bool
	cmd := &cobra.Command{
		Use:   "run PLAN [-- ARGS]",
		Short: "Run a plan",
		Example: `  swarm run plan.go --verify "go test ./..."
  swarm run plan.go --sample 5
  swarm run summarise.go --context book.txt -- "Who is the narrator?"`,
		Args: wantArgs(1, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			return a.runPlan(cmd.Context(), args[0], orchestrator.Request{Overrides: a.overrides(cmd), Meta: event.Meta{Args: args[1:], DryRun: dryRun}})
		},
	}
	a.addRunFlags(cmd)
	a.addReposFlag(cmd)
	config.AddFlags(cmd.Flags(), "dirty")
	a.addContextFlag(cmd)
	cmd.Flags().BoolVar(&dryRun, "dry-run", false, "start no thread: list those that the plan asks for, and the files that they share")
	return cmd
}

func (a *app) addContextFlag(cmd *cobra.Command) {
	cmd.Flags().StringVar(&a.context, "context", "", "a `FILE`, a folder or - for swarm.Context to return")
}

func (a *app) runPlan(ctx context.Context, path string, r orchestrator.Request) (err error) {
	path = a.input(path)
	if r.Plan, err = orchestrator.ReadPlan(path); err != nil {
		return err
	}
	r.Meta.Mode = event.ModeRun
	if r.Meta.Plan, err = filepath.Abs(path); err != nil {
		return err
	}
	return a.start(ctx, r)
}
