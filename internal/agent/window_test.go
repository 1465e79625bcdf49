package agent

import (
	"bytes"
	"slices"
	"strings"
	"testing"
	"time"

	"swarm/internal/llm"
	"swarm/internal/llm/llmtest"
	"swarm/protocol/event"
)

func TestAConversationThatOutwaitsTheCachePaysForALongerOne(t *testing.T) {
	server := llmtest.Start(func(llmtest.Request) llmtest.Reply { return llmtest.Reply{Text: "ok"} })
	defer server.Close()
	client, w := llm.New(llm.Options{Getenv: server.Getenv}), NewWindow(llm.Model{Window: 100_000}, 1)
	for i, c := range []struct {
		pause time.Duration
		long  bool
	}{{0, false}, {time.Minute, false}, {6 * time.Minute, true}, {0, true}} {
		w.asked = w.asked.Add(-c.pause)
		if _, err := w.Complete(t.Context(), client, llm.Request{Model: "claude-opus-5", Messages: []llm.Message{llm.User("hi")}}, nil); err != nil {
			t.Fatal(err)
		}
		if body := server.Requests()[i].Body; !bytes.Contains(body, []byte("cache_control")) || bytes.Contains(body, []byte(`"ttl":"1h"`)) != c.long {
			t.Errorf("after %s: %s", c.pause, body)
		}
	}
}

func TestCompactionKeepsTheUsersWords(t *testing.T) {
	words := FromUser([]*event.Message{{Text: strings.Repeat("Leave the tests alone. ", 50)}})
	w, history := &Window{Limit: 3000, keep: 1}, []llm.Message{llm.User("the task"), {Role: llm.RoleAssistant, Content: "ok"}, words}
	for range 100 {
		history = w.compact(append(history, llm.Message{Role: llm.RoleAssistant, Content: strings.Repeat("so ", 200)}, llm.User(strings.Repeat("output ", 500))))
	}
	if i := slices.IndexFunc(history, isFromUser); i < 0 || history[i].Content != words.Content || llm.EstimateTokens(history...) > w.Limit {
		t.Errorf("%d messages: %.300v", len(history), history)
	}
}
