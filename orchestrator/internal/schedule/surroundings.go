package schedule

import (
	"cmp"
	"context"
	"slices"

	"swarm/internal/agent"
	"swarm/internal/text"
	"swarm/orchestrator/state"
)

// mostNeighbours keeps the list short: each agent of a fan-out pays for it.
const mostNeighbours = 20

// BeginBatch has agents wait to start until end is called, so that the first of a batch learns of the last.
func (s *Scheduler) BeginBatch() (end func()) {
	ended := make(chan struct{})
	s.batchEnded.Store(&ended)
	return func() { close(ended) }
}

func (s *Scheduler) awaitBatch(ctx context.Context) {
	if ended := s.batchEnded.Load(); ended != nil {
		select {
		case <-*ended:
		case <-ctx.Done():
		}
	}
}

// surroundings returns what a thread's agent is told of the run. It is no part of the thread's key.
func (s *Scheduler) surroundings(ctx context.Context, r *request) (around agent.Surroundings) {
	if !r.ByAgent() || !r.Task.UsesWorktree() {
		return around
	}
	around.Goal = s.Meta.Task
	for _, m := range s.Host("").Inbox(0) {
		around.Goal += "\nThen: " + m.Text
	}
	if r.Repairs != nil || !r.Writes() { // a repair is told of the other side in its prompt
		return around
	}
	s.awaitBatch(ctx)
	s.Recorder.View(func(run *state.Run) {
		// A thread with no name and no files has nothing to tell.
		beside := slices.DeleteFunc(slices.Clone(run.Current), func(t *state.Thread) bool {
			return t.ID == r.ID || !t.Open() || !t.Writes() || t.Ended() && !t.Done() || t.Task.Name == "" && len(t.Task.Files) == 0
		})
		// Plans tend to list their files in order, so the nearest threads have the nearest files.
		at, _ := slices.BinarySearchFunc(beside, r.Number, func(t *state.Thread, n int) int { return cmp.Compare(t.Number, n) })
		first := max(0, min(at-mostNeighbours/2, len(beside)-mostNeighbours))
		for _, t := range beside[first:min(len(beside), first+mostNeighbours)] {
			around.Beside = append(around.Beside, agent.Neighbour{Name: cmp.Or(text.Title(t.Task.Name), t.ID), Files: t.Task.Files})
		}
		around.Others = len(beside) - len(around.Beside)
	})
	return around
}
