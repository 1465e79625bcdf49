package runlog

import (
	"context"
	"os"
	"path/filepath"
	"time"

	"swarm/internal/disk"
	"swarm/internal/filetree"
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

// KeepSummary is for the process that has a run's log open. While that is long, it keeps what
// sumUp returns for [Summary]. End ctx after closing the log, and it does so once more and returns.
func KeepSummary[T any](ctx context.Context, r Run, sumUp func(running bool) T) {
	for tick := time.Tick(summaryAge); ; {
		select {
		case <-tick:
			if r.logStamp().Size >= longLog {
				keep(r, filetree.Stamp{}, sumUp(true))
			}
		case <-ctx.Done():
			if log := r.logStamp(); log.Size >= longLog {
				keep(r, log, sumUp(false))
			}
			return
		}
	}
}
