package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"swarm/internal/text"
	"swarm/orchestrator"
)

func undoCommand(a *app) *cobra.Command {
	var options orchestrator.UndoOptions
	cmd := &cobra.Command{
		Use:   "undo [RUN]",
		Short: "Take back what a run landed",
		Long: `Undo moves your branch back if nothing came after the run and nothing was pushed, and otherwise
makes a revert commit. The work stays on the run's result branch.
After swarm exec it puts back the files that the agent changed, unless they have been edited since.`,
		Example: `  swarm undo
  swarm undo k3f9qa
  swarm undo --change 3`,
		Args: wantArgs(0, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			e, err := a.engine(cmd.Context())
			if err != nil {
				return err
			}
			undone, err := e.Undo(cmd.Context(), runID(args), options)
			switch {
			case err != nil:
			case options.List:
				_, err = a.stdout.WriteString(text.Block(listChanges(undone.History)))
			default:
				a.say(describeUndo(undone))
			}
			return err
		},
	}
	cmd.Flags().IntSliceVar(&options.Changes, "change", nil, "take back only change `N` of an exec run")
	cmd.Flags().BoolVar(&options.List, "list", false, "list an exec run's changes with their numbers, and undo nothing")
	return cmd
}

func describeUndo(u orchestrator.Undone) string {
	how := "its edits are out of your files"
	switch l := u.Landing; {
	case l == nil && len(u.Restored) == 0:
		return fmt.Sprintf("undid changes of run %s: its files were already as they had been before", u.Run)
	case l == nil && u.Kept != "":
		return fmt.Sprintf("undid changes of run %s: reverted %s\nWhat they held, with anything that you saved while a command ran, is kept in %s", u.Run, text.List(u.Restored, 5), u.Kept)
	case l == nil:
		return fmt.Sprintf("undid changes of run %s: reverted %s", u.Run, text.List(u.Restored, 5))
	case l.Reverted:
		how = fmt.Sprintf("commit %.12s reverts it", l.Commit)
	case l.Commit != "":
		how = fmt.Sprintf("your branch is back at %.12s", l.Commit)
	}
	return fmt.Sprintf("undid run %[1]s: %[2]s. To have it again, run: swarm land %[1]s", u.Run, how)
}
