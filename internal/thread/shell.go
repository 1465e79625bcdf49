package thread

import (
	"context"
	"errors"
	"fmt"
	"io"

	"swarm/internal/text"
	"swarm/protocol"
)

// capture runs the command of a Job.Shell. It is done whatever its exit status.
func (r *running) capture(ctx context.Context) (Outcome, error) {
	stdout, stderr, end := &text.Buffer{Head: outputLimit}, &text.Buffer{Head: outputLimit}, &text.Buffer{Tail: errorLimit}
	c := r.place
	c.Script, c.Stdout, c.Stderr = r.Task.Command, stdout, io.MultiWriter(stderr, end)
	var printed protocol.Printed
	err := r.runLogged(ctx, c, end, r.host.Events)
	if exit, ok := errors.AsType[*exitError](err); ok {
		printed.ExitCode, err = exit.status, nil
	} else if err != nil {
		printed.ExitCode = -1
	}
	fatal := onlyFatal(ctx, err)
	var cutOut, cutErr int
	printed.Stdout, cutOut, _ = stdout.Parts()
	printed.Stderr, cutErr, _ = stderr.Parts()
	if err == nil && cutOut+cutErr > 0 { // a plan would take a part of the findings for all of them
		err = fmt.Errorf("the command printed over %d MB, and the rest was cut", outputLimit>>20)
	}
	encoded, _ := protocol.Marshal(printed) // strings and a number always encode
	return outcomeOf(string(encoded), err), fatal
}

// Printed returns the result of a Job.Shell.
func (o Outcome) Printed() (p protocol.Printed) {
	if protocol.Unmarshal([]byte(o.Output), &p) != nil { // it never ran
		p.ExitCode = -1
	}
	return p
}
