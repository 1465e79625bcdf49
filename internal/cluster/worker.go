package cluster

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/gofrs/flock"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/semaphore"

	"swarm/internal/config"
	"swarm/internal/filetree"
	"swarm/internal/policy"
	"swarm/internal/redact"
	"swarm/internal/sandbox"
	"swarm/protocol"
)

const (
	// pullFor is well under ackWait, so that a frozen worker has stopped
	// asking for orders by the time its own are handed out again.
	pullFor = 2 * time.Second
	// A worker drops its copy of a run that it has not heard of for forgetAfter,
	// and the objects of a killed run that nobody has resumed in expireAfter.
	forgetAfter = time.Hour
	expireAfter = 7 * 24 * time.Hour
)

// WorkerOptions are what a Worker works with.
type WorkerOptions struct {
	Name string
	// Settings.Jobs is how many jobs it runs at once.
	Settings config.Settings
	// Grants are the most that it gives a job.
	Grants policy.Grants
	// Dir holds repositories and worktrees, and BuildDir the build caches. Workers may share both.
	Dir, BuildDir string
	// Say prints a line for the operator.
	Say func(string)
}

// Worker takes orders from the queue and runs them.
type Worker struct {
	WorkerOptions
	conn     *Conn
	self     workerInfo
	redactor *redact.Redactor
	routines sync.WaitGroup

	mu     sync.Mutex
	spaces map[string]*workspace // by run
	busy   map[string]bool       // by order's subject
}

// NewWorker returns a worker that has not started.
func NewWorker(conn *Conn, o WorkerOptions) *Worker {
	return &Worker{
		WorkerOptions: o, conn: conn, self: workerInfo{newID(), o.Name}, redactor: redact.New(os.Environ()),
		spaces: map[string]*workspace{}, busy: map[string]bool{},
	}
}

func (w *Worker) sayf(format string, args ...any) { w.Say(fmt.Sprintf(format, args...)) }

func (w *Worker) home() string { return filepath.Join(w.Dir, w.self.ID) }

// Work runs jobs until ctx ends. It then hands those under way back, with what they have done.
func (w *Worker) Work(ctx context.Context) (err error) {
	if _, err := sandbox.New(sandbox.Options{Off: w.Settings.NoSandbox}).Level(ctx); err != nil {
		return err
	}
	lock, err := w.lockHome()
	if err != nil {
		return fmt.Errorf("making the worker's folder: %w", err)
	}
	defer func() { err = errors.Join(err, filetree.RemoveAll(w.home()), os.Remove(lock.Path()), lock.Close()) }()

	ctx, stop := context.WithCancel(ctx)
	defer stop()
	defer context.AfterFunc(w.conn.open, stop)()
	roll, err := w.conn.nc.Subscribe(rollSubject, w.answerRoll)
	if err != nil {
		return err
	}
	w.routines.Go(func() { w.maintain(ctx) })
	err = w.pull(ctx)
	stop()
	_ = roll.Unsubscribe() // fails only if the connection is closed
	w.routines.Wait()
	w.forget(0)
	return errors.Join(err, context.Cause(w.conn.open))
}

// lockHome locks the worker's own folder, and removes those of workers that were killed.
func (w *Worker) lockHome() (*flock.Flock, error) {
	if err := os.MkdirAll(w.Dir, 0o700); err != nil {
		return nil, err
	}
	others, err := os.ReadDir(w.Dir)
	if err != nil {
		return nil, err
	}
	for _, other := range others {
		if !other.IsDir() {
			continue
		}
		dir := filepath.Join(w.Dir, other.Name())
		lock := flock.New(dir + ".lock")
		if free, _ := lock.TryLock(); free {
			if err := errors.Join(filetree.RemoveAll(dir), os.Remove(lock.Path()), lock.Close()); err != nil {
				w.sayf("tidying up: %v", err)
			}
		}
	}
	lock := flock.New(w.home() + ".lock")
	return lock, lock.Lock()
}

// pull asks for one order whenever a slot is free, so that none waits here while another worker is idle.
func (w *Worker) pull(ctx context.Context) error {
	slots := semaphore.NewWeighted(int64(w.Settings.Jobs))
	var q queue
	var openedIn *session
	for slots.Acquire(ctx, 1) == nil {
		if now := w.conn.current(); now != openedIn {
			opened, err := w.conn.openQueue(ctx)
			switch {
			case ctx.Err() != nil:
				return nil
			case err != nil:
				return err
			case q.Stream == nil:
				w.sayf("worker %s is connected to %s, and takes %d threads at once", w.Name, w.conn.Server, w.Settings.Jobs)
			}
			q, openedIn = opened, now
		}
		msg, err := q.orders.Next(jetstream.FetchMaxWait(pullFor))
		if err != nil {
			slots.Release(1)
			if !errors.Is(err, nats.ErrTimeout) {
				openedIn = nil
				_ = sleep(ctx, retryDelay) // the loop looks at ctx
			}
			continue
		}
		w.routines.Go(func() {
			defer slots.Release(1)
			_ = w.handle(ctx, msg) // if the queue misses the answer, it only delivers the order again
		})
	}
	return nil
}

// handle runs one order, and answers the queue.
func (w *Worker) handle(ctx context.Context, msg jetstream.Msg) error {
	run, job, _ := strings.Cut(strings.TrimPrefix(msg.Subject(), orderPrefix), ".")
	if !isName(run) || !isName(job) {
		return msg.Term()
	}
	space := w.enter(run, msg.Subject())
	if space == nil {
		return msg.NakWithDelay(time.Second)
	}
	a := &assignment{link: newLink(w, space, job), msg: msg}
	done := ctx.Err() == nil && a.work(ctx)
	w.leave(space, msg.Subject())
	if !done {
		return msg.NakWithDelay(time.Second)
	}
	return msg.Ack()
}

// enter returns the run's workspace, or nil if the worker is running this order already.
func (w *Worker) enter(run, subject string) *workspace {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.busy[subject] {
		return nil
	}
	space := w.spaces[run]
	if space == nil || space.runLife.Err() != nil {
		if space != nil { // the run was resumed while its old workspace was in use: keep that for forget to find
			w.spaces[space.dir] = space
		}
		space = newWorkspace(w, run)
		w.spaces[run] = space
	}
	w.busy[subject], space.heard = true, time.Now()
	space.users++
	return space
}

func (w *Worker) leave(space *workspace, subject string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	delete(w.busy, subject)
	space.users--
}

func (w *Worker) answerRoll(m *nats.Msg) {
	var roll rollCall
	if protocol.Unmarshal(m.Data, &roll) != nil {
		return
	}
	if !roll.Ended {
		_ = m.Respond([]byte(w.self.ID)) // there is another in a second
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if space := w.spaces[roll.Run]; space != nil {
		space.heard = time.Now()
		if roll.Ended {
			space.end()
		}
	}
}

// maintain reports outages, and removes what runs have left here and on the server.
func (w *Worker) maintain(ctx context.Context) {
	offline := false
	for swept := (time.Time{}); sleep(ctx, time.Second) == nil; {
		offline = w.conn.announceOutage(offline, w.conn.Server, w.sayf)
		w.forget(forgetAfter)
		if !offline && time.Since(swept) > forgetAfter {
			swept = time.Now()
			_ = w.conn.expire(ctx, swept.Add(-expireAfter)) // the next sweep tries again
		}
	}
}

// forget removes the idle workspaces of runs that have ended, or that have not been heard for so long.
func (w *Worker) forget(unheard time.Duration) {
	var dropped []*workspace
	w.mu.Lock()
	for name, space := range w.spaces {
		if space.users == 0 && (space.runLife.Err() != nil || time.Since(space.heard) >= unheard) {
			dropped = append(dropped, space)
			delete(w.spaces, name)
		}
	}
	w.mu.Unlock()
	for _, space := range dropped {
		if err := space.remove(); err != nil {
			w.sayf("tidying up: %v", err)
		}
	}
}

// expire removes the runs that have stored nothing since before, and are not running.
func (c *Conn) expire(ctx context.Context, before time.Time) error {
	var old []string
	err := c.try(ctx, func(ctx *exchangeContext) error {
		streams := c.js.ListStreams(ctx)
		for info := range streams.Info() {
			run, ours := strings.CutPrefix(info.Config.Name, "OBJ_"+bucketPrefix)
			if ours && info.Created.Before(before) && info.State.LastTime.Before(before) {
				old = append(old, run)
			}
		}
		return streams.Err()
	})
	for _, run := range old {
		if _, absent := c.nc.Request(runPrefix+run, nil, time.Second); errors.Is(absent, nats.ErrNoResponders) {
			err = errors.Join(err, c.removeRun(ctx, run))
		}
	}
	return err
}
