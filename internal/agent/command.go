package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"sync"
	"time"

	"swarm/internal/event"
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
	out, whole := &ends{size: t.limit / 2}, &ends{size: maxLoggedBytes / 2}
	both := io.MultiWriter(out, whole)
	c := t.job.Place
	c.Script, c.Grants, c.Stdout, c.Stderr = in.Command, in.grants, both, both

	var status int
	var err error
	if t.job.Recorder != nil {
		status, err = t.job.Recorder.Run(limited, in.id, c)
	} else {
		status, err = t.job.Sandbox.Run(limited, c)
	}
	if err != nil && !errors.Is(err, limited.Err()) {
		return "", fatal{fmt.Errorf("running a command: %w", err)}
	}
	finished := &event.CommandFinished{Command: in.Command, OK: err == nil && status == 0, ExitCode: status}
	if whole.total > t.limit { // else the call's own event holds it all
		finished.Output = whole.String()
	}
	t.job.Events.Emit(finished)
	switch {
	case err != nil:
		return "", fmt.Errorf("timed out after %d seconds (timeout_seconds)\n%s", seconds, out)
	case status != 0:
		return "", fmt.Errorf("exit status %d\n%s", status, out)
	}
	return cmp.Or(out.String(), "[exit status 0, no output]"), nil
}

// gitInfo runs git in the sandbox: the folder's own .git is not to be trusted outside it.
func (t *toolbox) gitInfo(ctx context.Context, in invocation) (string, error) {
	out := &ends{size: t.limit / 2}
	c := t.job.Place
	c.Script = `git --no-optional-locks status --short && printf '\nlatest commits:\n' && git --no-pager log --oneline -n ` +
		strconv.Itoa(cmp.Or(max(in.Limit, 0), 10))
	c.Stdout, c.Stderr = out, out
	run := t.job.Sandbox.Run
	if t.job.Recorder != nil {
		run = t.job.Recorder.Look
	}
	if _, err := run(ctx, c); err != nil {
		return "", err
	}
	return fmt.Sprintf("branch: %s\n\nchanged files:\n%s", cmp.Or(t.job.Branch, "none"), out), nil
}

// ends keeps the first and the last size bytes written to it.
type ends struct {
	size int

	mu         sync.Mutex
	head, tail []byte
	total      int
}

func (e *ends) Write(p []byte) (int, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.total += len(p)
	n := min(len(p), e.size-len(e.head))
	e.head, e.tail = append(e.head, p[:n]...), append(e.tail, p[n:]...)
	e.tail = e.tail[max(len(e.tail)-e.size, 0):]
	return len(p), nil
}

func (e *ends) String() string {
	e.mu.Lock()
	defer e.mu.Unlock()
	cut := e.total - len(e.head) - len(e.tail)
	if cut == 0 {
		return string(e.head) + string(e.tail)
	}
	return fmt.Sprintf("%s\n[%d bytes cut. For the rest, send the output to a file in /tmp, and use grep or sed -n on that]\n%s", e.head, cut, e.tail)
}
