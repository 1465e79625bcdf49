package orchestrator

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"swarm/internal/thread"
	"swarm/orchestrator/loop"
	"swarm/orchestrator/state"
	"swarm/protocol/event"
)

// Tell logs a message for the built-in agent of a thread that has not ended or, for "", for the model that writes the plan.
// Either reads it before its next step. Call it during Drive or, for a resume's planner, before.
func (s *Session) Tell(threadID, text string) (err error) {
	m := event.Message{Text: text}
	s.recorder.View(func(run *state.Run) {
		t, planner := run.Thread(threadID), run.Loop("")
		switch {
		case threadID == "" && (planner == nil || s.meta.Revision || s.OnlyLands()):
			err = fmt.Errorf("run %s has no planner to tell. Only swarm do and swarm ask have one", s.ID())
		case threadID == "" && s.host == nil && s.stoppedBeforeFanOut(run):
			m.Declines = len(planner.Replies) // the message is feedback on those agents, so they must not run first
		case threadID == "":
		case t == nil || t.Ended():
			err = fmt.Errorf("%s has ended. Once the run has too, give it feedback with: swarm redo", threadID)
		case t.Task.Agent != thread.Builtin:
			err = errors.New("only the built-in agent takes messages")
		case s.remote != nil:
			err = errors.New("an agent on a cluster's worker takes no messages")
		}
	})
	if err != nil {
		return err
	}
	return loop.Tell(s.recorder, threadID, m)
}

// stoppedBeforeFanOut reports whether the last attempt ended with a sample, or in a turn that had started no agent.
func (s *Session) stoppedBeforeFanOut(run *state.Run) bool {
	if r := run.Result; r != nil && (r.Sample != nil || state.RanToItsEnd(r.Status)) {
		return r.Sample != nil
	}
	for _, e := range slices.Backward(s.earlier) {
		switch b := e.Body.(type) {
		case *event.ThreadQueued:
			if b.Task.Command == "" {
				return false
			}
		case *event.LoopReply:
			if b.Depth == 0 {
				return true
			}
		}
	}
	return false
}

// AskBeforeAgents has a model that writes the plan wait for approval before its first agents start. Call it before Drive.
func (s *Session) AskBeforeAgents(approve loop.Approver) {
	if drive := s.driver; drive != nil {
		s.driver = func(ctx context.Context, s *Session) state.Ending {
			s.loops.Approve = approve
			return drive(ctx, s)
		}
	}
}
