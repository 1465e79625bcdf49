package runlog

import (
	"os"
	"path/filepath"

	"swarm/internal/disk"
	"swarm/internal/filetree"
)

// longLog is the size of a log that takes some 10 ms to read.
const longLog = 1 << 20

// summary is what was made of a log as it once was.
type summary[T any] struct {
	Log   filetree.Stamp
	Value T
}

// IsLong reports whether the log is long enough for [Summary] to keep what is made of it.
func (r Run) IsLong() bool { return r.logStamp().Size >= longLog }

func (r Run) logStamp() filetree.Stamp { return filetree.StampOf(os.Stat(r.logPath())) }

// Summary returns what sumUp makes of a run's log. For a long one that no process is
// working on, it keeps that beside the log, and answers from there until the log changes.
func Summary[T any](r Run, sumUp func() T) T {
	file, log := filepath.Join(r.Dir, "summary.json"), r.logStamp()
	if log.Size < longLog || r.Active() {
		return sumUp()
	}
	if kept, err := disk.ReadJSON[summary[T]](file); err == nil && kept != nil && kept.Log == log {
		return kept.Value
	}
	value := sumUp()
	_ = disk.WriteJSON(file, summary[T]{log, value}) // then the next caller reads the log too
	return value
}
