package mcp

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"

	"swarm/internal/ui"
	"swarm/internal/ui/display"
	"swarm/orchestrator"
	"swarm/protocol/event"
)

// job is a session that works in the background.
type job struct {
	*orchestrator.Session
	interrupt context.CancelFunc
	done      chan struct{}
	result    *event.Result // set when done is closed

	mu      sync.Mutex
	seen    *display.Run
	changed chan struct{} // closed and replaced when the session begins, and when a thread ends
}

// begin starts a new run. A request can narrow the server's settings, and never widen them. The caller holds s.mu.
func (s *server) begin(r orchestrator.Request, verify string, noLand bool) (*job, error) {
	now, err := s.engine.Settings(s.Flags)
	if err != nil {
		return nil, err
	}
	// What an earlier run landed in swarm.toml does not replace the gate that the server began with.
	gate := cmp.Or(s.settings.Verify, now.Verify, verify)
	if verify != "" && verify != gate {
		return nil, fmt.Errorf("the user's verify command is %q, and cannot be replaced. Leave verify out, or set Verify on a task", gate)
	}
	r.Flags, r.Budget, r.Meta.Originator = append(slices.Clip(s.Flags), "--verify="+gate), s.budget, "mcp"
	if noLand {
		r.Flags = append(r.Flags, "--no-land=true")
	}
	return s.launch(func(e *orchestrator.Engine) (*orchestrator.Session, error) { return e.Start(s.ctx, r) })
}

// land lands a run that has ended. The caller holds s.mu.
func (s *server) land(id string) (*job, error) {
	if s.settings.NoLand {
		return nil, fmt.Errorf("the server was started with --no-land. The user can run: swarm land %s", id)
	}
	return s.launch(func(e *orchestrator.Engine) (*orchestrator.Session, error) {
		return e.Land(s.ctx, id, orchestrator.Overrides{Budget: s.budget})
	})
}

// launch opens a session, and returns once it has begun. The caller holds s.mu.
func (s *server) launch(open func(*orchestrator.Engine) (*orchestrator.Session, error)) (*job, error) {
	var working []string
	for id, j := range s.jobs {
		if !j.ended() {
			working = append(working, id)
		}
	}
	if len(working) >= mostRuns {
		return nil, fmt.Errorf("%d runs are working already: %v. Wait for one with swarm_status, or end one with swarm_cancel", len(working), working)
	}
	engine, err := s.Open(s.ctx) // anew, to mend what another process has left meanwhile
	if err != nil {
		return nil, err
	}
	session, err := open(engine)
	if err != nil {
		return nil, err
	}
	ctx, interrupt := context.WithCancel(s.ctx)
	begun := make(chan struct{})
	j := &job{
		Session: session, interrupt: interrupt, done: make(chan struct{}), changed: begun,
		seen: display.New(display.Options{Redact: s.Redact, Limit: 200, Brief: true}),
	}
	s.jobs[j.ID()] = j
	s.workers.Go(func() error {
		defer close(j.done)
		defer interrupt()
		defer ui.KeepSummary(session.Stored(), session.View)()
		j.result = session.Drive(ctx, j.watch, nil)
		if err := session.Close(); err != nil {
			engine.Say("tidying up: " + err.Error())
		}
		return nil
	})
	<-begun
	return j, nil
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
