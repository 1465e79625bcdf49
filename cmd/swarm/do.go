package main

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"swarm/internal/config"
	"swarm/orchestrator"
	"swarm/orchestrator/loop"
	"swarm/protocol/event"
)

func doCommand(a *app) *cobra.Command {
	var output string
	var planOnly, force bool
	cmd := &cobra.Command{
		Use:   `do ["TASK"]`,
		Short: "Have a model plan a change to this repository, and carry it out",
		Long: `A model explores the repository and starts threads by writing Go cells, a few each turn.
Verify, budget, resume and landing work as for any plan. On a terminal it asks before its first agents start.
With no task it opens a conversation: ask, watch, review, and ask for more.`,
		Example: `  swarm do "Replace log.Printf with log/slog" --verify "go test ./..."
  swarm do "Split package api by resource" --plan-only -o plan.go`,
		Args: func(cmd *cobra.Command, args []string) error {
			if len(args) == 0 && !planOnly && !a.json && a.context != "-" && a.terminal().Attended() {
				return nil
			}
			return oneTask(cmd, args)
		},
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			var to *event.PlanOnly
			switch {
			case !planOnly && (output != "" || force):
				return errors.New("-o and --force go with --plan-only, without which the task would be carried out")
			case planOnly && (output == "" || output == "-"):
				to = &event.PlanOnly{}
			case planOnly:
				if to, err = loop.PlanTo(output, force); err != nil {
					return err
				}
			}
			meta := event.Meta{Mode: event.ModeDo, Conversation: len(args) == 0}
			if !meta.Conversation {
				meta.Task = args[0]
			} else if meta.Task, err = a.firstRequest(cmd.Context()); meta.Task == "" {
				return err
			}
			return a.start(cmd.Context(), orchestrator.Request{Overrides: a.overrides(cmd), Meta: meta, PlanOnly: to})
		},
	}
	a.addRunFlags(cmd)
	a.addYesFlag(cmd)
	a.addReposFlag(cmd)
	config.AddFlags(cmd.Flags(), "dirty")
	a.addContextFlag(cmd)
	cmd.Flags().BoolVar(&planOnly, "plan-only", false, "start no thread: write a plan for you to read, edit and run")
	cmd.Flags().StringVarP(&output, "output", "o", "", "with --plan-only, the `FILE` to write (default: stdout)")
	cmd.Flags().BoolVar(&force, "force", false, "let -o replace a file that exists")
	return cmd
}

func (a *app) addYesFlag(cmd *cobra.Command) {
	cmd.Flags().BoolVarP(&a.yes, "yes", "y", false, "let a planner start its agents without asking you")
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
