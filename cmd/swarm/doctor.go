package main

import (
	"slices"

	"github.com/spf13/cobra"

	"swarm/internal/config"
	"swarm/internal/doctor"
	"swarm/internal/ui"
)

func doctorCommand(a *app) *cobra.Command {
	var asJSON, noRun bool
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Check git, the sandbox, models and agents, and say how to fix them",
		Long: `Doctor runs setup and verify on your last commit, in the sandbox. It uses no network without a grant.
It exits 1 if something that swarm needs, or that you have set up, does not work.`,
		Example: `  swarm doctor
  swarm doctor --model anthropic/claude-sonnet-4-6 --agent opencode`,
		Args: wantArgs(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			findings := doctor.Examine(cmd.Context(), append(config.Given(cmd.Flags()), config.Nearest()...), !noRun)
			if err := ui.Findings(a.stdout, findings, asJSON); err != nil {
				return err
			}
			if slices.ContainsFunc(findings, func(f doctor.Finding) bool { return f.Verdict == doctor.Broken }) {
				return exitCode(1)
			}
			return nil
		},
	}
	config.AddFlags(cmd.Flags(), "model", "agent", "no-sandbox", "allow")
	cmd.Flags().BoolVar(&noRun, "no-run", false, "do not run setup and verify")
	cmd.Flags().BoolVar(&asJSON, "json", false, "print a JSON array")
	return cmd
}
