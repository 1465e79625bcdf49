package main

import (
	"context"
	"os"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/spf13/cobra"

	"swarm/internal/config"
	"swarm/internal/mcp"
	"swarm/internal/redact"
)

func mcpCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "mcp",
		Short: "Serve swarm's tools to Claude Code, Cursor, Codex or another MCP client",
		Long: `The server speaks the Model Context Protocol on stdin and stdout. Its flags are all that a client gets:
no tool can add a grant or raise a cap. --budget covers all of its runs together.`,
		Example: `  claude mcp add swarm -- swarm mcp --budget 5
  swarm mcp -C ~/src/shop --verify "go test ./..." --no-land`,
		Args: wantArgs(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			return a.serveMCP(cmd.Context(), append(config.Here(config.Given(cmd.Flags())), config.Nearest()...))
		},
	}
	addSettingFlags(cmd)
	return cmd
}

func (a *app) serveMCP(ctx context.Context, flags []string) error {
	ctx, interrupts := watchInterrupts(ctx)
	defer interrupts.stop()
	return mcp.Serve(ctx, &sdk.IOTransport{Reader: a.stdin, Writer: a.stdout}, mcp.Options{
		Open: a.engine, Flags: flags, Redact: redact.New(os.Environ()).String,
	})
}
