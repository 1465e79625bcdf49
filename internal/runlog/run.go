package runlog

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"

	"swarm/internal/disk"
	"swarm/protocol/event"
)

// Run is a run's folder.
type Run struct {
	ID  string
	Dir string
	// Started and Folder say when and where its first attempt began. A new run has neither.
	Started time.Time
	Folder  string
	set     string // that it is a part of
}

const logName = "log.jsonl"

func (r Run) logPath() string    { return filepath.Join(r.Dir, logName) }
func (r Run) lock() *flock.Flock { return flock.New(filepath.Join(r.Dir, "lock")) }

// Home returns the folder that SetHome has noted or, if there is none, the one where the run began.
func (r Run) Home() (folder string, noted bool) {
	content, _ := os.ReadFile(filepath.Join(r.Dir, "home")) // there may be none
	return cmp.Or(string(content), r.Folder), len(content) > 0
}

// SetHome notes the folder that the run works in from now on.
func (r Run) SetHome(folder string) error {
	return disk.Replace(filepath.Join(r.Dir, "home"), []byte(folder))
}

// Active reports whether a process has the run's log open.
func (r Run) Active() bool {
	lock := r.lock()
	free, err := lock.TryRLock()
	return errors.Join(err, lock.Close()) == nil && !free
}

// All yields the events logged so far, and stops after an error.
func (r Run) All() iter.Seq2[event.Event, error] {
	return func(yield func(event.Event, error) bool) {
		if _, err := r.scan(newRepeats(), func(e event.Event) bool { return yield(e, nil) }); err != nil {
			yield(event.Event{}, err)
		}
	}
}

// Events returns the events logged so far.
func (r Run) Events() ([]event.Event, error) {
	events, _, err := r.read(newRepeats())
	return events, err
}

func (r Run) read(repeats *repeats) (events []event.Event, whole int64, err error) {
	whole, err = r.scan(repeats, func(e event.Event) bool { events = append(events, e); return true })
	return events, whole, err
}

// scan hands each event to more, and returns the size of the lines that were
// whole. A crash can tear only the last line, which is left out.
func (r Run) scan(repeats *repeats, more func(event.Event) bool) (whole int64, err error) {
	f, err := os.Open(r.logPath())
	if errors.Is(err, fs.ErrNotExist) {
		return 0, nil
	}
	if err != nil {
		return 0, fmt.Errorf("reading run %s: %w", r.ID, err)
	}
	defer f.Close() //nolint:errcheck // only read
	in, decoder := bufio.NewReader(f), event.NewDecoder()
	for n := 1; ; n++ {
		line, err := in.ReadBytes('\n')
		if errors.Is(err, io.EOF) {
			return whole, nil
		}
		if err != nil {
			return 0, fmt.Errorf("reading run %s: %w", r.ID, err)
		}
		e, err := decoder.Decode(line)
		if err != nil {
			if _, end := in.Peek(1); errors.Is(end, io.EOF) {
				return whole, nil
			}
			return 0, fmt.Errorf("%s:%d is damaged: %w. The run's branches are still in the repository", r.logPath(), n, err)
		}
		if meta, ok := e.Body.(*event.Meta); ok && meta.Schema != event.Schema {
			return 0, fmt.Errorf("run %s is in format %s, and this swarm reads %s. Upgrade swarm to open it", r.ID, meta.Schema, event.Schema)
		}
		whole += int64(len(line))
		repeats.restore(e.Body)
		if e.Body != nil && !more(e) {
			return whole, nil
		}
	}
}
