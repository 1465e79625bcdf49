package orchestrator

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"

	"swarm/internal/inplace"
	"swarm/internal/redact"
	"swarm/internal/thread"
	"swarm/orchestrator/state"
	"swarm/protocol/event"
)

// checkExec refuses an exec run that could not work, and notes the sandbox's level.
func (s *Session) checkExec(ctx context.Context) error {
	level, err := s.sandbox.Level(ctx)
	s.meta.Sandbox = string(level)
	return cmp.Or(s.checkModel(s.meta.Model), err)
}

func (e *Engine) ownDirs() []string { return []string{e.dirs.State, e.dirs.Cache} }

// driveExec is the driver of `swarm exec`: one agent, in the user's own folder, with no plan, branch or merge.
func driveExec(ctx context.Context, s *Session) (end state.Ending) {
	out := s.local.InPlace(ctx, thread.InPlaceJob{
		Task: s.meta.Task, Model: s.meta.Model, Folder: s.meta.Folder, Exec: s.meta.Exec,
		RunDir: s.log.Dir, SwarmDirs: s.engine.ownDirs(), Earlier: s.earlier,
	}, s.host.Host(""))
	if out.Output != "" {
		end.Answer = &out.Output
	}
	if out.Status != event.ThreadDone {
		end.Err, end.BlockedOn = errors.New(out.Error), out.BlockedOn
	}
	if out.Status == event.ThreadBudget {
		end.Err, end.Cap = nil, end.Err
	}
	// It is written whatever happened, so that a caller never reads an earlier run's.
	if path := s.meta.Exec.LastMessageFile; path != "" {
		if err := os.WriteFile(path, []byte(redact.New(os.Environ()).String(out.Output)), 0o666); err != nil {
			end.Err = errors.Join(end.Err, fmt.Errorf("--output-last-message: %w", err))
		}
	}
	events, err := s.log.Events()
	end.FilesChanged, end.Err = inplace.HistoryOf(events).FilesChanged(), cmp.Or(end.Err, err)
	return end
}
