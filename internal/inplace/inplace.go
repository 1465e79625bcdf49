// Package inplace is where the agent of `swarm exec` works: the user's own
// folder, with an undo log in place of a branch.
//
// Around each tool call the [UndoLog] takes a snapshot of the files, lets the
// call run, and logs each difference as an event.FileChanged. Only those count
// as the agent's, so an edit that the user makes while the model thinks is
// never undone. The snapshot and its copies are synced before the call starts,
// and stay until its changes are logged, so neither a kill nor a power cut in
// the middle of one loses a file's former content.
//
// A file's content must be saved before a command overwrites it. What git's
// HEAD holds is read from there when needed, and all else is copied first
// (snapshot.go). Nothing is written to the repository. Folders that a
// .gitignore names are not watched, but for the files in them that git tracks
// or that a file tool has written. Where a command announces its writes, it
// gets only those, and a file in such a folder is copied just in time (writes.go).
//
// Where the sandbox cannot guard a folder in place, commands run in a copy of
// it (mirror.go).
package inplace

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"

	"swarm/internal/filetree"
	"swarm/internal/sandbox"
	"swarm/worktree"
)

// An Environment is the agent.Environment of an exec run.
type Environment struct {
	log   *UndoLog
	box   *sandbox.Sandbox
	repos map[string]*worktree.Repo // by watched folder; nil for one in no repository
	// scratch is in the run's folder, so that whatever a kill leaves there goes when the run does.
	scratch string
	mirror  *mirror // nil where commands run in place
}

// NewEnvironment opens the run's undo log for an agent to add to. Call Close.
func NewEnvironment(ctx context.Context, o Options, box *sandbox.Sandbox) (*Environment, error) {
	level, err := box.Level(ctx)
	if err != nil {
		return nil, err
	}
	e := &Environment{box: box, repos: map[string]*worktree.Repo{o.Folder: o.Repo}, scratch: filepath.Join(o.RunDir, "scratch")}
	if err := errors.Join(filetree.RemoveAll(e.scratch), os.MkdirAll(e.sandboxScratch(), 0o700)); err != nil {
		return nil, err
	}
	if e.log, err = Open(ctx, o); err != nil {
		return nil, err
	}
	for _, dir := range o.ExtraDirs { // now, before a command can make a .git there
		e.repos[dir], _ = worktree.Open(ctx, dir)
	}
	if !level.InPlace() {
		e.mirror = &mirror{dir: filepath.Join(e.scratch, filepath.Base(o.Folder)), skip: e.log.skip}
	}
	return e, nil
}

func (e *Environment) sandboxScratch() string { return filepath.Join(e.scratch, ".sandbox") }

// Close removes the commands' temporary files, and closes the undo log.
func (e *Environment) Close() error {
	return errors.Join(filetree.RemoveAll(e.scratch), e.log.Close())
}

// Run runs a command, and logs what it changed.
func (e *Environment) Run(ctx context.Context, call string, c sandbox.Command) (status int, err error) {
	c.Scratch = e.sandboxScratch()
	if c.ReadOnly {
		return e.run(ctx, c)
	}
	status = -1
	announces := e.mirror != nil && len(c.ExtraDirs) == 0 || e.box.AnnouncesWrites()
	logErr := e.log.watch(ctx, call, "", announces, func(announce announcer) {
		if announces {
			c.BeforeWrite = announce
		}
		status, err = e.run(ctx, c)
	})
	return status, cmp.Or(logErr, err)
}

func (e *Environment) run(ctx context.Context, c sandbox.Command) (int, error) {
	if e.mirror != nil {
		return e.mirror.run(ctx, e.box, e.log.roots[0], c)
	}
	return e.box.Run(ctx, c)
}

// Write calls write, and logs how it changed the file at path.
func (e *Environment) Write(ctx context.Context, call, path string, write func()) error {
	return e.log.watch(ctx, call, path, false, func(announcer) { write() })
}

// Excludes says what git ignores in a watched folder.
func (e *Environment) Excludes(ctx context.Context, dir string) (filetree.Excludes, error) {
	return e.repos[dir].Excludes(ctx, dir, "")
}

// Checkpoint returns no commit: exec makes none.
func (*Environment) Checkpoint(context.Context) (string, error) { return "", nil }

// RollsBack is false: only the user takes back a change to their files.
func (*Environment) RollsBack() bool { return false }
