package main

import (
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"swarm/internal/runlog"
	"swarm/internal/ui"
)

func runsCommand(a *app) *cobra.Command {
	var (
		asJSON bool
		limit  uint
	)
	cmd := &cobra.Command{
		Use:   "runs",
		Short: "List this repository's runs, newest first",
		Example: `  swarm runs
  swarm runs --json | jq -r '.[] | select(.status == "partial") | .run'`,
		Args: wantArgs(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			runs, err := a.runs(cmd.Context())
			if err != nil {
				return err
			}
			if limit > 0 && uint(len(runs)) > limit {
				defer fmt.Fprintf(a.stderr, "These are the newest %d of %d. For all: swarm runs --limit 0\n", limit, len(runs))
				runs = runs[:limit]
			}
			listed := make([]ui.Listed, len(runs))
			for i, run := range runs {
				listed[i] = ui.Summarize(run, time.Now())
			}
			switch {
			case asJSON:
				return ui.WriteJSON(a.stdout, listed)
			case len(runs) == 0:
				a.say(runlog.ErrNoRuns.Error())
				return nil
			}
			return ui.List(a.stdout, listed, time.Now())
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print a JSON array")
	cmd.Flags().UintVarP(&limit, "limit", "n", 50, "list at most `N` runs; 0 for all")
	return cmd
}
