package main

import (
	"context"

	"github.com/spf13/cobra"

	"swarm/internal/config"
	"swarm/orchestrator"
)

func landCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "land [RUN]",
		Short: "Move your branch to what a run has merged, finished or not",
		Long: `Land takes a run's result as it is. It goes on top of the branch that you are on, and your edits are left alone.
If the run has a verify command it must still pass; --verify "" lands without it.`,
		Example: `  swarm land
  swarm land k3f9qa -m "api: wrap returned errors" --signoff
  git switch -c wrap-errors && swarm land --history threads`,
		Args: wantArgs(0, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if isSet, err := a.onSet(cmd, args, true); isSet {
				return err
			}
			return a.drive(cmd.Context(), landing(runID(args), a.overrides(cmd)))
		},
	}
	config.AddFlags(cmd.Flags(), "verify", "verify-timeout", "allow", "no-sandbox")
	addCommitFlags(cmd)
	a.addOutputFlags(cmd)
	return cmd
}

func landing(id string, o orchestrator.Overrides) opener {
	return func(ctx context.Context, e *orchestrator.Engine) (*orchestrator.Session, error) {
		return e.Land(ctx, id, o)
	}
}
