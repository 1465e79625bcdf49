package thread

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"swarm/internal/llm"
	"swarm/protocol/event"
)

// feedback is the user's, as an agent is told it. A conversation that begins anew has all of it in its task.
func (r *running) feedback() (told []string) {
	for i, words := range r.Feedback {
		told = append(told, fmt.Sprintf("The user has reviewed the work on this task (review %d), and asks for this:\n\n%s", i+1, strings.ToValidUTF8(words, "")))
	}
	return told
}

// untoldFeedback returns the feedback that a logged conversation lacks. So it is told once, wherever swarm was killed.
func (r *running) untoldFeedback() string {
	untold, begun := r.feedback(), false
	for _, e := range r.Earlier {
		step, ok := e.Body.(*event.AgentStep)
		if !ok || len(untold) == 0 {
			continue
		}
		var messages []llm.Message
		begun, _ = true, json.Unmarshal(step.Messages, &messages) // agent.Replay has read them
		for _, m := range messages {
			untold = slices.DeleteFunc(untold, func(words string) bool { return m.Role == llm.RoleUser && strings.Contains(m.Content, words) })
		}
	}
	if !begun {
		return ""
	}
	return strings.Join(untold, "\n\n")
}
