package main

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"swarm/orchestrator"
)

func (a *app) undoCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "undo [RUN]",
		Short: "Take back what a run landed",
		Long: `Undo moves your branch back if nothing came after the run and nothing was pushed, and otherwise
makes a revert commit. The work stays on the run's result branch.`,
		Example: `  swarm undo
  swarm undo k3f9qa`,
		Args: wantArgs(0, 1),
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			at, err := a.reopen(cmd.Context(), args, nil)
			if err != nil {
				return err
			}
			defer func() { err = errors.Join(err, at.log.Close()) }()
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
}
