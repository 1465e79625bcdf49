package state

import (
	"slices"

	"swarm/protocol/event"
)

// Messages are what the user has told the run's models, over all attempts.
type Messages struct {
	Count int
	to    map[string][]*event.Message // by thread; the planner's is ""
}

// To returns the messages for a thread's agent, or for "" the planner, that came after the one with this number.
func (m *Messages) To(thread string, after int) []*event.Message {
	return slices.DeleteFunc(slices.Clone(m.to[thread]), func(b *event.Message) bool { return b.Number <= after })
}

func (m *Messages) add(thread string, b *event.Message) {
	if m.to == nil {
		m.to = map[string][]*event.Message{}
	}
	m.Count, m.to[thread] = b.Number, append(m.to[thread], b)
}
