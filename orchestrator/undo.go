package orchestrator

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"

	"swarm/internal/inplace"
	"swarm/orchestrator/internal/deliver"
	"swarm/protocol/event"
)

// UndoOptions narrow the undo of a run of `swarm exec`.
type UndoOptions struct {
	// Changes are the numbers of those to take back. None means all.
	Changes []int
	// List takes nothing back.
	List bool
}

// Undone is how an undo went.
type Undone struct {
	Run string
	// Landing says how the user's branch was taken back. It is nil for `swarm exec`, which has the other fields.
	Landing  *event.Undone
	Restored []string
	Kept     string // the folder that holds what they held
	History  inplace.History
}

// Undo takes back what a run landed, or what `swarm exec` changed. It loads no settings: the run may have broken them.
func (e *Engine) Undo(ctx context.Context, id string, o UndoOptions) (u Undone, err error) {
	t, run, err := e.take(ctx, id)
	if err != nil {
		return u, err
	}
	defer func() { err = errors.Join(err, t.log.Close()) }()
	home, meta := t.engine, t.engine.metaHere(run.Meta)
	u.Run = t.log.ID
	if meta.Mode != event.ModeExec {
		if o.List || len(o.Changes) > 0 {
			return u, fmt.Errorf("--change and --list are for runs of swarm exec. Run %s can be undone only as a whole", u.Run)
		}
		u.Landing, err = deliver.NewOrigin(ctx, deliver.Options{Run: u.Run, Recorder: t.recorder, Repo: home.Repo, NoRepo: home.NoRepo}).Undo(ctx)
		return u, err
	}

	undoLog, err := inplace.Open(ctx, inplace.Options{
		Folder: meta.Folder, ExtraDirs: meta.Exec.AllowDirs, SwarmDirs: home.ownDirs(), Repo: home.Repo,
		RunDir: t.log.Dir, Events: t.recorder, Earlier: t.earlier,
	})
	if err != nil {
		return u, err
	}
	if u.History = undoLog.History; !o.List {
		u.Restored, err = undoLog.Undo(filepath.Join(e.dirs.State, "undone", u.Run), o.Changes...) // not in the run's folder, which Clean removes
		u.Kept = undoLog.Kept
	}
	return u, errors.Join(err, undoLog.Close())
}
