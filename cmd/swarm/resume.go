package main

import (
	"strings"

	"github.com/spf13/cobra"
)

func resumeCommand(a *app) *cobra.Command {
	var message string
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
			if message == "" { // a set has no one planner to tell, and says so
				if isSet, err := a.onSet(cmd, args, false); isSet {
					return err
				}
			}
			o := a.overrides(cmd)
			return a.converse(cmd.Context(), o, resumeWith(runID(args), strings.TrimSpace(message), o))
		},
	}
	a.addYesFlag(cmd)
	cmd.Flags().StringVar(&message, "tell", "", "give the planner of swarm do or ask this `TEXT`: a further request, or feedback on a sample")
	a.addRunFlags(cmd)
	a.addContextFlag(cmd)
	cmd.Flags().BoolVar(&a.rebase, "rebase", false, "go on from your HEAD as it is now: keep the agents' work, and repair what conflicts")
	return cmd
}
