// Package runlog keeps runs on disk.
//
// Each run is a private folder, runs/PLACE/ID, under swarm's state folder.
// PLACE stands for the repository, or for the working directory outside one.
// The folder holds log.jsonl, the run's events, and whatever else the run must
// keep, such as its context. One process at a time may append to a log; any
// number may read it meanwhile.
package runlog

import (
	"cmp"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"swarm/internal/disk"
	"swarm/internal/suggest"
	"swarm/protocol/event"
)

// ErrNoRuns is the error of Find in a place where nothing has run.
var ErrNoRuns = errors.New("there are no runs here yet. Start one with: swarm run PLAN")

// Store is the runs of one place.
type Store struct {
	dir string
	// Adopted are runs that count as this place's, although they are stored under another.
	Adopted []Run
}

// NewStore returns the runs of place, which is any stable name for it, such as a path.
func NewStore(stateDir, place string) Store {
	sum := sha256.Sum256([]byte(place))
	return Store{dir: filepath.Join(stateDir, "runs", hex.EncodeToString(sum[:8]))}
}

// Create makes a run with a new ID and opens its log.
func (s Store) Create() (*Log, error) {
	run := Run{ID: strings.ToLower(rand.Text()[:6])}
	run.Dir = filepath.Join(s.dir, run.ID)
	if err := os.MkdirAll(s.dir, 0o700); err != nil {
		return nil, fmt.Errorf("making the folder for runs: %w. SWARM_HOME moves it", err)
	}
	if err := os.Mkdir(run.Dir, 0o700); err != nil {
		return nil, fmt.Errorf("making the run's folder: %w. SWARM_HOME moves it", err)
	}
	log, _, err := run.Open()
	return log, err
}

// List returns the runs, newest first.
func (s Store) List() ([]Run, error) {
	entries, err := os.ReadDir(s.dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("listing runs: %w", err)
	}
	runs := slices.Clone(s.Adopted)
	for _, entry := range entries {
		if run, ok := peek(filepath.Join(s.dir, entry.Name())); ok {
			runs = append(runs, run)
		}
	}
	slices.SortFunc(runs, func(a, b Run) int { return cmp.Or(b.Started.Compare(a.Started), cmp.Compare(a.ID, b.ID)) })
	return runs, nil
}

// peek returns the run in a folder, if it has begun. One whose log cannot be read has, so that using it says why.
func peek(dir string) (Run, bool) {
	run := Run{ID: filepath.Base(dir), Dir: dir}
	for e, err := range run.All() {
		meta, ok := e.Body.(*event.Meta)
		if ok {
			run.Started, run.Folder, run.set = e.Time, meta.Folder, meta.Set
		}
		return run, ok || err != nil
	}
	return run, false
}

// Empty returns the runs that were made, and have logged nothing. They may hold a part of their context.
func (s Store) Empty() (runs []Run) {
	entries, _ := os.ReadDir(s.dir) // List reports a failure
	for _, entry := range entries {
		// A run is locked before it has a log, so one that is being made is not taken for abandoned.
		if run, begun := peek(filepath.Join(s.dir, entry.Name())); !begun && disk.Exists(run.logPath()) {
			runs = append(runs, run)
		}
	}
	return runs
}

// Elsewhere returns the run with this ID, if it is stored under another place.
func (s Store) Elsewhere(id string) (Run, bool) {
	if filepath.Base(id) != id || disk.Exists(filepath.Join(s.dir, id)) {
		return Run{}, false
	}
	places, _ := os.ReadDir(filepath.Dir(s.dir)) // no folder means no runs
	for _, place := range places {
		if dir := filepath.Join(filepath.Dir(s.dir), place.Name(), id); disk.Exists(filepath.Join(dir, logName)) {
			return peek(dir)
		}
	}
	return Run{}, false
}

// Find returns the run with this ID, wherever it ran, or for "" this place's latest.
// A set that was started here is later than its own runs.
func (s Store) Find(id string) (Run, error) {
	runs, err := s.List()
	if err != nil {
		return Run{}, err
	}
	if id == "" && slices.ContainsFunc(runs, func(r Run) bool { return r.ID == runs[0].set }) {
		id = runs[0].set
	}
	var ids []string
	for _, run := range runs {
		if id == "" || id == run.ID {
			return run, nil
		}
		ids = append(ids, run.ID)
	}
	if id == "" {
		return Run{}, ErrNoRuns
	}
	if run, ok := s.Elsewhere(id); ok {
		return run, nil
	}
	return Run{}, fmt.Errorf("there is no run %q%s. List them with: swarm runs", id, suggest.Hint(id, ids))
}
