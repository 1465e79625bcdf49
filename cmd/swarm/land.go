package main

import (
	"context"
	"time"

	"github.com/spf13/cobra"

	"swarm/internal/config"
	"swarm/internal/ui"
	"swarm/orchestrator"
	"swarm/protocol/event"
)

func (a *app) landCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "land [RUN]",
		Short: "Move your branch to what a run has merged, finished or not",
		Long: `Land takes a run's result as it is. Your new commits are merged in, and your edits are left alone.
If the run has a verify command it must still pass; --verify "" lands without it.`,
		Example: `  swarm land
  swarm land k3f9qa --squash`,
		Args: wantArgs(0, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			at, err := a.reopen(cmd.Context(), args, config.Given(cmd.Flags()))
			if err != nil {
				return err
			}
			return a.drive(cmd.Context(), at, func(ctx context.Context, run *orchestrator.Run, view ui.View) *event.Result {
				view.Handle(event.Event{Time: time.Now(), Body: at.meta})
				result := run.Land(ctx)
				view.Handle(event.Event{Time: time.Now(), Body: result})
				return result
			})
		},
	}
	config.AddFlags(cmd.Flags(), "verify", "verify-timeout", "squash", "allow", "no-sandbox")
	a.addOutputFlags(cmd)
	return cmd
}
