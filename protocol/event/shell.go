package event

import "swarm/protocol"

func (*ShellFinished) Type() string { return "shell.finished" }

// ShellFinished is the answer to a plan's Shell call. Views show its CommandFinished.
type ShellFinished struct {
	Key string `json:"key"`
	protocol.Printed
	Error string `json:"error,omitzero"`
}
