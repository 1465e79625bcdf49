package llm

import (
	"encoding/json"
	"net/http"
	"testing"

	"swarm/internal/budget"
	"swarm/internal/llm/llmtest"
	"swarm/protocol/event"
)

// ownKeyHeader is an API with its own path, key header and replies, and no quirks.
type ownKeyHeader struct{}

func (ownKeyHeader) Quirks() quirk       { return 0 }
func (ownKeyHeader) NewDecoder() decoder { return &ownDecoder{} }

func (ownKeyHeader) Header(c credentials) map[string]string { return map[string]string{"X-Key": c.key} }

func (ownKeyHeader) Encode(r outgoing) (string, any) {
	return "own/chat/completions", map[string]any{"model": r.modelID, "cap": r.maxOutput}
}

type ownDecoder struct {
	Said string
	Read int64
}

func (d *ownDecoder) whole(body []byte) error         { return json.Unmarshal(body, d) }
func (d *ownDecoder) event(data []byte) (bool, error) { return true, d.whole(data) }

func (d *ownDecoder) answer() answer {
	return answer{message: Message{Content: d.Said}, usage: wireUsage{Input: d.Read}, finished: true}
}

func TestAnotherDialectSharesAllButItsWireFormat(t *testing.T) {
	c, s := serve(t, "m", replies(
		llmtest.Reply{Status: http.StatusServiceUnavailable},
		llmtest.Reply{Status: http.StatusTooManyRequests},
		llmtest.Reply{Raw: sse(`{"Said":"hello","Read":7}`)},
		llmtest.Reply{Status: http.StatusBadRequest, Text: "use max_completion_tokens"},
	), "SWARM_API_KEY=key")
	e, err := c.endpoint("m")
	if err != nil {
		t.Fatal(err)
	}
	e.provider.dialect = ownKeyHeader{}
	spend := budget.New(budget.Caps{USD: 10, Tokens: 1_000_000}, event.Usage{})
	req := ask("m")
	req.Meter = spend

	if reply := complete(t, c, req); reply.Message.Content != "hello" || spend.Spent().InputTokens != 7 {
		t.Errorf("got %+v, and spent %+v", reply, spend.Spent())
	}
	sent := s.Requests()[2]
	if sent.Path != "/v1/own/chat/completions" || sent.Header.Get("X-Key") != "key" || sent.Auth != "" {
		t.Errorf("sent to %s with %v", sent.Path, sent.Header)
	}
	wantBody(t, sent, `{"cap":16000,"model":"m"}`)

	_, err = c.Complete(t.Context(), req)
	wantFailure(t, err, KindRefused, "max_completion_tokens")
	if n := len(s.Requests()); n != 4 {
		t.Errorf("%d requests: another dialect's quirk was tried", n)
	}
}

func TestACallLeavesTheHistoryAsItWas(t *testing.T) {
	c, s := serve(t, "m", replies(llmtest.Reply{Text: "ok"}))
	req := ask("m")
	req.Messages = append(req.Messages, Message{
		Role: RoleAssistant, Vendor: Vendor{Model: "other", ExtraContent: []byte(`"signed"`)},
		ToolCalls: []ToolCall{{ID: "1", Name: "ls", Arguments: "{cut", ExtraContent: []byte(`"signed"`)}},
	})
	complete(t, c, req)
	wantBody(t, s.Requests()[0], `"arguments":"{}"`, "!signed")
	if m := req.Messages[1]; m.Vendor.Model != "other" || m.ToolCalls[0].Arguments != "{cut" || m.ToolCalls[0].ExtraContent == nil {
		t.Errorf("the caller's message became %+v", m)
	}
}
