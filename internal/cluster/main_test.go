package cluster

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"sync"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"swarm/internal/budget"
	"swarm/internal/cluster/clustertest"
	"swarm/internal/config"
	"swarm/internal/gittest"
	"swarm/internal/policy"
	"swarm/internal/thread"
	"swarm/protocol"
	"swarm/protocol/event"
	"swarm/worktree"
)

func TestMain(m *testing.M) {
	gittest.Isolate()
	os.Exit(m.Run())
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func startServer(t *testing.T) *clustertest.Server {
	s := clustertest.New(t.TempDir())
	must(t, s.Start())
	t.Cleanup(s.Stop)
	return s
}

func connect(t *testing.T, s *clustertest.Server) *Conn {
	conn, err := Connect(t.Context(), Address{URL: s.URL()})
	must(t, err)
	t.Cleanup(conn.Close)
	return conn
}

// memoryLog is one thread's part of a run's log.
type memoryLog struct {
	mu     sync.Mutex
	events []event.Event
}

func (l *memoryLog) Sync() error { return nil }

func (l *memoryLog) Emit(b event.Body) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.events = append(l.events, event.Event{Thread: "t1", Body: b})
}

func logged[T event.Body](l *memoryLog) (all []T) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, e := range l.events {
		if b, ok := e.Body.(T); ok {
			all = append(all, b)
		}
	}
	return all
}

// testRun is a Runner with what an orchestrator would give it.
type testRun struct {
	*Runner
	t      *testing.T
	server *clustertest.Server
	dir    gittest.Dir
	log    *memoryLog
	budget *budget.Budget
	asker  policy.Asker
}

func newTestRun(t *testing.T) *testRun {
	r := &testRun{t: t, server: startServer(t), dir: gittest.New(t, gittest.Files{"README": "hello\n"}), log: &memoryLog{}}
	r.attempt()
	return r
}

// attempt starts on a new attempt at the run.
func (r *testRun) attempt() {
	repo, err := worktree.Open(r.t.Context(), r.dir.Path)
	must(r.t, err)
	runner := NewRunner(connect(r.t, r.server), Options{
		Meta: &event.Meta{Run: "test"}, Earlier: r.log.events, Repo: repo, Settings: config.Defaults(),
		Grants: policy.NewRunGrants(nil), Events: &memoryLog{}, ScratchDir: r.t.TempDir(),
	})
	r.Runner, r.budget = runner, budget.New(budget.Caps{USD: 1}, event.Usage{})
	r.t.Cleanup(runner.Collect(r.t.Context(), r.host))
	r.t.Cleanup(func() { _ = runner.Close() }) // a test may have cut its connection
}

func (r *testRun) host(string) thread.Host {
	return thread.Host{Events: r.log, Meter: budget.Logged(r.budget, r.log), Asker: r.asker}
}

// start runs a task from HEAD, and returns what waits for its end.
func (r *testRun) start(ctx context.Context, task protocol.Task) func() (thread.Outcome, error) {
	task.TimeoutMS = 600_000
	job := thread.Job{ID: "t1", Key: task.Prompt + task.Command, Task: task, Base: r.dir.Head(), Branch: "swarm/test/t1", Message: "ours"}
	var out thread.Outcome
	var err error
	var running sync.WaitGroup
	runner, host := r.Runner, r.host("")
	running.Go(func() { out, err = runner.Run(ctx, job, host) })
	return func() (thread.Outcome, error) {
		running.Wait()
		return out, err
	}
}

func (r *testRun) newWorker(grants ...policy.Grant) *Worker {
	dir := r.t.TempDir()
	return NewWorker(connect(r.t, r.server), WorkerOptions{
		Name: "w", Settings: config.Defaults(), Grants: grants, Dir: filepath.Join(dir, "w"), BuildDir: dir, Say: func(text string) { r.t.Log(text) },
	})
}

// puppet is a worker's side of a lease that a test works by hand.
type puppet struct {
	*link
	t    *testing.T
	repo *worktree.Repo
}

func (r *testRun) puppet() *puppet {
	ctx, w := r.t.Context(), r.newWorker()
	q, err := w.conn.openQueue(ctx)
	must(r.t, err)
	msg, err := q.orders.Next(jetstream.FetchMaxWait(awayLimit))
	for errors.Is(err, nats.ErrNoResponders) && sleep(ctx, retryDelay) == nil { // the run is making the same queue, so ask again as a worker does
		msg, err = q.orders.Next(jetstream.FetchMaxWait(awayLimit))
	}
	must(r.t, err)
	space := newWorkspace(w, r.store.run)
	var o order
	must(r.t, space.store.decode(ctx, msg.Data(), &o))
	p := &puppet{link: newLink(w, space, filepath.Ext(msg.Subject())[1:]), t: r.t}
	p.base = o.Job.Base
	p.repo, err = space.fetch(ctx, o.Format, p.base)
	must(r.t, err)
	p.send(call{Claim: true})
	return p
}

// send makes a call, however slow the machine is.
func (p *puppet) send(c call) {
	p.t.Helper()
	for {
		if _, err := p.call(p.t.Context(), c); !errors.Is(err, context.DeadlineExceeded) && !errors.Is(err, errAgain) {
			must(p.t, err)
			return
		}
	}
}

// commit makes a commit that adds a file to the base's tree.
func (p *puppet) commit(file string, parents ...string) string {
	d := gittest.Dir{T: p.t, Path: p.repo.GitDir}
	d.Sh(`(git ls-tree ` + p.base + `; printf '100644 blob %s\t%s\n' $(echo new | git hash-object -w --stdin) ` + file + `) | git mktree > tree`)
	tree, err := os.ReadFile(d.Join("tree"))
	must(p.t, err)
	commit, err := p.repo.Objects.Commit(p.t.Context(), string(tree[:len(p.base)]), parents, "theirs")
	must(p.t, err)
	return commit
}

func (p *puppet) ends(status event.ThreadStatus, commit string) {
	p.report(entry{Outcome: &thread.Outcome{Status: status}, Commit: commit})
	c, err := p.pack(p.t.Context())
	must(p.t, err)
	if _, err := p.call(p.t.Context(), c); !errors.Is(err, context.DeadlineExceeded) {
		must(p.t, err)
	}
}
