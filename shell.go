package swarm

import (
	"swarm/protocol"
	"swarm/runtime/link"
)

// ShellResult is how a command ended.
type ShellResult struct {
	Stdout, Stderr string
	ExitCode       int
}

// Shell runs a command at the root of the run's result so far, in the sandbox, and
// keeps nothing that it changes. Use it to find work with a compiler, a linter or
// the tests. An exit status other than 0 is no error. It is an error if the
// command is refused, takes over 30 minutes, or prints over 8 MB to either stream.
func Shell(command string) (ShellResult, error) {
	answer, err := link.Start[*protocol.ShellResult](&protocol.ShellRequest{Command: command}, protocol.FeatureShell)()
	if answer == nil {
		return ShellResult{ExitCode: -1}, err
	}
	return ShellResult(answer.Printed), err
}
