// Package mcp lets another program's model be the planner, over the Model
// Context Protocol.
//
// A tool call starts work, waits a while, and answers with where the work
// stands; the work itself belongs to the server and goes on. Answers are read
// from the run's log, like every other view. Threads that a client starts one
// by one gather in one run, a batch, until it asks to merge them (batch.go).
//
// No tool has an argument for a grant, a cap or the sandbox. Those are fixed by
// whoever starts the server, and a client can cancel or land only the runs that
// this server began, so it cannot borrow the grants of another.
package mcp

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"sync"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
	"golang.org/x/sync/errgroup"

	"swarm/internal/runlog"
	"swarm/internal/ui/display"
	"swarm/protocol/event"
)

// mostRuns is how many runs may work at once. Each has its own -j slots.
const mostRuns = 4

// referenceURI is the resource that holds the plan API.
const referenceURI = "swarm://api"

var (
	//go:embed instructions.md
	instructions string
	//go:embed reference.md
	reference string
)

// Host makes runs with the settings that the server was started with.
type Host interface {
	// Check returns every problem of a plan.
	Check(ctx context.Context, source string) error
	// Begin makes a new run, and Land takes one that has ended. The caller must call the Work.
	Begin(ctx context.Context, r Request) (runlog.Run, Work, error)
	Land(ctx context.Context, run runlog.Run) (Work, error)
	// Runs lists the repository's runs, newest first.
	Runs() ([]runlog.Run, error)
}

// Request is a new run. Exactly one of Plan, Task and Direct is set.
type Request struct {
	Plan, Task string
	// Direct stands in for a plan. It keeps the plan that it amounts to at planPath, for a resume.
	Direct func(ctx context.Context, calls Calls, planPath string) error

	Args           []string
	Context        string
	Verify         string
	NoLand, DryRun bool
}

// Work carries out an attempt until it ends, or ctx does.
type Work func(ctx context.Context, hooks Hooks) (*event.Result, error)

// Hooks are how the server follows an attempt.
type Hooks struct {
	// Started is called once, before any event.
	Started func(cancelThread func(id string))
	Watch   func(event.Event)
}

// Options configure a server.
type Options struct {
	Host    Host
	Version string
	API     string // the declarations of package swarm
	Redact  func(string) string
}

type server struct {
	Options
	ctx     context.Context // the life of every run
	workers errgroup.Group

	mu    sync.Mutex
	jobs  map[string]*job // the latest attempt of each run that this server began
	batch *batch          // the open one, or nil
}

// Serve answers a client until it leaves or ctx ends. It then interrupts the
// runs that are still working, and waits until they have saved their work.
func Serve(ctx context.Context, transport sdk.Transport, o Options) error {
	runs, interrupt := context.WithCancel(ctx)
	s := &server{Options: o, ctx: runs, jobs: map[string]*job{}}
	mcp := sdk.NewServer(&sdk.Implementation{Name: "swarm", Version: o.Version}, &sdk.ServerOptions{Instructions: instructions})
	s.addTools(mcp)
	mcp.AddResource(&sdk.Resource{URI: referenceURI, Name: "plan-api", Title: "The plan API", MIMEType: "text/markdown",
		Description: "What a plan may call and import. Read it before writing one."},
		func(context.Context, *sdk.ReadResourceRequest) (*sdk.ReadResourceResult, error) {
			text := reference + "```go\n" + o.API + "```\n"
			return &sdk.ReadResourceResult{Contents: []*sdk.ResourceContents{{URI: referenceURI, MIMEType: "text/markdown", Text: text}}}, nil
		})

	err := mcp.Run(ctx, transport)
	interrupt()
	if ctx.Err() != nil {
		err = nil
	}
	return errors.Join(err, s.workers.Wait())
}

// job is an attempt that works in the background.
type job struct {
	run       runlog.Run
	landing   bool // the attempt only lands what earlier ones merged
	interrupt context.CancelFunc
	done      chan struct{}
	// These are set when done is closed.
	result *event.Result
	err    error

	mu           sync.Mutex
	seen         *display.Run
	cancelThread func(id string)
	changed      chan struct{} // closed and replaced when a thread ends
}

// begin starts a new run. The caller holds s.mu.
func (s *server) begin(r Request) (*job, error) {
	if err := s.haveRoom(); err != nil {
		return nil, err
	}
	run, work, err := s.Host.Begin(s.ctx, r)
	if err != nil {
		return nil, err
	}
	return s.launch(run, work), nil
}

func (s *server) haveRoom() error {
	var working []string
	for id, j := range s.jobs {
		if !j.ended() {
			working = append(working, id)
		}
	}
	if len(working) >= mostRuns {
		return fmt.Errorf("%d runs are working already: %v. Wait for one with swarm_status, or end one with swarm_cancel", len(working), working)
	}
	return nil
}

// launch returns once the attempt's log says that it has begun. The caller holds s.mu.
func (s *server) launch(run runlog.Run, work Work) *job {
	ctx, interrupt := context.WithCancel(s.ctx)
	j := &job{
		run: run, interrupt: interrupt, done: make(chan struct{}), changed: make(chan struct{}),
		seen: display.New(display.Options{Redact: s.Redact, Limit: 200, Brief: true}),
	}
	s.jobs[run.ID] = j
	begun := j.changed
	s.workers.Go(func() error {
		defer close(j.done)
		defer interrupt()
		j.result, j.err = work(ctx, Hooks{Started: j.started, Watch: j.watch})
		return nil
	})
	select {
	case <-begun:
	case <-j.done:
	}
	return j
}

func (j *job) started(cancelThread func(string)) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.cancelThread = cancelThread
}

func (j *job) watch(e event.Event) {
	j.mu.Lock()
	defer j.mu.Unlock()
	switch j.seen.Add(e).(type) {
	case *event.Meta, *event.ThreadFinished:
		close(j.changed)
		j.changed = make(chan struct{})
	}
}

func (j *job) ended() bool {
	select {
	case <-j.done:
		return true
	default:
		return false
	}
}

func (j *job) cancel(thread string) {
	j.mu.Lock()
	cancel := j.cancelThread
	j.mu.Unlock()
	if cancel != nil {
		cancel(thread)
	}
}
