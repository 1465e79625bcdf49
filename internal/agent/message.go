package agent

import (
	"strings"

	"swarm/internal/llm"
	"swarm/protocol/event"
)

// userHeading opens a message that holds the user's own words. Compaction keeps such a message whole.
const userHeading = "The user has written to you. This goes before your task where they differ:\n\n"

// FromUser returns the message that passes on what the user has said.
func FromUser(said []*event.Message) llm.Message {
	texts := make([]string, len(said))
	for i, m := range said {
		texts[i] = m.Text
	}
	return llm.User(userHeading + strings.Join(texts, "\n\n"))
}

func isFromUser(m llm.Message) bool {
	return m.Role == llm.RoleUser && strings.HasPrefix(m.Content, userHeading)
}

// readInbox adds to the conversation what the user has said since it was last read.
func (s *session) readInbox() error {
	if s.job.Inbox == nil {
		return nil
	}
	said := s.job.Inbox(s.heard)
	if len(said) == 0 {
		return nil
	}
	s.repeats = nil
	return s.record(s.job.Events, event.AgentStep{Heard: said[len(said)-1].Number}, FromUser(said))
}
