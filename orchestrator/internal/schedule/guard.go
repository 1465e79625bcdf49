package schedule

import (
	"context"
	"fmt"
	"slices"

	"swarm/internal/testfile"
	"swarm/internal/text"
	"swarm/orchestrator/state"
	"swarm/protocol/event"
	"swarm/worktree"
)

// protect fails a thread whose work changes a protected file.
func (s *Scheduler) protect(ctx context.Context, r *request, f *event.ThreadFinished) error {
	if len(s.Settings.Protect) == 0 || f.Status != event.ThreadDone || f.Commit == r.root {
		return nil
	}
	changed, err := s.Repo.Diffs.ChangedFiles(ctx, r.root, f.Commit)
	if changed = slices.DeleteFunc(changed, func(file string) bool { return !s.Settings.Protects(file) }); len(changed) > 0 {
		f.Status, f.Replayed = event.ThreadFailed, false
		f.Error = fmt.Sprintf("it changed %s, which the setting protect puts out of every thread's reach", text.List(changed, state.Names))
	}
	return err
}

// concerns returns what a thread did that a passing verify does not vouch for.
func (s *Scheduler) concerns(ctx context.Context, f *event.ThreadFinished, changes worktree.Changes) []string {
	concerns := testfile.Weakened(f.FilesChanged, s.Reader(ctx, f.Base), s.Reader(ctx, f.Commit))
	var binaries []string
	for _, file := range changes.Files {
		if file.Binary && file.Status == "added" {
			binaries = append(binaries, file.Path)
		}
	}
	if len(binaries) > 0 {
		concerns = append(concerns, "added binary files: "+text.List(binaries, 5))
	}
	return concerns
}

// Reader returns a function that reads a commit's files, and gives nil for one that cannot be read there.
func (s *Scheduler) Reader(ctx context.Context, commit string) func(file string) []byte {
	return func(file string) []byte {
		content, err := s.Repo.Objects.ReadFile(ctx, commit, file)
		if err != nil {
			return nil
		}
		return append([]byte{}, content...)
	}
}
