package mcp

import (
	"fmt"
	"slices"
	"strings"

	"swarm/orchestrator"
	"swarm/protocol"
	"swarm/protocol/event"
)

// batch is a run whose plan is a client's calls: some threads, then one merge.
type batch struct {
	*job
	calls *orchestrator.Batch
	ids   []string
}

// startThread adds a thread to the open batch, or to a new one.
func (s *server) startThread(task protocol.Task) (*job, string, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.batch == nil || s.batch.ended() {
		calls := orchestrator.NewBatch()
		j, err := s.begin(orchestrator.Request{Meta: event.Meta{Mode: event.ModeRun}, Batch: calls}, "", false)
		if err != nil {
			return nil, "", err
		}
		s.batch = &batch{job: j, calls: calls}
	}
	b := s.batch
	if _, over, _ := b.progress(task.From); task.From != "" && !over {
		return nil, "", fmt.Errorf("from is %q, which is not a thread that has ended in the open run, %s", task.From, b.ID())
	}
	id, err := b.calls.Thread(task)
	if err != nil {
		return nil, "", b.failure()
	}
	b.ids = append(b.ids, id)
	return b.job, id, nil
}

// merge has the threads merged: all, or if keep is not nil only those. The caller holds s.mu.
func (b *batch) merge(keep []string) error {
	for _, id := range keep {
		if !slices.Contains(b.ids, id) {
			return fmt.Errorf("run %s has no thread %q, so nothing was merged. Its threads are %s", b.ID(), id, strings.Join(b.ids, ", "))
		}
	}
	discard := slices.DeleteFunc(slices.Clone(b.ids), func(id string) bool { return keep == nil || slices.Contains(keep, id) })
	if b.calls.Merge(discard) != nil {
		return b.failure()
	}
	return nil
}

// failure says why a batch took no more calls.
func (b *batch) failure() error {
	<-b.done
	return fmt.Errorf("run %s ended as %s. %s", b.ID(), b.result.Status, b.result.Error)
}
