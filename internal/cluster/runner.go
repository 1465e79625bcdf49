package cluster

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"golang.org/x/sync/semaphore"

	"swarm/internal/config"
	"swarm/internal/policy"
	"swarm/internal/thread"
	"swarm/protocol"
	"swarm/protocol/event"
	"swarm/worktree"
)

// Options are what a Runner works with.
type Options struct {
	// Meta names the run, and Earlier is its log so far.
	Meta     *event.Meta
	Earlier  []event.Event
	Repo     *worktree.Repo // nil outside a repository
	Settings config.Settings
	Grants   *policy.RunGrants
	// Events takes notices.
	Events event.Sink
	// AuditLog gets a line for each ask that a worker answers automatically.
	AuditLog string
	// ScratchDir holds bundles on their way.
	ScratchDir string
}

// Runner hands a run's jobs to workers. It is a thread.Remote.
type Runner struct {
	Options
	conn    *Conn
	store   *store
	shipper *shipper
	roster  *roster
	decoder *event.Decoder
	// gitSlots bounds how many bundles are checked at once, and queueSlots the calls to the queue.
	gitSlots, queueSlots *semaphore.Weighted
	listing              listing

	life     context.Context // ends, under mu, when Close begins
	end      context.CancelFunc
	routines sync.WaitGroup
	listen   func() error // once
	warn     sync.Once
	// unfiltered holds the commits that refuseFilters has passed.
	unfiltered sync.Map
	// keepStore is set once a job is suspended, since its worker parks its work there.
	keepStore atomic.Bool

	mu        sync.Mutex
	jobs      map[string]*job // those under way, by name
	leftovers map[string]*job // those of earlier attempts that nobody has asked for yet, by key
}

// NewRunner returns a runner, which takes over the connection. Call Close.
func NewRunner(conn *Conn, o Options) *Runner {
	// A run's ID is unique only in its repository.
	sum := sha256.Sum256(fmt.Append(nil, o.Meta.Folder, o.Meta.Seed))
	r := &Runner{
		Options: o, conn: conn, decoder: event.NewDecoder(), listing: listing{lock: semaphore.NewWeighted(1)},
		gitSlots: semaphore.NewWeighted(2 * int64(runtime.GOMAXPROCS(0))), queueSlots: semaphore.NewWeighted(maxQueueCalls),
		store:  &store{conn: conn, run: fmt.Sprintf("%s-%x", o.Meta.Run, sum[:4]), scratch: o.ScratchDir},
		roster: &roster{conn: conn, seen: map[string]time.Time{}, faults: map[exclusion]fault{}},
		jobs:   map[string]*job{}, leftovers: map[string]*job{},
	}
	r.shipper = &shipper{store: r.store, repo: o.Repo, lock: semaphore.NewWeighted(1)}
	r.life, r.end = context.WithCancel(context.Background())
	r.listen = sync.OnceValue(r.subscribe)
	return r
}

// Run implements thread.Runner.
func (r *Runner) Run(ctx context.Context, spec thread.Job, host thread.Host) (thread.Outcome, error) {
	return thread.InTurn(ctx, spec, host, r.run)
}

func (r *Runner) run(ctx context.Context, spec thread.Job, host thread.Host) (thread.Outcome, error) {
	if err := r.listen(); err != nil {
		return thread.Outcome{}, err
	}
	r.mu.Lock()
	old := r.leftovers[spec.Key]
	delete(r.leftovers, spec.Key)
	r.mu.Unlock()

	q := queuedEvent(spec)
	if old != nil {
		if old.Base == q.Base && old.adopt(spec, host) {
			return old.wait(ctx)
		}
		if out, err := old.stopAndReuse(ctx, &spec); err != nil {
			return thread.Outcome{}, err
		} else if out != nil {
			return *out, nil
		}
	}
	if q.Base != "" {
		if err := r.refuseFilters(ctx, q.Base); err != nil {
			return thread.Outcome{}, err
		}
		r.warn.Do(func() { r.warnOfMissingFiles(ctx, q.Base) })
	}
	j := r.newJob(q, spec.ID, host, unqueued)
	j.spec, j.partial = &spec, spec.Partial
	host.Events.Emit(&q)
	r.track(j)
	return j.wait(ctx)
}

func queuedEvent(spec thread.Job) event.RemoteQueued {
	q := event.RemoteQueued{Job: newID(), Key: spec.Key}
	if spec.Task.Command == "" {
		q.Agent, q.Model = spec.Task.Agent, spec.Task.Model
	}
	if q.Agent == thread.DirectLLM {
		return q
	}
	q.Base = spec.Base
	if !spec.Check && !spec.Task.ReadOnly {
		q.Branch, q.Message = spec.Branch, spec.Message
	}
	return q
}

func (r *Runner) terms() *terms { return termsOf(r.Settings, r.Grants.List()) }

// refuseFilters fails for a commit whose files git would filter here. A worker has none of the
// user's filters, so it would read what is stored, and store what should have been encrypted.
func (r *Runner) refuseFilters(ctx context.Context, commit string) error {
	if _, plain := r.unfiltered.Load(commit); plain {
		return nil
	}
	names, err := r.Repo.Objects.Filters(ctx, commit)
	if len(names) > 0 {
		return fmt.Errorf("git passes this repository's files through your filter %s, which workers do not have. Run it here, with --cluster none", strings.Join(names, " and "))
	} else if err == nil {
		r.unfiltered.Store(commit, true)
	}
	return err
}

// warnOfMissingFiles names what a local thread would see and a worker's does not.
func (r *Runner) warnOfMissingFiles(ctx context.Context, base string) {
	var missing []string
	for _, c := range []struct{ file, holding, what string }{
		{".worktreeinclude", "", "the files that .worktreeinclude lists"},
		{".gitmodules", "path", "the contents of submodules"},
	} {
		if text, err := r.Repo.Objects.ReadFile(ctx, base, c.file); err == nil && bytes.Contains(text, []byte(c.holding)) {
			missing = append(missing, c.what)
		}
	}
	if missing != nil {
		r.notice("workers do not get %s. A setup command in swarm.toml can make what threads need", strings.Join(missing, ", nor "))
	}
}

func (r *Runner) notice(format string, args ...any) {
	r.Events.Emit(&event.Notice{Text: fmt.Sprintf(format, args...)})
}

// spawn runs f in a goroutine that Close waits for, unless Close has begun.
func (r *Runner) spawn(f func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.life.Err() == nil {
		r.routines.Go(f)
	}
}

func (r *Runner) track(j *job) {
	r.mu.Lock()
	r.jobs[j.Job] = j
	r.mu.Unlock()
	r.spawn(j.watch)
}

func (r *Runner) hasJobs() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return len(r.jobs) > 0
}

func (r *Runner) subscribe() error {
	if _, err := r.conn.nc.Subscribe(runPrefix+r.store.run, func(m *nats.Msg) { r.spawn(func() { r.serve(m) }) }); err != nil {
		return err
	}
	inbox := r.conn.nc.NewInbox()
	_, err := r.conn.nc.Subscribe(inbox, func(m *nats.Msg) {
		if id := string(m.Data); isName(id) {
			r.roster.saw(id)
		} else {
			r.roster.echoed()
		}
	})
	r.roster.echoed()
	r.spawn(func() { r.callRoll(inbox) })
	return err
}

// callRoll asks each second which workers there are. It tells the user of an outage, and when jobs wait with no worker.
func (r *Runner) callRoll(inbox string) {
	question, _ := protocol.Marshal(rollCall{Run: r.store.run}) // plain strings
	offline, alone := false, false
	for known := r.conn.current(); ; {
		_ = errors.Join(r.conn.nc.PublishRequest(rollSubject, inbox, question), r.conn.nc.Publish(inbox, nil)) // an outage shows below
		if sleep(r.life, time.Second) != nil {
			return
		}
		if now := r.conn.current(); now != known { // the server may have come back without the store
			known = now
			r.spawn(func() { _, _ = r.shipper.ship(r.life) }) // a job that needs it reports the failure
		}
		offline = r.conn.announceOutage(offline, "the cluster at "+r.conn.Server, r.notice)
		switch n := r.roster.size(); {
		case n > 0 && alone:
			alone = false
			r.notice("a worker has connected")
		case n == 0 && !alone && !offline && r.hasJobs():
			alone = true
			r.notice("no worker is connected to %s: waiting. Start one with: swarm worker --cluster URL", r.conn.Server)
		}
	}
}

// Close removes the run's objects from the server, and hangs up. Every Run must have returned.
func (r *Runner) Close() error {
	r.mu.Lock()
	r.end()
	r.mu.Unlock()
	r.routines.Wait()
	defer r.conn.Close()
	if r.keepStore.Load() {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.Background(), silenceLimit)
	defer cancel()
	if err := r.conn.removeRun(ctx, r.store.run); err != nil {
		return fmt.Errorf("the run's objects are still on the cluster, where a worker will remove them in a week: %w", err)
	}
	ended, _ := protocol.Marshal(rollCall{Run: r.store.run, Ended: true}) // plain strings
	_ = r.conn.nc.Publish(rollSubject, ended)                             // workers also tidy up by age
	return nil
}
