package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"syscall"
	"time"

	"swarm/internal/awake"
	"swarm/internal/text"
	"swarm/protocol/event"
)

const (
	defaultCommandSeconds = 600
	maxCommandSeconds     = 24 * 3600
	maxLoggedBytes        = 1 << 20 // of a command's output

	// pipefail keeps "go test | tail" from passing when the tests fail. An old sh has no such option.
	pipefail   = "command set -o pipefail 2>/dev/null; "
	brokenPipe = 128 + int(syscall.SIGPIPE)
)

func (t *toolbox) executeCommand(ctx context.Context, in invocation) (string, error) {
	if strings.TrimSpace(in.Command) == "" || strings.ContainsRune(in.Command, 0) {
		return "", errors.New("the command is empty, or holds a NUL")
	}
	seconds := cmp.Or(min(max(in.TimeoutSeconds, 0), maxCommandSeconds), defaultCommandSeconds)
	limited, cancel := awake.WithTimeout(ctx, time.Duration(seconds)*time.Second)
	defer cancel()
	out, logged, whole := bothEnds(t.limit), bothEnds(maxLoggedBytes), bothEnds(maxSavedBytes)
	all := io.MultiWriter(out, logged, whole)
	c := t.job.Place
	c.Script, c.Cwd, c.Grants, c.Stdout, c.Stderr = pipefail+in.Command, in.Cwd, in.grants, all, all
	status, err := t.job.Env.Run(limited, in.id, c)
	if err != nil && !errors.Is(err, limited.Err()) {
		return "", fatal{fmt.Errorf("running a command: %w", err)}
	}
	finished := &event.CommandFinished{Command: in.Command, OK: err == nil && status == 0, ExitCode: status}
	rest := ""
	if _, dropped, _ := out.Parts(); dropped > 0 { // else the call's own event holds it all
		finished.Output = shown(logged, "")
		rest = fmt.Sprintf(". For the rest, give read_file or search_code the path %s", t.outputs.save(shown(whole, "")))
	}
	t.job.Events.Emit(finished)
	switch printed := shown(out, rest); {
	case err != nil:
		return "", fmt.Errorf("timed out after %d seconds (timeout_seconds)\n%s", seconds, printed)
	case status == brokenPipe:
		return fmt.Sprintf("%s\n[exit status %d: a program was stopped because the next in its pipeline, such as head, had read enough. "+
			"It did not run to its end, and nothing after && ran]", printed, status), nil
	case status != 0:
		return "", fmt.Errorf("exit status %d\n%s", status, printed)
	default:
		return cmp.Or(printed, "[exit status 0, no output]"), nil
	}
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
	return fmt.Sprintf("branch: %s\n\nchanged files:\n%s", cmp.Or(t.job.Branch, "none"), shown(out, "")), nil
}

// bothEnds returns a buffer of this size for what a command prints.
func bothEnds(size int) *text.Buffer { return &text.Buffer{Head: size / 2, Tail: size / 2} }

// shown is a command's output as the model sees it. rest says where to find what was cut.
func shown(out *text.Buffer, rest string) string {
	head, dropped, tail := out.Parts()
	if dropped == 0 {
		return head + tail
	}
	return fmt.Sprintf("%s\n[%d bytes cut, from line %d%s]\n%s", head, dropped, strings.Count(head, "\n")+1, rest, tail)
}
