package agent

import (
	"bytes"
	"testing"
	"time"

	"swarm/internal/llm"
	"swarm/internal/llm/llmtest"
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
