package main

import (
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"

	"swarm/runtime"
)

func (a *app) checkCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "check PLAN",
		Short: "Validate and type-check a plan, without running it",
		Long: `Validate and type-check a plan, without running it.

It prints "file:line:col: message" for every problem and exits 1, or prints
nothing and exits 0. A plan that passes is one that "swarm run" will start.`,
		Example: "  swarm check plan.go",
		Args:    wantArgs(1, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			path := a.input(args[0])
			source, err := readPlan(path)
			if err != nil {
				return err
			}
			if err := runtime.Check(cmd.Context(), path, source); err != nil {
				fmt.Fprintln(a.stderr, err)
				return exitCode(1)
			}
			return nil
		},
	}
}

// readPlan reads a plan, or as much of a huge file as runtime.Check needs to refuse it.
func readPlan(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, fmt.Errorf("cannot read the plan: %w", err)
	}
	defer file.Close() //nolint:errcheck // only read
	source, err := io.ReadAll(io.LimitReader(file, runtime.MaxSource+1))
	if err != nil {
		return nil, fmt.Errorf("cannot read the plan: %w", err)
	}
	return source, nil
}
