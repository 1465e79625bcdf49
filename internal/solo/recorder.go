package solo

import (
	"cmp"
	"context"
	"os"
	"path/filepath"

	"swarm/internal/journal"
	"swarm/internal/sandbox"
)

// A recorder is the agent.Recorder of an exec run.
type recorder struct {
	changes *journal.Journal
	box     *sandbox.Sandbox
	scratch string
	mirror  *mirror // nil where commands run in place
}

// newRecorder also gives place its scratch folder. That is in the run's own,
// so that whatever a kill leaves there goes when the run does.
func (r *Run) newRecorder(ctx context.Context, changes *journal.Journal, place *sandbox.Command) (*recorder, error) {
	level, err := r.Sandbox.Level(ctx)
	if err != nil {
		return nil, err
	}
	rec := &recorder{changes: changes, box: r.Sandbox, scratch: filepath.Join(r.Log.Dir, "scratch")}
	if err := rec.close(); err != nil {
		return nil, err
	}
	if !level.InPlace() {
		rec.mirror = &mirror{dir: filepath.Join(rec.scratch, filepath.Base(place.Dir)), skip: r.ownDirs()}
	}
	place.Scratch = filepath.Join(rec.scratch, ".sandbox")
	return rec, os.MkdirAll(place.Scratch, 0o700)
}

func (r *recorder) close() error { return sandbox.RemoveScratch(r.scratch) }

func (r *recorder) Write(ctx context.Context, call, path string, write func()) error {
	return r.changes.Watch(ctx, call, path, write)
}

func (r *recorder) Run(ctx context.Context, call string, c sandbox.Command) (status int, err error) {
	status = -1
	watchErr := r.changes.Watch(ctx, call, "", func() { status, err = r.Look(ctx, c) })
	return status, cmp.Or(watchErr, err)
}

func (r *recorder) Look(ctx context.Context, c sandbox.Command) (int, error) {
	if r.mirror != nil {
		return r.mirror.run(ctx, r.box, c)
	}
	return r.box.Run(ctx, c)
}
