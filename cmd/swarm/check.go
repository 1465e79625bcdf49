package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"swarm/orchestrator"
	"swarm/runtime"
)

func checkCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:   "check PLAN",
		Short: "Validate and type-check a plan, without running it",
		Long: `Validate and type-check a plan, without running it.

It prints "file:line:col: message" for every problem and exits 1, or prints
nothing and exits 0. A plan that passes is one that "swarm run" will start.`,
		Example: "  swarm check plan.go",
		Args:    wantArgs(1, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			plan, err := orchestrator.ReadPlan(a.input(args[0]))
			if err != nil {
				return err
			}
			if err := runtime.Check(cmd.Context(), plan.Name, []byte(plan.Source)); err != nil {
				fmt.Fprintln(a.stderr, err)
				return exitCode(1)
			}
			return nil
		},
	}
}
