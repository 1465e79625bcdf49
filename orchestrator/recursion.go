package orchestrator

import (
	"context"
	"errors"
	"fmt"
	"os"

	"swarm/internal/rlm"
	"swarm/protocol"
	"swarm/protocol/event"
)

// gaveUp is the error of a loop that ended by its own doing, with no answer.
type gaveUp struct{ error }

// recursiveQuestion is RLMQuery as code at the given depth asks it. A plan is at depth 0.
func (r *Run) recursiveQuestion(m *protocol.RLMQuery, depth int) question {
	q := r.plainQuestion(&protocol.LLMQuery{SubContext: m.SubContext, Instruction: m.Task})
	q.digest = digest("loop", m.SubContext, m.Task)
	if depth < r.Settings.MaxDepth {
		q.slots = r.loopSlots(depth + 1)
		q.ask = func(ctx context.Context, key string) (string, error) {
			return r.childLoop(ctx, event.InLoop{Loop: key, Depth: depth + 1}, m)
		}
	}
	return q
}

// loopSlots limits the runtimes at one depth. A loop takes a query slot only
// while its own model is replying, and otherwise waits on nothing but deeper
// loops, so parents cannot starve their children.
func (r *Run) loopSlots(depth int) *slots {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.loops.slots == nil {
		r.loops.slots = map[int]*slots{}
	}
	if r.loops.slots[depth] == nil {
		r.loops.slots[depth] = newSlots(r.Settings.LLMJobs)
	}
	return r.loops.slots[depth]
}

func (r *Run) childLoop(ctx context.Context, in event.InLoop, m *protocol.RLMQuery) (string, error) {
	input, err := r.unnamedFile(m.SubContext)
	if err != nil {
		return "", fmt.Errorf("storing the context of a child loop: %w", err)
	}
	defer input.Close() //nolint:errcheck // it is deleted
	l := &loop{InLoop: in, run: r, model: r.Settings.SubModel, input: input, brief: rlm.Brief{Job: rlm.Ask, Task: m.Task}}
	end := l.work(ctx)
	if end.err == nil && end.answer != nil {
		return *end.answer, nil
	}

	// The child's one failure now stands for those inside it.
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, key := range l.calls.failedAll {
		delete(r.failedQueries, key)
	}
	if end.err == nil {
		end.err = gaveUp{errors.New("the child loop ran out of turns, and gave no answer")}
	}
	return "", end.err
}

// unnamedFile returns a file that holds text, and that no crash can leave behind for long.
func (r *Run) unnamedFile(text string) (*os.File, error) {
	file, err := os.CreateTemp(r.Log.Dir, "context-")
	if err != nil {
		return nil, err
	}
	if err = os.Remove(file.Name()); err == nil {
		_, err = file.WriteString(text)
	}
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}
