package main

import (
	"context"

	"github.com/spf13/cobra"

	"swarm/orchestrator"
)

func resumeCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "resume [RUN]",
		Short: "Go on with a run, repeating nothing that it finished",
		Long: `Resume runs the plan again, as its file is now, and answers each call that finished from the run's log.
The run keeps its flags, and those given here add to them.`,
		Example: `  swarm resume
  swarm resume k3f9qa --budget 25
  swarm resume --allow network
  git pull && swarm resume --rebase`,
		Args: wantArgs(0, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			return a.drive(cmd.Context(), func(ctx context.Context, e *orchestrator.Engine) (*orchestrator.Session, error) {
				return e.Resume(ctx, runID(args), a.overrides(cmd))
			})
		},
	}
	a.addRunFlags(cmd)
	a.addContextFlag(cmd)
	cmd.Flags().BoolVar(&a.rebase, "rebase", false, "go on from your HEAD as it is now: keep the agents' work, and repair what conflicts")
	return cmd
}
