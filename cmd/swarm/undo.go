package main

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"swarm/orchestrator"
	"swarm/protocol/event"
)

func (a *app) undoCommand() *cobra.Command {
	var changes []int
	var list bool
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
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			at, err := a.reopen(cmd.Context(), args, nil)
			if err != nil {
				return err
			}
			defer func() { err = errors.Join(err, at.log.Close()) }()
			if at.meta.Mode == event.ModeExec {
				return a.undoExec(cmd.Context(), at, changes, list)
			}
			if list || len(changes) > 0 {
				return fmt.Errorf("--change and --list are for runs of swarm exec. Run %s can be undone only as a whole", at.log.ID)
			}
			undone, err := orchestrator.New(orchestrator.Options{
				Log: at.log, Earlier: at.earlier, Meta: at.meta, Settings: at.settings, Repo: at.repo, NoRepo: at.noRepo,
			}).Undo(cmd.Context())
			if err != nil {
				return err
			}
			how := "its edits are out of your files"
			if undone.Reverted {
				how = fmt.Sprintf("commit %.12s reverts it", undone.Commit)
			} else if undone.Commit != "" {
				how = fmt.Sprintf("your branch is back at %.12s", undone.Commit)
			}
			a.say(fmt.Sprintf("undid run %[1]s: %[2]s. To have it again, run: swarm land %[1]s", at.log.ID, how))
			return nil
		},
	}
	cmd.Flags().IntSliceVar(&changes, "change", nil, "take back only change `N` of an exec run")
	cmd.Flags().BoolVar(&list, "list", false, "list an exec run's changes with their numbers, and undo nothing")
	return cmd
}
