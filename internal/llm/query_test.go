package llm

import (
	"encoding/json"
	"strings"
	"testing"

	"swarm/internal/llm/llmtest"
)

const (
	countSchema = `{"type":"object","properties":{"n":{"type":"integer"}},"required":["n"],"additionalProperties":false}`
	listSchema  = `{"type":"array","items":{"type":"string"}}`
)

func TestQueryWithASchema(t *testing.T) {
	for _, c := range []struct{ model, schema, answer, want, sent string }{
		{"m", countSchema, `{"n":1}`, `{"n":1}`, `"strict":true`},
		{"openai/m", countSchema, "Here:\n```json\n{\"n\":1}\n```", `{"n":1}`, `"format":{"type":"json_schema","name":"answer"`},
		{"m", listSchema, `{"value":["a"]}`, `["a"]`, `"required":["value"]`},
		{"m", listSchema, "[\"```a```\"]", "[\"```a```\"]", `"response_format"`},
		{"m", `{"type":"object","additionalProperties":{"type":"integer"}}`, `{"value":1}`, `{"value":1}`, `"strict":false`},
	} {
		client, s := serve(t, c.model, replies(llmtest.Reply{Text: c.answer}))
		got, err := client.Query(t.Context(), Query{Model: c.model, Instruction: "count", Schema: json.RawMessage(c.schema)})
		if err != nil || got != c.want {
			t.Errorf("%s: %q, %v", c.answer, got, err)
		}
		if wantBody(t, s.Requests()[0], c.sent); !strings.Contains(s.Requests()[0].Text(), c.schema) {
			t.Error("the prompt lacks the schema")
		}
	}
}

func TestQueryAsksAgainWithTheError(t *testing.T) {
	c, s := serve(t, "m", replies(
		llmtest.Reply{Status: 400, Text: "response_format is not supported"},
		llmtest.Reply{Text: `{"n":"one"}`}, llmtest.Reply{Text: `{"n":1}`}, llmtest.Reply{Text: "one"}))
	q := Query{Model: "m", Context: "a", Instruction: "count", Schema: json.RawMessage(countSchema)}
	if got, err := c.Query(t.Context(), q); err != nil || got != `{"n":1}` {
		t.Fatal(got, err)
	}
	if r := s.Requests(); r[1].Schema || !strings.Contains(r[2].Last, "integer") {
		t.Errorf("structured output after its refusal: %v; the second ask: %q", r[1].Schema, r[2].Last)
	}
	_, err := c.Query(t.Context(), q)
	wantFailure(t, err, KindBadAnswer, "not JSON")
}

func TestCutOffAnswerIsAnError(t *testing.T) {
	for _, model := range []string{"m", "openai/m"} {
		c, _ := serve(t, model, replies(llmtest.Reply{Text: "The ans", Finish: "length"}))
		_, err := c.Query(t.Context(), Query{Model: model, Instruction: "hi"})
		wantFailure(t, err, KindBadAnswer, "16000 tokens")
	}
}

func TestTooLargeContextNamesTheLimit(t *testing.T) {
	c, s := serve(t, "gpt-4o", replies(llmtest.Reply{Text: "ok"}))
	_, err := c.Query(t.Context(), Query{Model: "gpt-4o", Context: strings.Repeat("x", 600_000)})
	if wantFailure(t, err, KindTooLarge, "128000 tokens"); len(s.Requests()) != 0 {
		t.Error("it was sent")
	}
}
