package mergeq

import (
	"context"
	"strings"
	"time"

	"swarm/internal/thread"
	"swarm/orchestrator/internal/recorder"
	"swarm/orchestrator/internal/schedule"
	"swarm/orchestrator/state"
	"swarm/protocol"
	"swarm/protocol/event"
)

// CommandVerifier runs the verify command, once for each tree over all attempts. With no command, every commit passes.
type CommandVerifier struct {
	*schedule.Scheduler
	// Retry has a tree that failed before tested again.
	Retry bool
}

// Verify implements Verifier.
func (v CommandVerifier) Verify(ctx context.Context, commit string) (*event.VerifyFinished, error) {
	command := v.Settings.Verify
	if !v.Settings.Verifies() {
		return &event.VerifyFinished{OK: true}, nil
	}
	tree, err := v.Repo.Objects.Tree(ctx, commit)
	if err != nil {
		return nil, err
	}
	saved := recorder.Read(v.Recorder, func(run *state.Run) *event.VerifyFinished { return run.Verified.Of(command, tree) })
	if saved != nil && (saved.OK || !v.Retry) {
		return saved, nil
	}

	v.Recorder.Emit(&event.VerifyStarted{Command: command, Commit: commit, Tree: tree})
	began := time.Now()
	out, err := v.Runner.Run(ctx, thread.Job{
		Key: protocol.Digest("verify", command, tree), Base: commit, Check: true,
		Task: protocol.Task{Command: command, TimeoutMS: v.Settings.VerifyTimeout.Milliseconds()},
	}, v.Host(""))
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
	return verdict, v.Recorder.Record(verdict)
}
