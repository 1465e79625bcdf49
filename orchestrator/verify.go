package orchestrator

import (
	"context"
	"strings"
	"time"

	"swarm/internal/thread"
	"swarm/protocol"
	"swarm/protocol/event"
)

func (r *Run) verifies() bool { return strings.TrimSpace(r.Settings.Verify) != "" }

// verify returns the verify command's verdict on a commit, running it only if
// no attempt has judged that tree. With no command, every commit passes.
func (r *Run) verify(ctx context.Context, commit string) (*event.VerifyFinished, error) {
	command := r.Settings.Verify
	if !r.verifies() {
		return &event.VerifyFinished{OK: true}, nil
	}
	tree, err := r.Repo.Objects.Tree(ctx, commit)
	if err != nil {
		return nil, err
	}
	k := verdictKey{command, tree}
	if verdict := r.past.verdicts[k]; verdict != nil {
		return verdict, nil
	}

	r.Log.Emit(&event.VerifyStarted{Command: command, Commit: commit, Tree: tree})
	began := time.Now()
	out, err := r.Runner.Run(ctx, thread.Job{
		Key: digest("verify", command, tree), Base: commit, Check: true,
		Task: protocol.Task{Command: command, TimeoutMS: r.Settings.VerifyTimeout.Milliseconds()},
	}, r.host(""))
	if err == nil && out.Status == event.ThreadCancelled {
		err = context.Canceled
	}
	if err != nil {
		return nil, err
	}
	verdict := &event.VerifyFinished{
		Command: command, Commit: commit, Tree: tree, OK: out.Status == event.ThreadDone, TimedOut: out.Status == event.ThreadTimeout,
		Output: strings.TrimSpace(out.Output + "\n" + out.Error), DurationMS: time.Since(began).Milliseconds(),
	}
	r.past.verdicts[k] = verdict
	return verdict, r.record(r.Log, verdict)
}
