package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"time"

	"swarm/internal/text"
	"swarm/protocol/event"
)

const (
	defaultCommandSeconds = 600
	maxCommandSeconds     = 24 * 3600
	maxLoggedBytes        = 1 << 20 // of a command's output
)

func (t *toolbox) executeCommand(ctx context.Context, in invocation) (string, error) {
	if strings.TrimSpace(in.Command) == "" || strings.ContainsRune(in.Command, 0) {
		return "", errors.New("the command is empty, or holds a NUL")
	}
	seconds := cmp.Or(min(max(in.TimeoutSeconds, 0), maxCommandSeconds), defaultCommandSeconds)
	limited, cancel := context.WithTimeout(ctx, time.Duration(seconds)*time.Second)
	defer cancel()
	out, whole := bothEnds(t.limit), bothEnds(maxLoggedBytes)
	both := io.MultiWriter(out, whole)
	c := t.job.Place
	c.Script, c.Grants, c.Stdout, c.Stderr = in.Command, in.grants, both, both
	status, err := t.job.Env.Run(limited, in.id, c)
	if err != nil && !errors.Is(err, limited.Err()) {
		return "", fatal{fmt.Errorf("running a command: %w", err)}
	}
	finished := &event.CommandFinished{Command: in.Command, OK: err == nil && status == 0, ExitCode: status}
	if _, dropped, _ := out.Parts(); dropped > 0 { // else the call's own event holds it all
		finished.Output = shown(whole)
	}
	t.job.Events.Emit(finished)
	switch {
	case err != nil:
		return "", fmt.Errorf("timed out after %d seconds (timeout_seconds)\n%s", seconds, shown(out))
	case status != 0:
		return "", fmt.Errorf("exit status %d\n%s", status, shown(out))
	}
	return cmp.Or(shown(out), "[exit status 0, no output]"), nil
}

// gitInfo runs git in the sandbox: the folder's own .git is not to be trusted outside it.
func (t *toolbox) gitInfo(ctx context.Context, in invocation) (string, error) {
	out := bothEnds(t.limit)
	c := t.job.Place
	c.Script = `git --no-optional-locks status --short && printf '\nlatest commits:\n' && git --no-pager log --oneline -n ` +
		strconv.Itoa(cmp.Or(max(in.Limit, 0), 10))
	c.ReadOnly, c.Stdout, c.Stderr = true, out, out
	if _, err := t.job.Env.Run(ctx, in.id, c); err != nil {
		return "", err
	}
	return fmt.Sprintf("branch: %s\n\nchanged files:\n%s", cmp.Or(t.job.Branch, "none"), shown(out)), nil
}

// bothEnds returns a buffer of this size for what a command prints.
func bothEnds(size int) *text.Buffer { return &text.Buffer{Head: size / 2, Tail: size / 2} }

// shown is a command's output as the model sees it.
func shown(out *text.Buffer) string {
	head, dropped, tail := out.Parts()
	if dropped == 0 {
		return head + tail
	}
	return fmt.Sprintf("%s\n[%d bytes cut. For the rest, send the output to a file in /tmp, and use grep or sed -n on that]\n%s", head, dropped, tail)
}
