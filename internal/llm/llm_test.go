package llm

import (
	"encoding/json"
	"errors"
	"strings"
	"testing"
	"time"

	"swarm/internal/budget"
	"swarm/internal/llm/llmtest"
	"swarm/protocol/event"
)

// serve starts a server and returns a client of it. The model's prefix picks
// the provider, and any other name goes through SWARM_BASE_URL.
func serve(t *testing.T, model string, h llmtest.Handler, env ...string) (*Client, *llmtest.Server) {
	t.Helper()
	s := llmtest.Start(h)
	t.Cleanup(s.Close)
	switch provider, _, _ := strings.Cut(model, "/"); provider {
	case "openai":
		env = append(env, "OPENAI_BASE_URL="+s.URL, "OPENAI_API_KEY=openai-key")
	case "anthropic":
		env = append(env, "ANTHROPIC_BASE_URL="+s.URL, "ANTHROPIC_API_KEY=anthropic-key")
	case "openrouter":
		env = append(env, "OPENROUTER_BASE_URL="+s.URL, "OPENROUTER_API_KEY=openrouter-key")
	case "ollama":
		env = append(env, "OLLAMA_HOST="+s.URL)
	default:
		env = append(env, "SWARM_BASE_URL="+s.URL)
	}
	c := New(Options{Getenv: getenv(env...), Backoff: time.Millisecond})
	t.Cleanup(c.Close)
	return c, s
}

func getenv(env ...string) func(string) string {
	return func(name string) string {
		for _, entry := range env {
			if value, ok := strings.CutPrefix(entry, name+"="); ok {
				return value
			}
		}
		return ""
	}
}

// replies answers with each reply in turn, and then with the last again.
func replies(rs ...llmtest.Reply) llmtest.Handler {
	return func(r llmtest.Request) llmtest.Reply { return rs[min(r.N, len(rs))-1] }
}

func ask(model string) Request { return Request{Model: model, Messages: []Message{User("hi")}} }

func withTool(req Request) Request {
	req.Tools = []Tool{{Name: "ls", Parameters: json.RawMessage(`{"type":"object"}`)}}
	return req
}

func complete(t *testing.T, c *Client, req Request) Reply {
	t.Helper()
	reply, err := c.Complete(t.Context(), req)
	if err != nil {
		t.Fatal(err)
	}
	return reply
}

// metered is complete, and also returns what the call's meter was told.
func metered(t *testing.T, c *Client, req Request) (Reply, event.Usage) {
	t.Helper()
	meter := budget.New(budget.Caps{USD: 100}, event.Usage{})
	req.Meter = meter
	reply := complete(t, c, req)
	return reply, meter.Spent()
}

func wantFailure(t *testing.T, err error, kind Kind, text string) {
	t.Helper()
	if e, ok := errors.AsType[*Error](err); !ok || e.Kind != kind || !strings.Contains(e.Error(), text) {
		t.Fatalf("error = %#v, want kind %d and %q", err, kind, text)
	}
}

// wantBody checks what a request holds. Text that begins with "!" must be absent.
func wantBody(t *testing.T, r llmtest.Request, texts ...string) {
	t.Helper()
	for _, text := range texts {
		if text, absent := strings.CutPrefix(text, "!"); strings.Contains(string(r.Body), text) == absent {
			t.Errorf("request %d: %s should be there: %v\n%s", r.N, text, !absent, r.Body)
		}
	}
}

func TestToolLoopInEachAPI(t *testing.T) {
	for model, sentBack := range map[string][]string{
		"m":                         {`"reasoning_content":"hmm"`, `"tool_call_id":"call_1_0"`, `"include_usage":true`, `"max_tokens":16000`},
		"openai/gpt-6-astra":        {`"encrypted_content":"sealed"`, `"function_call_output"`, `"store":false`, `"max_output_tokens":25000`},
		"anthropic/claude-opus-5-5": {`"thinking":"hmm"`, `"tool_use_id":"call_1_0"`, `"max_tokens":25000`, `"stream":true`, `"input_schema":{"type":"object"}`},
	} {
		t.Run(model, func(t *testing.T) {
			c, s := serve(t, model, replies(
				llmtest.Reply{Thinking: "hmm", Text: "Looking.", Calls: []llmtest.Call{{Name: "ls", Arguments: `{"path":"é"}`}}},
				llmtest.Reply{Text: "Done."}))
			req := withTool(ask(model))
			first := complete(t, c, req).Message
			if first.Content != "Looking." || first.Thinking != "hmm" || first.ToolCalls[0].Arguments != `{"path":"é"}` {
				t.Fatalf("%+v", first)
			}
			req.Messages = append(req.Messages, throughJSON(t, first), Message{Role: RoleTool, ToolCallID: first.ToolCalls[0].ID, Content: "a.go"})
			if got, used := metered(t, c, req); got.Message.Content != "Done." || used.InputTokens != 100 {
				t.Errorf("%+v, %+v", got, used)
			}
			second := s.Requests()[1]
			wantBody(t, second, append(sentBack, "!temperature", "!tool_choice", "!reasoning_effort")...)
			if second.Turn != 2 || second.Last != "a.go" || strings.HasSuffix(second.Path, "/responses") != strings.HasPrefix(model, "openai/") {
				t.Errorf("turn %d at %s ends in %q", second.Turn, second.Path, second.Last)
			}

			req.Model, req.Tools = model+"-other", nil
			complete(t, c, req)
			wantBody(t, s.Requests()[2], `!"tools"`, "!hmm", "!sealed", "Looking.", "call_1_0")
		})
	}
}

func throughJSON(t *testing.T, m Message) (back Message) {
	t.Helper()
	data, err := json.Marshal(m)
	if err = errors.Join(err, json.Unmarshal(data, &back)); err != nil {
		t.Fatal(err)
	}
	return back
}
