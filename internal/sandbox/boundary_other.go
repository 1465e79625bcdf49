//go:build !linux

package sandbox

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"

	"swarm/internal/overlay"
	"swarm/internal/sandbox/helper"
)

func probe() (boundary, error) {
	argv := seatbeltArgv(&view{entries: []entry{{source: "/bin"}, {source: "/usr"}}, command: Command{Argv: []string{"/usr/bin/true"}}})
	if output, err := exec.CommandContext(context.Background(), argv[0], argv[1:]...).CombinedOutput(); err != nil {
		return boundary{}, fmt.Errorf(`no command was run, because sandbox-exec does not work here (%w): %s
It cannot start inside another sandbox. Run swarm outside it, or pass --no-sandbox to give commands all your own access`, err, output)
	}
	return boundary{level: Seatbelt}, nil
}

func instructions(v *view) *helper.Spec {
	spec := &helper.Spec{Argv: v.argv(), Env: v.environment(), Dir: v.cwd()}
	if v.level == Seatbelt {
		spec.Argv = seatbeltArgv(v)
	}
	return spec
}

func (*Sandbox) canOverlay(string) bool { return false }

func (*Sandbox) startHolder(boundary, string) (*overlay.Holder, error) {
	return nil, errors.ErrUnsupported
}

func serveRenames(*net.UnixConn, Command, *helper.Spec) (serve func(), err error) {
	return nil, errors.ErrUnsupported
}

func helperProgram() (string, error) { return os.Executable() }

func startHelper(cmd *exec.Cmd, _ *helper.Spec) error { return cmd.Start() }
