package schedule

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"swarm/internal/thread"
	"swarm/orchestrator/internal/recorder"
	"swarm/orchestrator/state"
	"swarm/protocol"
	"swarm/protocol/event"
)

// maxPatchBytes bounds the answer to Diff.
const maxPatchBytes = 8 << 20

// Shell starts a command on a commit, in a thread's slot, and returns the function that waits for its answer.
func (s *Scheduler) Shell(ctx context.Context, command, commit string) func() *protocol.ShellResult {
	failed := func(err error) *protocol.ShellResult {
		return &protocol.ShellResult{Answer: protocol.AnswerOf(err), Printed: protocol.Printed{ExitCode: -1}}
	}
	tree, err := s.Repo.Objects.Tree(ctx, commit)
	if strings.TrimSpace(command) == "" {
		err = errors.New("the command is empty")
	}
	if err != nil {
		return func() *protocol.ShellResult { return failed(err) }
	}
	var key string
	var saved *event.ShellFinished
	s.Recorder.View(func(run *state.Run) {
		digest := protocol.Digest("shell", command, tree)
		key = Key(digest, s.keys.take(digest))
		saved = run.SavedShell(key)
	})
	answered := state.Step{Kind: state.QueryAnswered, Key: key}
	answer := func(f *event.ShellFinished) *protocol.ShellResult {
		return &protocol.ShellResult{Answer: protocol.Answer{Error: f.Error}, Printed: f.Printed}
	}
	if saved != nil {
		return Go(s, func() *protocol.ShellResult {
			s.Order.Await(ctx, answered)
			defer s.Order.Take(answered)
			s.Recorder.Emit(&event.QueryReplayed{Key: key})
			return answer(saved)
		})
	}

	done, ticket := s.Order.running(answered), s.threadSlots.Ticket()
	return Go(s, func() *protocol.ShellResult {
		defer done()
		defer ticket.Release()
		if err := ticket.Wait(ctx); err != nil {
			return failed(err)
		}
		task := protocol.Task{Command: command, TimeoutMS: defaultTimeout.Milliseconds()}
		out, err := s.Runner.Run(ctx, thread.Job{Key: key, Base: commit, Shell: true, Task: task}, s.Host(""))
		if ctx.Err() != nil {
			return failed(ctx.Err())
		} else if err != nil {
			s.Abort(err)
			return failed(err)
		}
		finished := &event.ShellFinished{Key: key, Printed: out.Printed(), Error: out.Error}
		if err := s.Recorder.Record(finished); err != nil {
			return failed(err)
		}
		return answer(finished)
	})
}

// Diff returns the function that gives a thread's patch.
func (s *Scheduler) Diff(ctx context.Context, id string) func() *protocol.DiffResult {
	ended := recorder.Read(s.Recorder, func(run *state.Run) *event.ThreadFinished {
		if t := run.Asked(id); t != nil && t.Ended() {
			return new(t.ThreadFinished)
		}
		return nil
	})
	return func() *protocol.DiffResult {
		if ended == nil {
			return &protocol.DiffResult{Answer: protocol.AnswerOf(fmt.Errorf("%q is not the ID of a thread that has ended", id))}
		}
		patch, more, err := s.Repo.Diffs.Diff(ctx, ended.Base, ended.Commit, maxPatchBytes)
		if more {
			err = fmt.Errorf("the patch of %s is over %d MB, and the rest was cut", id, maxPatchBytes>>20)
		}
		return &protocol.DiffResult{Answer: protocol.AnswerOf(err), Patch: patch}
	}
}
