package mcp

import (
	"context"
	"fmt"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"swarm/orchestrator"
)

type rejectArgs struct {
	Run     string   `json:"run" jsonschema:"the run's ID"`
	Threads []string `json:"threads" jsonschema:"the threads' IDs"`
	patience
}

type redoArgs struct {
	rejectArgs
	Feedback string `json:"feedback" jsonschema:"what each agent should do differently"`
}

func (s *server) reject(ctx context.Context, call *sdk.CallToolRequest, in rejectArgs) (reply, error) {
	return s.revise(ctx, call, in, orchestrator.Revision{Reject: in.Threads})
}

func (s *server) redo(ctx context.Context, call *sdk.CallToolRequest, in redoArgs) (reply, error) {
	redo := map[string]string{}
	for _, id := range in.Threads {
		redo[id] = in.Feedback
	}
	return s.revise(ctx, call, in.rejectArgs, orchestrator.Revision{Redo: redo})
}

func (s *server) revise(ctx context.Context, call *sdk.CallToolRequest, in rejectArgs, r orchestrator.Revision) (reply, error) {
	j, err := s.startRevision(in.Run, r)
	if err != nil {
		return nil, err
	}
	if err := j.wait(ctx, call, "", in.or(usualWait)); err != nil {
		return nil, err
	}
	return s.describe(j.Stored(), j, "")
}

func (s *server) startRevision(id string, r orchestrator.Revision) (*job, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if j, err := s.own(id); err != nil {
		return nil, err
	} else if !j.ended() {
		return nil, fmt.Errorf("run %s has not ended. Wait for it with swarm_status; to choose among the threads of swarm_thread, use swarm_merge", id)
	}
	return s.launch(func(e *orchestrator.Engine) (*orchestrator.Session, error) {
		return e.Revise(s.ctx, id, r, orchestrator.Overrides{Budget: s.budget})
	})
}
