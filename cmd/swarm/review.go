package main

import (
	"context"
	"os"
	"time"

	"github.com/spf13/cobra"

	"swarm/internal/edits"
	"swarm/internal/redact"
	"swarm/internal/ui"
	"swarm/internal/ui/display"
)

func reviewCommand(a *app) *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "review [RUN]",
		Short: "Read a run's change with like edits grouped, the unusual first",
		Long: `Review shows each edit once, however many threads made it. It calls no model.
On a terminal it is a keyboard view, in which you can also reject threads, have them redone, and land.`,
		Example: `  swarm review
  swarm review k3f9ab | less
  swarm review --json | jq -r '.unusual[]'`,
		Args: wantArgs(0, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			run, review, err := a.review(cmd.Context(), runID(args), display.Options{Brief: true})
			switch {
			case err != nil:
				return err
			case asJSON:
				return ui.WriteJSON(a.stdout, ui.DescribeReview(review))
			}
			return ui.PrintReview(a.stdout, run, review, time.Now())
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print one JSON object")
	return cmd
}

func (a *app) review(ctx context.Context, id string, keep display.Options) (*display.Run, *edits.Review, error) {
	e, err := a.engine(ctx)
	if err != nil {
		return nil, nil, err
	}
	stored, err := e.Find(ctx, id)
	if err != nil {
		return nil, nil, err
	}
	run, err := ui.Read(stored, keep)
	if err != nil {
		return nil, nil, err
	}
	review, err := e.Review(ctx, stored, run.Run, redact.New(os.Environ()).String)
	return run, review, err
}
