package agent

import (
	"encoding/json"
	"fmt"

	"swarm/internal/llm"
	"swarm/protocol/event"
)

// State is how far a built-in agent has got. The zero value is the start.
type State struct {
	// Commit is the last checkpoint, or "" if there was none.
	Commit string
	// Steps counts the model's replies.
	Steps int
	// FollowUps counts the calls of Prompt that added text.
	FollowUps int
	// InLastTry is set if the latest of those was a call of [Handover.LastTry].
	InLastTry bool

	history       []llm.Message
	heard         int    // the number of the last of the user's messages in it
	unfinished    string // a call that began, and whose result is not in history
	commandLogged bool   // that call's CommandFinished is in the log
}

// Replay returns the state that one thread's events lead to, given in the
// order of the log. It passes over those that are not an agent's.
func Replay(events []event.Event) (State, error) {
	var s State
	for _, e := range events {
		switch b := e.Body.(type) {
		case *event.AgentStep:
			var messages []llm.Message
			if err := json.Unmarshal(b.Messages, &messages); err != nil {
				return State{}, fmt.Errorf("reading an agent's logged step: %w", err)
			}
			s.apply(b, messages)
		case *event.ToolStarted:
			s.unfinished, s.commandLogged = b.Call, s.commandLogged && s.unfinished == b.Call
		case *event.CommandFinished:
			s.commandLogged = true
		case *event.ToolFinished:
			if b.Waiting {
				s.unfinished = ""
			}
		}
	}
	return s, nil
}

func (s *State) apply(step *event.AgentStep, messages []llm.Message) {
	s.unfinished = ""
	if step.Commit != "" {
		s.Commit = step.Commit
	}
	if step.Replace || len(messages) == 0 {
		if len(messages) == openingMessages { // a new conversation, not a compacted one
			*s = State{}
		}
		s.history = messages
		return
	}
	s.history = append(s.history, messages...)
	switch {
	case step.Heard > 0:
		s.heard = step.Heard
	case messages[0].Role == llm.RoleAssistant:
		s.Steps++
	case messages[0].Role == llm.RoleUser:
		s.FollowUps++
		s.InLastTry = step.LastTry
	}
}

// record adds messages to the conversation, and returns once they are on disk.
func (s *State) record(sink event.Sink, step event.AgentStep, messages ...llm.Message) (err error) {
	if step.Messages, err = json.Marshal(messages); err != nil {
		return fmt.Errorf("logging an agent's step: %w", err)
	}
	s.apply(&step, messages)
	sink.Emit(&step)
	return sink.Sync()
}

// pending returns the calls of the last reply that have no result yet.
func (s *State) pending() []llm.ToolCall {
	last := len(s.history) - 1
	for s.history[last].Role == llm.RoleTool {
		last--
	}
	answered := len(s.history) - 1 - last
	return s.history[last].ToolCalls[answered:]
}

// answer returns the model's closing message, if the conversation ends with one.
func (s *State) answer() (string, bool) {
	last := s.history[len(s.history)-1]
	return last.Content, last.Role == llm.RoleAssistant && len(last.ToolCalls) == 0
}
