package main

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"swarm/internal/config"
	"swarm/internal/llm"
	"swarm/internal/ui"
	"swarm/orchestrator"
	"swarm/protocol/event"
)

func (a *app) doCommand() *cobra.Command {
	var contextPath, output string
	var planOnly, force bool
	cmd := &cobra.Command{
		Use:   `do "TASK"`,
		Short: "Have a model plan a change to this repository, and carry it out",
		Long: `A model explores the repository and starts threads by writing Go cells, a few each turn.
Verify, budget, resume and landing work as for any plan.`,
		Example: `  swarm do "Replace log.Printf with log/slog" --verify "go test ./..."
  swarm do "Split package api by resource" --plan-only -o plan.go`,
		Args: oneTask,
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			var to *event.PlanOnly
			switch {
			case !planOnly && (output != "" || force):
				return errors.New("-o and --force go with --plan-only, without which the task would be carried out")
			case planOnly && (output == "" || output == "-"):
				to = &event.PlanOnly{}
			case planOnly:
				if to, err = orchestrator.PlanTo(output, force); err != nil {
					return err
				}
			}
			return a.runLoop(cmd.Context(), &event.Meta{Mode: event.ModeDo, Task: args[0], Flags: config.Given(cmd.Flags())}, contextPath, to)
		},
	}
	a.addRunFlags(cmd)
	config.AddFlags(cmd.Flags(), "dirty")
	addContextFlag(cmd, &contextPath)
	cmd.Flags().BoolVar(&planOnly, "plan-only", false, "start no thread: write a plan for you to read, edit and run")
	cmd.Flags().StringVarP(&output, "output", "o", "", "with --plan-only, the `FILE` to write (default: stdout)")
	cmd.Flags().BoolVar(&force, "force", false, "let -o replace a file that exists")
	return cmd
}

// oneTask accepts one argument that says something.
func oneTask(cmd *cobra.Command, args []string) error {
	if len(args) > 1 {
		return fmt.Errorf("put it all in one pair of quotes: %s", cmd.UseLine())
	}
	if len(args) == 0 || strings.TrimSpace(args[0]) == "" {
		return fmt.Errorf("usage: %s", cmd.UseLine())
	}
	return nil
}

func (a *app) runLoop(ctx context.Context, meta *event.Meta, contextPath string, planOnly *event.PlanOnly) error {
	at, input, err := a.begin(ctx, meta, contextPath)
	if err != nil {
		return err
	}
	if meta.Mode == event.ModeDo && at.repo == nil {
		return errors.Join(fmt.Errorf("swarm do needs a repository: %w. Run it in one, or name one with -C", at.noRepo), at.log.Remove())
	}
	// A run that cannot take its first step must not become the latest.
	if _, err := llm.New(llm.OptionsFrom(at.settings)).Resolve(at.settings.Model); err != nil {
		return errors.Join(err, at.log.Remove())
	}
	return a.drive(ctx, at, func(ctx context.Context, run *orchestrator.Run, _ ui.View) *event.Result {
		return run.Loop(ctx, input, planOnly)
	})
}

// resumeLoop goes on with a run of `swarm do` or `swarm ask`.
func (a *app) resumeLoop(ctx context.Context, at *attempt, contextPath string) error {
	var root *event.LoopStarted
	for _, e := range at.earlier {
		if started, ok := e.Body.(*event.LoopStarted); ok && started.Depth == 0 {
			root = started
		}
	}
	if root == nil { // it may have been --plan-only
		return errors.Join(fmt.Errorf("run %s ended before it began, and holds nothing. Start it again", at.log.ID), at.log.Close())
	}
	input, err := a.openContext(ctx, at, contextPath)
	if err != nil {
		return errors.Join(err, at.log.Close())
	}
	return a.drive(ctx, at, func(ctx context.Context, run *orchestrator.Run, _ ui.View) *event.Result {
		return run.Loop(ctx, input, root.PlanOnly)
	})
}
