package runlog

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"time"

	"swarm/internal/disk"
	"swarm/internal/filetree"
	"swarm/protocol/event"
)

const (
	// longLog is the size of a log that takes some 10 ms to read.
	longLog = 1 << 20
	// summaryAge is how far the summary of a running run may be behind.
	summaryAge = time.Second
)

// summary is what was made of a log as it once was.
type summary[T any] struct {
	Log   filetree.Stamp // of nothing while the run is going on
	Value T
}

func (r Run) logStamp() filetree.Stamp { return filetree.StampOf(os.Stat(r.logPath())) }
func (r Run) summaryPath() string      { return filepath.Join(r.Dir, "summary.json") }

// keep writes a summary. If it cannot, the next reader reads the log.
func keep[T any](r Run, log filetree.Stamp, value T) {
	_ = disk.WriteJSON(r.summaryPath(), summary[T]{log, value})
}

// Summary returns what sumUp makes of a run's log. For a long one it answers from a
// file beside it, which it writes itself if [KeepSummary] has not, as for a killed run.
func Summary[T any](r Run, sumUp func() T) T {
	log := r.logStamp()
	if log.Size < longLog {
		return sumUp()
	}
	active := r.Active()
	if active {
		log = filetree.Stamp{}
	}
	if kept, err := disk.ReadJSON[summary[T]](r.summaryPath()); err == nil && kept != nil && kept.Log == log {
		return kept.Value
	}
	value := sumUp()
	if !active {
		keep(r, log, value)
	}
	return value
}

// KeepSummary is for the process that has a run's log open. Once that is long, it gives each event to add,
// and keeps what sumUp then returns for [Summary]. End ctx after closing the log, and it catches up and returns.
func KeepSummary[T any](ctx context.Context, r Run, add func(event.Event), sumUp func(running bool) T) {
	wait := func() {
		select {
		case <-ctx.Done():
		case <-time.After(summaryAge):
		}
	}
	for r.logStamp().Size < longLog && ctx.Err() == nil {
		wait()
	}
	if r.logStamp().Size < longLog {
		return
	}
	file, err := os.Open(r.logPath())
	if err != nil {
		return
	}
	defer file.Close() //nolint:errcheck // only read
	var final filetree.Stamp
	_, err = r.decode(growing{file, func() bool {
		switch {
		case final.Exists():
			return false
		case ctx.Err() == nil:
			keep(r, filetree.Stamp{}, sumUp(true))
			wait()
		default:
			final = r.logStamp()
			return final.Exists()
		}
		return true
	}}, newRepeats(), func(e event.Event) bool { add(e); return true })
	if err == nil {
		keep(r, final, sumUp(false))
	}
}

// growing reads a file that is being appended to. At its end it asks whether there may be more.
type growing struct {
	file io.Reader
	more func() bool
}

func (g growing) Read(p []byte) (int, error) {
	for {
		if n, err := g.file.Read(p); n > 0 || !errors.Is(err, io.EOF) || !g.more() {
			return n, err
		}
	}
}
