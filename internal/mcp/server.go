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
	"cmp"
	"context"
	_ "embed"
	"errors"
	"sync"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
	"golang.org/x/sync/errgroup"

	"swarm/internal/budget"
	"swarm/internal/config"
	"swarm/internal/policy"
	"swarm/orchestrator"
	"swarm/protocol/event"
	"swarm/runtime"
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

// Options configure a server.
type Options struct {
	// Open opens the place that the server works on.
	Open func(context.Context) (*orchestrator.Engine, error)
	// Flags are the settings of every run.
	Flags  []string
	Redact func(string) string
}

type server struct {
	Options
	engine   *orchestrator.Engine
	settings config.Settings // as the server began
	budget   *budget.Budget  // of all its runs

	ctx     context.Context // the life of every run
	workers errgroup.Group

	mu    sync.Mutex
	jobs  map[string]*job // the latest attempt of each run that this server began
	batch *batch          // the open one, or nil
}

// Serve answers a client until it leaves or ctx ends. It then interrupts the
// runs that are still working, and waits until they have saved their work.
func Serve(ctx context.Context, transport sdk.Transport, o Options) error {
	engine, err := o.Open(ctx)
	if err != nil {
		return err
	}
	settings, err := engine.Settings(o.Flags)
	if _, grantErr := policy.ParseGrants(settings.Allow); err != nil || grantErr != nil {
		return cmp.Or(err, grantErr)
	}
	for _, notice := range settings.Notices {
		engine.Say(notice)
	}
	runs, interrupt := context.WithCancel(ctx)
	s := &server{Options: o, engine: engine, settings: settings, budget: budget.New(budget.CapsFrom(settings), event.Usage{}), ctx: runs, jobs: map[string]*job{}}
	mcp := sdk.NewServer(&sdk.Implementation{Name: "swarm", Version: engine.Version}, &sdk.ServerOptions{Instructions: instructions})
	s.addTools(mcp)
	mcp.AddResource(&sdk.Resource{URI: referenceURI, Name: "plan-api", Title: "The plan API", MIMEType: "text/markdown",
		Description: "What a plan may call and import. Read it before writing one."},
		func(context.Context, *sdk.ReadResourceRequest) (*sdk.ReadResourceResult, error) {
			text := reference + "```go\n" + runtime.API() + "```\n"
			return &sdk.ReadResourceResult{Contents: []*sdk.ResourceContents{{URI: referenceURI, MIMEType: "text/markdown", Text: text}}}, nil
		})

	err = mcp.Run(ctx, transport)
	interrupt()
	if ctx.Err() != nil {
		err = nil
	}
	return errors.Join(err, s.workers.Wait())
}
