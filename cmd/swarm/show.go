package main

import (
	"time"

	"github.com/spf13/cobra"

	"swarm/internal/ui"
	"swarm/internal/ui/display"
	"swarm/protocol/event"
)

func showCommand(a *app) *cobra.Command {
	var (
		asJSON bool
		thread string
	)
	cmd := &cobra.Command{
		Use:   "show [RUN]",
		Short: "Show where a run stands, or one thread's transcript",
		Example: `  swarm show
  swarm show k3f9ab --thread t2
  swarm show --json | jq -r '.threads[] | select(.merged | not) | .branch'`,
		Args: wantArgs(0, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			found, err := a.findRun(cmd.Context(), args)
			if err != nil {
				return err
			}
			run, err := ui.Read(found, display.Options{})
			if err != nil {
				return err
			}
			if run.Meta.Mode == event.ModeRepos {
				return a.showSet(cmd.Context(), run, asJSON)
			}
			if thread != "" {
				return a.showThread(run, thread, asJSON)
			}
			if asJSON {
				return ui.WriteJSON(a.stdout, ui.Describe(run, time.Now()))
			}
			return ui.Show(a.stdout, run, time.Now())
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print one JSON object")
	cmd.Flags().StringVarP(&thread, "thread", "t", "", "show the transcript of the thread with this `ID` or name")
	return cmd
}

func (a *app) showThread(run *display.Run, name string, asJSON bool) error {
	t, err := ui.FindThread(run, name)
	if err != nil {
		return err
	}
	if asJSON {
		return ui.WriteJSON(a.stdout, ui.DescribeThread(t, time.Now()))
	}
	return ui.ShowThread(a.stdout, t, time.Now())
}
