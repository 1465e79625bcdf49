package main

import (
	"context"

	"github.com/spf13/cobra"

	"swarm/internal/config"
	"swarm/orchestrator"
)

func rejectCommand(a *app) *cobra.Command {
	return a.reviseCommand(&cobra.Command{
		Use:   "reject [RUN] --thread ID",
		Short: "Take threads out of a run's result",
		Long: `Reject builds the result again without the threads, and verifies it. It calls no model, and lands nothing.
A run that has landed must be undone first. A resume leaves the threads out too.`,
		Example: `  swarm reject --thread t4
  swarm reject k3f9qa --thread t4,t17 && swarm land k3f9qa`,
	}, func(threads []string) orchestrator.Revision { return orchestrator.Revision{Reject: threads} })
}

func redoCommand(a *app) *cobra.Command {
	var feedback string
	cmd := a.reviseCommand(&cobra.Command{
		Use:   "redo [RUN] --thread ID -m TEXT",
		Short: "Give a thread's agent feedback, and take its new work",
		Long: `Redo goes on with the agent's own conversation and files, then builds the result again and verifies it.
It lands nothing. A run that has landed must be undone first.`,
		Example: `  swarm redo --thread t4 -m "Leave the exported names alone."`,
	}, func(threads []string) orchestrator.Revision {
		redo := map[string]string{}
		for _, id := range threads {
			redo[id] = feedback
		}
		return orchestrator.Revision{Redo: redo}
	})
	cmd.Flags().StringVarP(&feedback, "feedback", "m", "", "the `TEXT` to tell the agent")
	_ = cmd.MarkFlagRequired("feedback") // it exists
	config.AddFlags(cmd.Flags(), "budget", "max-tokens", "max-steps", "repair-model", "no-repair", "auto")
	return cmd
}

func (a *app) reviseCommand(cmd *cobra.Command, revision func(threads []string) orchestrator.Revision) *cobra.Command {
	threads := cmd.Flags().StringSlice("thread", nil, "a thread's `ID`; give several with commas")
	_ = cmd.MarkFlagRequired("thread") // it exists
	config.AddFlags(cmd.Flags(), "verify", "verify-timeout", "jobs", "allow", "no-sandbox")
	a.addOutputFlags(cmd)
	cmd.Args = wantArgs(0, 1)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		return a.drive(cmd.Context(), func(ctx context.Context, e *orchestrator.Engine) (*orchestrator.Session, error) {
			return e.Revise(ctx, runID(args), revision(*threads), a.overrides(cmd))
		})
	}
	return cmd
}
