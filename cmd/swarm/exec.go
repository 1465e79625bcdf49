package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"swarm/internal/config"
	"swarm/orchestrator"
	"swarm/protocol/event"
)

// maxTaskBytes is more than any model's window holds.
const maxTaskBytes = 8 << 20

func execCommand(a *app) *cobra.Command {
	meta := event.Meta{Mode: event.ModeExec}
	cmd := &cobra.Command{
		Use:   `exec "TASK"`,
		Short: "Run one agent on one task in this folder, for another program to call",
		Long: `Exec runs the built-in agent on your own files, and prints events as JSON lines. A TASK of - is read from stdin.
It exits 0 when done, 1 on an error, 2 when an action needs a grant, and 3 at a cap. swarm undo takes its changes back.`,
		Example: `  swarm exec "Fix the failing test in api/"
  swarm exec --read-only --output-last-message review.md "Review the uncommitted changes"
  swarm exec - < task.md`,
		Args:        cobra.MatchAll(wantArgs(1, 1), cobra.ExactArgs(1)),
		Annotations: map[string]string{printsEvents: "always"},
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			if meta.Task, err = a.readTask(args[0]); err != nil {
				return err
			}
			meta.Parent = parentProcess()
			return a.start(cmd.Context(), orchestrator.Request{Overrides: a.overrides(cmd), Meta: meta})
		},
	}
	flags := cmd.Flags()
	config.AddFlags(flags, "model", "effort", "budget", "max-tokens", "max-output-tokens", "max-steps", "allow", "auto", "no-sandbox")
	flags.BoolVar(&meta.Exec.ReadOnly, "read-only", false, "let the agent read and run commands, and change nothing")
	flags.StringArrayVar(&meta.Exec.AllowDirs, "allow-dir", nil, "let the agent use `DIR` too")
	flags.StringVar(&meta.Exec.LastMessageFile, "output-last-message", "", "write the agent's last message to `FILE`")
	flags.BoolVar(&meta.Exec.IncludeThinking, "include-thinking", false, "print the model's reasoning too")
	flags.StringVar(&meta.Originator, "originator", "", "the `NAME` of the calling program, for the log")
	flags.Bool("json", true, "has no effect: exec always prints events")
	return cmd
}

// readTask returns the task that was given or, for "-", the one on stdin.
func (a *app) readTask(task string) (string, error) {
	if task == "-" {
		read, err := io.ReadAll(io.LimitReader(transform.NewReader(a.stdin, unicode.BOMOverride(transform.Nop)), maxTaskBytes+1))
		if err != nil {
			return "", fmt.Errorf("reading the task: %w", err)
		}
		task = string(read)
	}
	if len(task) > maxTaskBytes {
		return "", fmt.Errorf("the task is over %d MB. Put the bulk in a file, and name that in the task", maxTaskBytes>>20)
	}
	if strings.TrimSpace(task) == "" {
		return "", errors.New(`the task is empty. Usage: swarm exec "TASK"`)
	}
	return task, nil
}

// parentProcess names the process that started this one. It leaves out the arguments, which may hold secrets.
func parentProcess() string {
	pid := os.Getppid()
	name, _ := os.ReadFile(fmt.Sprintf("/proc/%d/comm", pid)) // only Linux has it
	return strings.TrimSpace(fmt.Sprintf("%s (pid %d)", strings.TrimSpace(string(name)), pid))
}
