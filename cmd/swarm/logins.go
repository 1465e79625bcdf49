package main

import (
	"github.com/spf13/cobra"

	"swarm/internal/acp"
)

// recoverLoginsCommand is run by the guard of a swarm that was killed.
func recoverLoginsCommand() *cobra.Command {
	return &cobra.Command{
		Use:     acp.RecoverCommand,
		Short:   "Bring back the tokens that the agents of a killed run had refreshed",
		Example: "  swarm " + acp.RecoverCommand,
		Hidden:  true,
		Args:    wantArgs(0, 0),
		RunE:    func(*cobra.Command, []string) error { return acp.RecoverLogins() },
	}
}
