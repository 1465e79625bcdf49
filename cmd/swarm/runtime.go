package main

import (
	"github.com/spf13/cobra"

	"swarm/runtime"
)

func runtimeCommand(a *app) *cobra.Command {
	var noSandbox bool
	cmd := &cobra.Command{
		Use:   "runtime",
		Short: "Run plans and cells for another host, over stdin and stdout",
		Long: `Run plans and cells for another host, over stdin and stdout.

Each line is one JSON object. docs/protocol.md lists the messages.`,
		Example: `  echo '{"type":"exec","code":"fmt.Println(6 * 7)"}' | swarm runtime`,
		Args:    wantArgs(0, 0),
		RunE:    func(cmd *cobra.Command, _ []string) error { return runtime.Serve(cmd.Context(), noSandbox) },
	}
	cmd.Flags().BoolVar(&noSandbox, "no-sandbox", false, "run plans without the seccomp filter")
	return cmd
}
