package llm

import (
	"encoding/json"
	"testing"

	"swarm/internal/llm/llmtest"
)

const opusName = "anthropic/claude-opus-5"

func TestThinkingGoesBackUntouchedAndInOrder(t *testing.T) {
	c, s := serve(t, opusName, replies(llmtest.Reply{Raw: `{"stop_reason":"tool_use","content":[
		{"type":"thinking","thinking":"","signature":"one"}, {"type":"tool_use","id":"a","name":"ls","input":{"z":1,"a":2}},
		{"type":"redacted_thinking","data":"two"}, {"type":"text","text":"so"}]}`}))
	m := throughJSON(t, complete(t, c, withTool(ask(opusName))).Message)
	e, _ := c.endpoint(opusName)
	_, body := messages{}.Encode(e.prepare(Request{Messages: []Message{m}}, 1, 0))
	sent := s.Requests()[0]
	sent.Body, _ = json.Marshal(body)
	wantBody(t, sent, `[{"signature":"one","thinking":"","type":"thinking"},{"id":"a","input":{"z":1,"a":2},"name":"ls","type":"tool_use"},`+
		`{"data":"two","type":"redacted_thinking"},{"text":"so","type":"text"}]`)
}

// The server refuses a signature whose history has changed, as in a log that an edit has left behind.
func TestRefusedReasoningIsLeftOutOfThatCallAlone(t *testing.T) {
	c, s := serve(t, opusName, replies(llmtest.Reply{Thinking: "hmm", Text: "ok"}))
	req := ask(opusName)
	req.Messages = append(req.Messages, complete(t, c, req).Message, User("on"))
	req.Messages[0].Content = "edited"
	complete(t, c, req)
	req.Messages[0].Content = "hi"
	complete(t, c, req)
	wantBody(t, s.Requests()[2], "!hmm")
	wantBody(t, s.Requests()[3], "hmm")

	const gpt = "openai/gpt-6-sol"
	c, s = serve(t, gpt, replies(llmtest.Reply{Thinking: "hmm", Text: "ok"},
		llmtest.Reply{Status: 400, Text: "The encrypted content for item rs_1 could not be verified."}, llmtest.Reply{Text: "ok"}))
	req = ask(gpt)
	req.Messages = append(req.Messages, complete(t, c, req).Message, User("on"))
	complete(t, c, req)
	complete(t, c, req)
	wantBody(t, s.Requests()[2], "!sealed", "reasoning.encrypted_content")
	wantBody(t, s.Requests()[3], "sealed")
}

func TestAnotherModelsHistoryIsAccepted(t *testing.T) {
	step := []Message{
		{Role: RoleAssistant, Content: " ", ToolCalls: []ToolCall{{ID: "functions.ls:0", Name: "ls", Arguments: "[]"}, {ID: "1", Name: "ls", Arguments: "{}"}}},
		{Role: RoleTool, ToolCallID: "functions.ls:0"}, {Role: RoleTool, ToolCallID: "1", Content: "a"},
	}
	for model, want := range map[string]string{opusName: `"input":{}`, "gemini-4-argon": "skip_thought_signature_validator"} {
		c, s := serve(t, model, replies(llmtest.Reply{Text: "ok"}))
		req := withTool(ask(model))
		req.Messages = append(append(append(req.Messages, step...), step...), Message{Role: RoleAssistant}, User("on"))
		complete(t, c, req)
		wantBody(t, s.Requests()[0], want)
	}
}

func TestACallThatWasCutOffCannotRun(t *testing.T) {
	c, _ := serve(t, opusName, replies(llmtest.Reply{Finish: "length", Calls: []llmtest.Call{{Name: "ls", Arguments: `{"path":"a`}}}))
	if reply := complete(t, c, withTool(ask(opusName))); !reply.Truncated || json.Valid([]byte(reply.Message.ToolCalls[0].Arguments)) {
		t.Errorf("%+v", reply)
	}
}

func TestAnthropicTakesASchemaThatIsClosed(t *testing.T) {
	c, s := serve(t, opusName, replies(llmtest.Reply{Text: `{"n":1}`}))
	for _, schema := range []string{countSchema, `{"type":"object"}`} {
		if _, err := c.Query(t.Context(), Query{Model: opusName, Instruction: "count", Context: "a", Schema: json.RawMessage(schema)}); err != nil {
			t.Fatal(err)
		}
	}
	wantBody(t, s.Requests()[0], `"schema":`+countSchema, `"type":"json_schema"`, `!"thinking"`)
	wantBody(t, s.Requests()[1], "!output_config")
}

func TestABrokenReplyIsChargedForWhatCame(t *testing.T) {
	c, _ := serve(t, opusName, replies(llmtest.Reply{Text: pages(1), Cut: true}, llmtest.Reply{Text: "ok"}))
	if _, u := metered(t, c, ask(opusName)); u.InputTokens != 200 || u.OutputTokens < 1000 || !u.Estimated {
		t.Errorf("%+v", u)
	}
}
