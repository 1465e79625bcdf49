package schedule

import (
	"cmp"
	"context"
	"errors"

	"swarm/internal/testfile"
	"swarm/internal/text"
	"swarm/internal/thread"
	"swarm/protocol/event"
	"swarm/worktree"
)

// guard fails a thread whose work is out of bounds, wherever it ran.
func (s *Scheduler) guard(ctx context.Context, r *request, f *event.ThreadFinished) error {
	if f.Status != event.ThreadDone || r.saved.AsItIs {
		return nil
	}
	err := thread.Bounds{Settings: &s.Settings, Scope: r.Task.Scope, Since: r.since()}.Check(ctx, s.Repo, f.Commit)
	if errors.Is(err, thread.ErrStrayed) {
		f.Status, f.Replayed, f.Error, err = event.ThreadFailed, false, err.Error(), nil
	}
	return err
}

// since is the commit from which a thread answers for changes. One that goes on from a failed thread takes over its work.
func (r *request) since() string { return cmp.Or(r.failedBase, r.Base) }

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
