package loop

import (
	"context"
	"errors"
	"fmt"
	"os"
	"sync"

	"swarm/orchestrator/internal/schedule"
	"swarm/orchestrator/plan"
	"swarm/protocol"
	"swarm/protocol/event"
)

// Loops runs the loops of one attempt.
type Loops struct {
	*plan.Host
	// Approve is nil if agents start with no question.
	Approve Approver
	dir     string
	// slots limit the child loops at each depth. A loop takes a query slot only
	// while its own model is replying, and otherwise waits on nothing but deeper
	// loops, so parents cannot starve their children.
	slots map[int]*schedule.Slots
	mu    sync.Mutex
}

// New returns the loops of a host, and has it answer RLMQuery with them. dir is the run's folder.
func New(host *plan.Host, dir string) *Loops {
	ls := &Loops{Host: host, dir: dir, slots: map[int]*schedule.Slots{}}
	host.Recurse = ls.recurse
	return ls
}

// gaveUp is the error of a loop that ended by its own doing, with no answer.
type gaveUp struct{ error }

func (ls *Loops) recurse(m *protocol.RLMQuery, depth int) schedule.Query {
	q := ls.Plain(&protocol.LLMQuery{SubContext: m.SubContext, Instruction: m.Task})
	q.Digest = m.Key()
	if depth >= ls.Settings.MaxDepth {
		return q
	}
	ls.mu.Lock()
	defer ls.mu.Unlock()
	if ls.slots[depth] == nil {
		ls.slots[depth] = schedule.NewSlots(ls.Settings.LLMJobs)
	}
	q.Slots = ls.slots[depth]
	q.Ask = func(ctx context.Context, key string) (string, error) {
		return ls.runChild(ctx, event.InLoop{Loop: key, Depth: depth + 1}, m)
	}
	return q
}

func (ls *Loops) runChild(ctx context.Context, in event.InLoop, m *protocol.RLMQuery) (string, error) {
	input, err := ls.unnamedFile(m.SubContext)
	if err != nil {
		return "", fmt.Errorf("storing the context of a child loop: %w", err)
	}
	defer input.Close() //nolint:errcheck // it is deleted
	l := &loop{Loops: ls, InLoop: in, model: ls.Settings.SubModel, input: input, brief: Brief{Job: Ask, Task: m.Task}}
	switch answer, err := l.run(ctx); {
	case err != nil:
		return "", err
	case answer == nil:
		return "", gaveUp{errors.New("the child loop ran out of turns, and gave no answer")}
	default:
		return *answer, nil
	}
}

// unnamedFile returns a file that holds text, and that no crash can leave behind for long.
func (ls *Loops) unnamedFile(text string) (*os.File, error) {
	file, err := os.CreateTemp(ls.dir, "context-")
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
