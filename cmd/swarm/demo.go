package main

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"swarm/internal/config"
	"swarm/internal/demo"
	"swarm/orchestrator"
)

func demoCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "demo",
		Short:   "Run an example plan on a scratch repository; needs no model",
		Example: "  swarm demo",
		Args:    wantArgs(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			return a.demo(cmd.Context(), config.Given(cmd.Flags()))
		},
	}
	config.AddFlags(cmd.Flags(), "no-sandbox")
	return cmd
}

func (a *app) demo(ctx context.Context, flags []string) error {
	dir, err := os.MkdirTemp("", "swarm-demo-")
	if err != nil {
		return err
	}
	repo, plan, err := demo.Create(ctx, dir)
	if err == nil {
		err = os.Chdir(repo.Root)
	}
	if err != nil {
		return errors.Join(err, os.RemoveAll(dir))
	}
	fmt.Fprintf(a.stdout, "A scratch repository has four Go packages that still say interface{}.\nThe plan gives each its own thread, and merges them.\n\n")
	fmt.Fprintf(a.stdout, "$ swarm run -C %s %s\n", repo.Root, plan)

	// What the user has set for their own projects does not apply here.
	flags = append(flags, "--verify=", "--no-land=false", "--history=threads")
	if err := a.runPlan(ctx, plan, orchestrator.Request{Overrides: orchestrator.Overrides{Flags: flags}}); !errors.Is(err, exitCode(0)) {
		return err
	}
	_, head, err := repo.Refs.Head(ctx)
	if err != nil {
		return err
	}
	history, err := repo.Refs.Log(ctx, head, 20)
	if err != nil {
		return err
	}
	fmt.Fprintf(a.stdout, "\n$ git log --oneline\n%s\n\nSee the change with: swarm diff -C %s\n", history, repo.Root)
	return nil
}
