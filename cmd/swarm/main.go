// Command swarm runs plans: small Go programs that query models, start coding
// threads in parallel git worktrees and merge what they finish.
//
// Each file here is one command, or one thing that commands share: flags in,
// one call, output and exit status out.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"swarm/internal/heap"
	"swarm/protocol/event"
)

func main() {
	heap.CollectLess()
	a := &app{stdin: os.Stdin, stdout: os.Stdout, stderr: os.Stderr}
	cmd, err := a.root().ExecuteContextC(context.Background())
	if code, ok := errors.AsType[exitCode](err); ok {
		os.Exit(int(code))
	}
	if err != nil {
		result := &event.Result{Status: event.Errored, Error: err.Error()}
		if errors.Is(err, context.Canceled) {
			result = &event.Result{Status: event.Interrupted, Error: "interrupted before anything was started"}
		}
		a.fail(cmd, result)
		os.Exit(result.Status.ExitCode())
	}
}

// exitCode ends a command that has already said all there is to say.
type exitCode int

func (c exitCode) Error() string { return fmt.Sprint("exit status ", int(c)) }

func (a *app) commands() []*cobra.Command {
	return []*cobra.Command{
		runCommand(a),
		doCommand(a),
		askCommand(a),
		checkCommand(a),
		execCommand(a),
		resumeCommand(a),
		showCommand(a),
		reviewCommand(a),
		diffCommand(a),
		rejectCommand(a),
		redoCommand(a),
		landCommand(a),
		prCommand(a),
		undoCommand(a),
		reportCommand(a),
		runsCommand(a),
		cleanCommand(a),
		doctorCommand(a),
		initCommand(a),
		mcpCommand(a),
		demoCommand(a),
		runtimeCommand(a),
		workerCommand(a),
		versionCommand(a),
	}
}
