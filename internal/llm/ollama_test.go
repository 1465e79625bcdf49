package llm

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

func TestOllamaCuttingItsInputIsAnError(t *testing.T) {
	for name, c := range map[string]struct {
		context, sent, read int // in tokens, of which sent is an estimate
		cut                 bool
	}{
		"prose fills the context":                {4096, 6000, 4096, true},
		"digits fill it, though they look few":   {4096, 1500, 4096, true},
		"old messages are left out":              {4096, 5000, 1800, true},
		"it fits":                                {4096, 4200, 3900, false},
		"a round count in a larger context":      {32768, 5000, 4096, false},
		"a round count, and the context unknown": {0, 6000, 4096, true},
		"it fits, and the context unknown":       {0, 4000, 4096, false},
	} {
		mux := http.NewServeMux()
		mux.HandleFunc("/api/ps", func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", "application/json")
			fmt.Fprintf(w, `{"models":[{"name":"other","context_length":1},{"name":"m:latest","context_length":%d}]}`, c.context)
		})
		mux.HandleFunc("/v1/chat/completions", func(w http.ResponseWriter, _ *http.Request) {
			fmt.Fprintf(w, `{"choices":[{"message":{"content":"a guess"}}],"usage":{"prompt_tokens":%d,"completion_tokens":2}}`, c.read)
		})
		s := httptest.NewServer(mux)
		history := []Message{User(strings.Repeat("word", c.sent)), {Role: RoleAssistant, Content: "a"}, User("on")}
		_, err := New(Options{Getenv: getenv("OLLAMA_HOST=" + s.URL)}).Complete(t.Context(), Request{Model: "ollama/m", Messages: history})
		if s.Close(); (err != nil) != c.cut {
			t.Errorf("%s: %v", name, err)
		} else if c.cut {
			wantFailure(t, err, KindTooLarge, "OLLAMA_CONTEXT_LENGTH")
		}
	}
}
