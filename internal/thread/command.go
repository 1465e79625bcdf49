package thread

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"swarm/internal/awake"
	"swarm/internal/failure"
	"swarm/internal/policy"
	"swarm/internal/sandbox"
	"swarm/internal/text"
	"swarm/protocol"
	"swarm/protocol/event"
	"swarm/worktree/pool"
)

const (
	outputLimit = 8 << 20  // of a Command's stdout
	reportLimit = 32 << 10 // of what a check printed
	errorLimit  = 2 << 10  // of what goes into an error or an event
)

func commandIn(tree pool.Dirs) sandbox.Command {
	return sandbox.Command{Dir: tree.Path, Git: sandbox.Git{Dir: tree.GitDir, Common: tree.CommonDir, Private: tree.SandboxedGitDir}}
}

func withScript(c sandbox.Command, script string, stdout, stderr *text.Buffer) sandbox.Command {
	c.Script, c.Stdout, c.Stderr = script, stdout, stderr
	return c
}

// asCheck makes c run a command whose status is a verdict, such as verify. It
// fails when any of its lines does, or any part of a pipe.
func asCheck(c sandbox.Command, script string, printed *text.Buffer) sandbox.Command {
	c.Strict = true
	return withScript(c, script, printed, printed)
}

// asSetup opens the network for c if the run has the install grant, which it does for setup alone.
func (l *Local) asSetup(c sandbox.Command) sandbox.Command {
	if l.Grants.List().Has(policy.Install) {
		c.Grants = c.Grants.With(policy.Network)
	}
	return c
}

// checkOutput keeps both ends of what a check prints, since its first error may be far from the end.
func checkOutput() *text.Buffer { return &text.Buffer{Head: outputLimit / 2, Tail: outputLimit / 2} }

func wholeOf(printed *text.Buffer) string {
	head, dropped, tail := printed.Parts()
	if dropped > 0 {
		// Whole lines only: the rest of a cut key would escape redaction.
		_, tail, _ = strings.Cut(tail, "\n")
		return head[:strings.LastIndexByte(head, '\n')+1] + "...\n" + tail
	}
	return head + tail
}

// excerptOf returns the lines that hold a check's errors, within both limits.
func excerptOf(printed *text.Buffer, lines, size int) string {
	excerpt := &text.Buffer{Tail: size}
	fmt.Fprint(excerpt, failure.Excerpt(wholeOf(printed), lines))
	return excerpt.End(size)
}

// reportOf returns all that a check printed, or if that is long the errors in it.
func reportOf(printed *text.Buffer) string {
	if whole := wholeOf(printed); len(whole) <= reportLimit {
		return strings.TrimSpace(whole)
	}
	return excerptOf(printed, 200, reportLimit)
}

// exitError is a command that ran and failed.
type exitError struct {
	status  int
	printed string
}

func (e *exitError) Error() string {
	if e.printed == "" {
		return fmt.Sprint("exit status ", e.status)
	}
	return fmt.Sprintf("exit status %d: %s", e.status, e.printed)
}

// onlyFatal returns an error from shell if it is swarm's, and nil if it is the command's.
func onlyFatal(ctx context.Context, err error) error {
	if ctx.Err() != nil || errors.As(err, new(*exitError)) || errors.As(err, new(*policy.RefusedError)) || errors.As(err, new(*policy.BlockedError)) {
		return nil
	}
	return err
}

// shell runs a command that the plan or the user wrote: it meets the block
// tier and the sandbox, and no other policy.
func (l *Local) shell(ctx context.Context, c sandbox.Command, events event.Sink) (int, error) {
	if err := policy.Blocked(c.Script); err != nil {
		if refused, ok := errors.AsType[*policy.RefusedError](err); ok {
			events.Emit(&event.Refused{Command: c.Script, Reason: refused.Reason})
		}
		return -1, err
	}
	c.Grants = c.Grants.With(l.Grants.List().Only(policy.Network, policy.Secrets)...)
	return l.Sandbox.Run(ctx, c)
}

// runLogged runs a command and logs it as evidence. printed is the stream that
// explains a failure.
func (l *Local) runLogged(ctx context.Context, c sandbox.Command, printed *text.Buffer, events event.Sink) error {
	status, err := l.shell(ctx, c, events)
	if err != nil && (ctx.Err() == nil || !errors.Is(err, ctx.Err())) {
		return err
	}
	end := printed.End(errorLimit)
	if c.Strict {
		end = excerptOf(printed, 20, errorLimit)
	}
	events.Emit(&event.CommandFinished{Command: c.Script, OK: status == 0 && err == nil, ExitCode: status, Output: end})
	if status != 0 && err == nil {
		l.explain(ctx, c, wholeOf(printed))
		return &exitError{status, end}
	}
	return err
}

// command runs Task.Command, and then any Task.Verify.
func (r *running) command(ctx context.Context) (Outcome, error) {
	stdout, stderr := &text.Buffer{Head: outputLimit}, &text.Buffer{Tail: errorLimit}
	err := r.runLogged(ctx, withScript(r.place, r.Task.Command, stdout, stderr), stderr, r.host.Events)
	if err == nil && r.Task.Verify != "" {
		_, err = r.verify(ctx)
	}
	output, dropped, _ := stdout.Parts()
	out := outcomeOf(output, err)
	out.Truncated = dropped > 0
	return out, onlyFatal(ctx, err)
}

// verify runs Task.Verify, and returns what it printed. The work is committed
// first, so that what the check leaves behind is no part of it.
func (r *running) verify(ctx context.Context) (string, error) {
	if !r.Task.ReadOnly {
		committed, err := r.tree.Commit(ctx, r.Message)
		if err != nil {
			return "", err
		}
		r.saved = &committed
	}
	printed := checkOutput()
	if err := r.runLogged(ctx, asCheck(r.place, r.Task.Verify, printed), printed, r.host.Events); err != nil {
		return reportOf(printed), fmt.Errorf("verify (%s) failed: %w", r.Task.Verify, err)
	}
	if r.saved == nil || len(r.saved.Ignored) == 0 {
		return "", nil
	}
	return r.verifyCommit(ctx)
}

// verifyCommit runs Task.Verify again on a clean checkout, since it may have passed thanks to an ignored file.
func (r *running) verifyCommit(ctx context.Context) (string, error) {
	clean := &running{Local: r.Local, host: r.host, Job: Job{
		ID: r.ID, Base: r.saved.Commit, Check: true, Task: protocol.Task{Command: r.Task.Verify, TimeoutMS: r.Task.TimeoutMS},
	}}
	out, err := clean.inWorktree(ctx, "", clean.check)
	if err != nil || ctx.Err() != nil || out.Status == event.ThreadDone {
		return "", cmp.Or(err, ctx.Err())
	}
	if b := out.BlockedOn; b != nil {
		return "", &policy.BlockedError{Grant: policy.Grant(b.Grant), Reason: b.Reason, Command: b.Command}
	}
	r.host.Events.Emit(&event.CommandFinished{Command: r.Task.Verify, ExitCode: 1, Output: text.Tail(out.Output, errorLimit)})
	why := "it passes in the worktree, but not on the commit, which lacks ignored files or empty folders, such as " + text.List(r.saved.Ignored, 5)
	return out.Output + "\n\n" + why, fmt.Errorf("verify (%s) failed: %w", r.Task.Verify, &exitError{1, why})
}

// setup prepares a worktree for its first thread.
func (l *Local) setup(ctx context.Context, tree pool.Dirs) error {
	ctx, cancel := awake.WithTimeout(ctx, l.Settings.VerifyTimeout.Duration)
	defer cancel()
	printed := checkOutput()
	err := l.runLogged(ctx, asCheck(l.asSetup(commandIn(tree)), l.Settings.Setup, printed), printed, l.Events)
	if err == nil {
		return nil
	}
	advice := ""
	if !l.mayDownload() {
		advice = "\nIf it needs to download, add: --allow install"
	}
	return fmt.Errorf("the setup command (%s) failed: %w%s", strings.TrimSpace(l.Settings.Setup), err, advice)
}
