package main

import (
	"github.com/spf13/cobra"

	"swarm/internal/acp"
	"swarm/internal/login"
)

// recoverLoginsCommand is run by the guard of a swarm that was killed.
func recoverLoginsCommand() *cobra.Command {
	return &cobra.Command{
		Use:     acp.RecoverCommand + " DIR",
		Short:   "Bring back the tokens that the agents of a killed run had refreshed",
		Example: "  swarm " + acp.RecoverCommand + " ~/.local/state/swarm/logins",
		Hidden:  true,
		Args:    wantArgs(1, 1),
		RunE:    func(_ *cobra.Command, args []string) error { return login.Recover(args[0]) },
	}
}
