package mcp

import (
	"context"
	"errors"
	"fmt"
	"go/format"
	"os"
	"slices"
	"strings"

	"swarm/protocol"
)

// Calls are what a plan could ask of its run. One goroutine makes them.
type Calls interface {
	// Start queues a thread and returns at once.
	Start(task protocol.Task) (id string, err error)
	// Merge waits for the threads, discards those named, and merges the others that are done.
	Merge(discard []string)
}

// batch is a run whose plan is a client's calls: some threads, then one merge.
type batch struct {
	*job
	ready    chan struct{} // closed once calls and planPath are set
	calls    Calls
	planPath string
	merge    chan struct{} // closed once discard is set

	tasks   []protocol.Task
	ids     []string
	discard []string
}

// openBatch returns the batch that new threads join. The caller holds s.mu.
func (s *server) openBatch() (*batch, error) {
	if s.batch != nil && !s.batch.ended() {
		return s.batch, nil
	}
	b := &batch{ready: make(chan struct{}), merge: make(chan struct{})}
	var err error
	if b.job, err = s.begin(Request{Direct: b.direct}); err != nil {
		return nil, err
	}
	select {
	case <-b.ready:
		s.batch = b
		return b, nil
	case <-b.done:
		return nil, b.failure()
	}
}

func (j *job) failure() error {
	if j.err != nil {
		return j.err
	}
	return fmt.Errorf("run %s ended as %s. %s", j.run.ID, j.result.Status, j.result.Error)
}

func (b *batch) direct(ctx context.Context, calls Calls, planPath string) error {
	b.calls, b.planPath = calls, planPath
	close(b.ready)
	select {
	case <-b.merge:
		calls.Merge(b.discard)
	case <-ctx.Done():
	}
	return nil
}

// start adds a thread. The caller holds s.mu.
func (b *batch) start(task protocol.Task) (string, error) {
	if _, over, _ := b.progress(task.From); task.From != "" && !over {
		return "", fmt.Errorf("from is %q, which is not a thread that has ended in the open run, %s", task.From, b.run.ID)
	}
	if err := b.savePlan(append(slices.Clip(b.tasks), task)); err != nil {
		return "", err
	}
	id, err := b.calls.Start(task)
	if err != nil {
		return "", errors.Join(err, b.savePlan(b.tasks))
	}
	b.tasks, b.ids = append(b.tasks, task), append(b.ids, id)
	return id, nil
}

// close has the threads merged: all, or if keep is not nil only those. The caller holds s.mu.
func (b *batch) close(keep []string) error {
	for _, id := range keep {
		if !slices.Contains(b.ids, id) {
			return fmt.Errorf("run %s has no thread %q, so nothing was merged. Its threads are %s", b.run.ID, id, strings.Join(b.ids, ", "))
		}
	}
	if b.discard = nil; keep != nil {
		b.discard = slices.DeleteFunc(slices.Clone(b.ids), func(id string) bool { return slices.Contains(keep, id) })
	}
	if err := b.savePlan(b.tasks); err != nil {
		return err
	}
	close(b.merge)
	return nil
}

func (b *batch) savePlan(tasks []protocol.Task) error {
	source, err := planOf(tasks, b.discard)
	if err == nil {
		err = os.WriteFile(b.planPath+".new", source, 0o600)
	}
	if err == nil {
		err = os.Rename(b.planPath+".new", b.planPath)
	}
	if err != nil {
		return fmt.Errorf("saving the plan of run %s: %w", b.run.ID, err)
	}
	return nil
}

// planOf writes the plan that makes the same calls, so that `swarm resume` can finish a batch.
func planOf(tasks []protocol.Task, discard []string) ([]byte, error) {
	var src strings.Builder
	src.WriteString("package main\n\nimport \"swarm\"\n\nfunc main() {\nswarm.Threads([]swarm.Task{\n")
	for _, t := range tasks {
		if t.From != "" { // it needs an earlier thread to have ended
			src.WriteString("})\nswarm.Threads([]swarm.Task{\n")
		}
		src.WriteString("{")
		for _, field := range [][2]string{
			{"Name", t.Name}, {"Prompt", t.Prompt}, {"Command", t.Command}, {"Context", t.Context},
			{"Agent", t.Agent}, {"Model", t.Model}, {"Verify", t.Verify}, {"From", t.From},
		} {
			if field[1] != "" {
				fmt.Fprintf(&src, "%s: %q, ", field[0], field[1])
			}
		}
		if len(t.Files) > 0 {
			fmt.Fprintf(&src, "Files: %#v, ", t.Files)
		}
		if t.ReadOnly {
			src.WriteString("ReadOnly: true")
		}
		src.WriteString("},\n")
	}
	src.WriteString("})\n")
	for _, id := range discard {
		fmt.Fprintf(&src, "swarm.Discard(%q)\n", id)
	}
	src.WriteString("swarm.MergeThreads()\n}\n")
	return format.Source([]byte(src.String()))
}
