package runlog

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/gofrs/flock"

	"swarm/internal/disk"
	"swarm/protocol/event"
)

// ErrActive is the error of opening a run that another process is working on.
var ErrActive = errors.New("is already running in another process")

// reserveSize is the disk space that an open log holds back.
const reserveSize = 2 << 20

// Log appends to a run's events.
type Log struct {
	Run
	lock   *flock.Flock
	file   *os.File
	broken chan struct{}

	mu       sync.Mutex
	repeats  *repeats
	written  int64 // bytes of whole lines
	reserved bool  // the reserve has been set aside
	err      error // the first failure
	dead     bool  // the last line may be torn, so nothing may follow it

	syncMu sync.Mutex
	synced int64
}

// Open takes the run for this process, and returns its log and the events in it.
func (r Run) Open() (*Log, []event.Event, error) {
	lock := r.lock()
	// Active holds the lock for an instant; a run holds it for good.
	ctx, cancel := context.WithTimeout(context.Background(), 300*time.Millisecond)
	defer cancel()
	if _, err := lock.TryLockContext(ctx, 10*time.Millisecond); errors.Is(err, context.DeadlineExceeded) {
		return nil, nil, fmt.Errorf("run %s %w", r.ID, ErrActive)
	} else if err != nil {
		return nil, nil, fmt.Errorf("locking run %s: %w", r.ID, err)
	}
	repeats := newRepeats()
	events, whole, err := r.read(repeats)
	if err != nil {
		return nil, nil, errors.Join(err, lock.Close())
	}
	file, err := os.OpenFile(r.logPath(), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return nil, nil, errors.Join(fmt.Errorf("opening run %s: %w", r.ID, err), lock.Close())
	}
	log := &Log{Run: r, lock: lock, file: file, repeats: repeats, written: whole, broken: make(chan struct{})}
	if err := file.Truncate(whole); err != nil {
		return nil, nil, errors.Join(fmt.Errorf("opening run %s: %w", r.ID, err), log.Close())
	}
	for _, e := range event.WriteOff(events) { // the lock shows that whoever made these calls is gone
		log.Append(e)
		events = append(events, e)
	}
	return log, events, nil
}

// Append adds an event. If it cannot, Sync says why.
func (l *Log) Append(e event.Event) {
	l.mu.Lock()
	defer l.mu.Unlock()
	e.Body = l.repeats.shorten(e.Body)
	if line, err := e.Line(); err != nil {
		l.fail(err)
	} else if !l.dead {
		l.write(line)
	}
}

// write appends a line. If the disk is full it gives up the reserve, so that
// the answers still on their way can be stored while the run winds down.
func (l *Log) write(line []byte) {
	if !l.reserved {
		l.reserved = true
		if err := reserve(l.reservePath()); err != nil {
			l.fail(errors.Join(err, os.RemoveAll(l.reservePath())))
		}
	}
	_, err := l.file.Write(line)
	if err != nil && l.err == nil {
		l.fail(err)
		if err = errors.Join(os.Remove(l.reservePath()), l.file.Truncate(l.written)); err == nil {
			_, err = l.file.Write(line)
		}
	}
	if l.dead = err != nil; !l.dead {
		l.written += int64(len(line))
	}
}

// reserve makes a file that takes up reserveSize.
func reserve(path string) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	if allocate(file) != nil {
		_, err = file.Write(make([]byte, reserveSize))
	}
	return errors.Join(err, file.Close())
}

func (l *Log) reservePath() string { return filepath.Join(l.Dir, "reserve") }

func (l *Log) fail(err error) {
	if l.err == nil {
		l.err = fmt.Errorf("cannot write the run's log: %w. Everything logged so far is kept. Free some space, then run: swarm resume %s", err, l.ID)
		close(l.broken)
	}
}

// Broken is closed once the disk has failed or filled up. Sync then says why.
func (l *Log) Broken() <-chan struct{} { return l.broken }

// Sync returns once all events so far are on disk, or says why one is not. Callers that wait together share one fsync.
func (l *Log) Sync() error {
	wanted, _ := l.state()
	l.syncMu.Lock()
	defer l.syncMu.Unlock()
	written, err := l.state()
	if l.synced >= wanted {
		return err
	}
	if err = l.file.Sync(); err == nil && l.synced == 0 {
		err = disk.Sync(filepath.Dir(l.Dir), l.ID)
	}
	if err != nil {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.fail(err)
		return l.err
	}
	l.synced = written
	_, err = l.state()
	return err
}

func (l *Log) state() (written int64, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.written, l.err
}

// Close lets another process open the run. It does not sync.
func (l *Log) Close() error {
	return errors.Join(os.RemoveAll(l.reservePath()), l.file.Close(), l.lock.Close())
}

// Remove deletes the run's folder and closes the log.
func (l *Log) Remove() error { return errors.Join(os.RemoveAll(l.Dir), l.Close()) }
