package main

import (
	"github.com/spf13/cobra"

	"swarm/internal/config"
	"swarm/orchestrator"
	"swarm/protocol/event"
)

func askCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   `ask "QUESTION"`,
		Short: "Answer a question about a text of any size",
		Long: `A model searches --context, up to 1 GB, by writing Go cells, and puts parts of it to other models.
Without --context it reads this repository. Nothing is changed, and stdout is only the answer.`,
		Example: `  swarm ask "Which customers complained twice?" --context tickets.jsonl
  git log -p | swarm ask "When did retries get a cap, and why?" --context -`,
		Args: oneTask,
		RunE: func(cmd *cobra.Command, args []string) error {
			return a.start(cmd.Context(), orchestrator.Request{Overrides: a.overrides(cmd), Meta: event.Meta{Mode: event.ModeAsk, Task: args[0]}})
		},
	}
	config.AddFlags(cmd.Flags(),
		"model", "sub-model", "effort", "llm-jobs", "budget", "max-tokens", "max-output-tokens", "max-iterations", "max-depth", "plan-cpu", "allow")
	a.addContextFlag(cmd)
	a.addOutputFlags(cmd)
	return cmd
}
