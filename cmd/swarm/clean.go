package main

import (
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"swarm/orchestrator"
)

func cleanCommand(a *app) *cobra.Command {
	var age time.Duration
	var force bool
	cmd := &cobra.Command{
		Use:   "clean [RUN]",
		Short: "Free worktrees, merged branches and old runs",
		Long: `Clean removes this repository's idle worktrees and build cache, the branches of runs that your branch already holds,
and the logs of finished runs that are old. Unmerged work and unfinished runs stay, unless --force is given.
A run that is named, or --force, needs no age.`,
		Example: `  swarm clean
  swarm clean --older-than 24h
  swarm clean k3f9qa --force`,
		Args: wantArgs(0, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if !cmd.Flags().Changed("older-than") && (force || len(args) > 0) {
				age = 0
			}
			e, err := a.engine(cmd.Context())
			if err != nil {
				return err
			}
			c, err := e.Clean(cmd.Context(), orchestrator.CleanOptions{Run: runID(args), Before: time.Now().Add(-age), Force: force})
			if err == nil || c != (orchestrator.Cleaned{}) {
				a.say(fmt.Sprintf("removed worktrees: %d, branches: %d, runs: %d", c.Worktrees, c.Branches, c.Runs))
			}
			return err
		},
	}
	cmd.Flags().DurationVar(&age, "older-than", 7*24*time.Hour, "the age at which a run's log goes")
	cmd.Flags().BoolVarP(&force, "force", "f", false, "also delete unmerged branches and unfinished runs")
	return cmd
}
