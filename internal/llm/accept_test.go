package llm

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"swarm/internal/llm/llmtest"
)

func TestReasoningInTagsIsNeverTheAnswer(t *testing.T) {
	const draft = "```go\ndraft()\n```\n"
	for _, c := range []struct{ asked, said, want string }{
		{said: "<think>\n" + draft + "</think>\n\nreal", want: "real"},
		{said: " <think>a</think><think>b</think>real", want: "real"},
		{said: "No opener.\n" + draft + "</think>\nreal", want: "real"},
		{said: "No opener.</think>real", want: "real"},
		{said: "No opener. </think>\n\nreal", want: "real"},
		{said: "<think>I end with `</think>`, so.\n</think>real", want: "real"},
		{said: "<think>\n```go\nbroken off\n</think>\n" + draft, want: draft},
		{said: "first\n<think>\n" + draft + "</think>\nreal", want: "first\nreal"},
		{said: "real\n<think>never closed\n" + draft, want: "real\n"},
		{said: "<THINK>a</THINK>real", want: "real"},
		{said: "<|channel|>analysis<|message|>a<|end|><|start|>assistant<|channel|>final<|message|>real", want: "real"},
		{said: "[THINK]a[/THINK]real", want: "real"},
		{said: "<thinking>a</thinking>real", want: "real"},
		{asked: "Strip </think>.", said: "<think>a</think>real", want: "real"},
		{asked: "We strip `<think>` blocks.", said: draft + "No.\n</think>\nreal", want: "real"},
		{said: draft + "That is wrong. </think> Here: real", want: "Here: real"},
		{said: "Try\n```go\nbroken off\n</think>\n" + draft, want: draft},
		{said: "The ` sign.</think>real", want: "real"},
		{said: "a\n</think>\nb\n</think>\nreal", want: "real"},
		{said: "Okay. <think>a</think>\nreal", want: "Okay. real"},
		{said: "\ufeff<think>a</think>real", want: "real"},
		// These are about the tags, and stay as they are.
		{said: "Use `<think>` and `</think>`."},
		{said: "It ends at </think>"},
		{said: "It has two. <think> begins, and </think> ends."},
		{said: "```\na\n</think>\n```"},
		{said: `x := "</think>"`},
		{said: "It ends at </think>, as you see."},
		{said: "```\n<think>\na\n</think>\n```"},
		{said: `{"tag":"</think>"}`},
		{said: `{"text":"a\n</think>b"}`},
		{asked: "Copy: a\n</think>", said: "a\n</think>"},
		{asked: "Explain in <reasoning> tags.", said: "<reasoning>a</reasoning>b"},
	} {
		client, _ := serve(t, "m", replies(llmtest.Reply{Text: c.said}))
		m := complete(t, client, Request{Model: "m", Messages: []Message{User(c.asked)}}).Message
		if m.Content != cmp.Or(c.want, c.said) || (m.Thinking != "") != (c.want != "") {
			t.Errorf("%q: answer %q, reasoning %q", c.said, m.Content, m.Thinking)
		}
	}
	c, _ := serve(t, "m", replies(llmtest.Reply{Text: `<think>{"n":2}`}, llmtest.Reply{Text: "<think>```json\n{\"n\":3}\n```</think>{\"n\":1}"}))
	if got, err := c.Query(t.Context(), Query{Model: "m", Instruction: "count", Schema: json.RawMessage(countSchema)}); got != `{"n":1}` {
		t.Error(got, err)
	}
}

var lsCall = llmtest.Reply{Calls: []llmtest.Call{{Name: "ls", Arguments: "{}"}}}

func TestACallAsTextIsNeverAnAnswer(t *testing.T) {
	for _, said := range []string{
		"I will look.\n<function=ls>\n<parameter=path>\na\n</parameter>\n</function>\n</tool_call>",
		"<tool_call>\n{\"name\": \"bash\", \"arguments\": {}}\n</tool_call>",
		`{"name": "bash", "parameters": {"command": "ls"}}`,
		"Now:\n```json\n{\n  \"name\": \"ls\",\n  \"arguments\": {}\n}\n```",
		`{"arguments": {"path": "a"}, "name": "ls"}`,
		"```xml\n<invoke name=\"ls\">\n</invoke>\n```",
		`[TOOL_CALLS]ls[ARGS]{}`, `<|python_tag|>ls`, `<｜tool▁calls▁begin｜>`, `<|channel|>commentary to=functions.ls`,
		`[ls(path="a")]`, "```tool_code\nprint(default_api.ls(path=\"a\"))\n```", "<ls>\n<path>a</path>\n</ls>",
		"*** Begin Patch\n*** Add File: a\n+x\n*** End Patch", "Thought: look\nAction: ls\nAction Input: a",
		"```json\n{\"name\": \"bash\", \"arguments\": {}}\n```",
	} {
		c, s := serve(t, "m", replies(llmtest.Reply{Text: said}, lsCall, llmtest.Reply{Text: said}))
		if m := complete(t, c, withTool(ask("m"))).Message; len(m.ToolCalls) != 1 || s.Requests()[1].Last != badCallNote {
			t.Fatalf("%q gave %+v", said, m)
		}
		_, err := c.Complete(t.Context(), withTool(ask("m")))
		wantFailure(t, err, KindBadCall, "come as text")
		if m := complete(t, c, ask("m")).Message; m.Content != said {
			t.Errorf("with no tools, %q became %q", said, m.Content)
		}
	}
	for _, said := range []string{
		"The parser now takes `<tool_call>` and `ls(path=1)`.", "It reads:\n```\n<tool_call>\n<function=weather>\n```",
		`{"name": "ls", "size": 3}`, "I ran ls (twice) and <b>it</b> passed.",
	} {
		if holdsCall(said, withTool(Request{}).Tools) {
			t.Errorf("%q was taken for a call", said)
		}
	}
}

func TestACallAsTextMayHaveAnotherAgentsNames(t *testing.T) {
	tools := []Tool{{Name: "run", Aliases: []string{"bash", "execute_bash"}}}
	for said, want := range map[string]bool{
		"I will.\n```json\n{\"name\": \"Bash\", \"arguments\": {}}\n```":                  true,
		"```xml\n<tool_call>\n{\"name\": \"bash\", \"arguments\": {}}\n</tool_call>\n```": true,
		"<execute_bash>\nls\n</execute_bash>":                                             true,
		`So: [{"tool_name": "run", "parameters": {}}]`:                                    true,
		`So: {"action": "run", "action_input": {}}`:                                       true,
		`{"tool_uses":[{"recipient_name":"functions.run","parameters":{}}]}`:              true,
		`{"name":"run","id":"c1","arguments":{}}`:                                         true,
		`{'name': 'run', 'arguments': {}}`:                                                true,
		`run("ls")`:                                                                       true,
		"The script now has:\n```python\nbash(script=1)\n```":                             false,
		"Use it so:\n```python\nrun(\"ls\")\nexecute_bash(\"ls\")\n```":                   false,
		`The profile is {"name": "bash", "args": ["-l"]}.`:                                false,
		`The list has {"name": "bash", "size": 3}.`:                                       false,
	} {
		if holdsCall(said, tools) != want {
			t.Errorf("%q: want %v", said, want)
		}
	}
}

func TestArgumentsAloneAreACallUnlessJSONWasAskedFor(t *testing.T) {
	run := []Tool{{Name: "run", Parameters: json.RawMessage(`{"required":["command"]}`)}}
	for _, c := range []struct {
		task, said string
		want       bool
	}{
		{"Fix it", `{"command": "ls", "timeout": 5}`, true},
		{"Fix it", "```json\n{\"command\": \"ls\"}\n```", true},
		{"Fix it", `{"status": "fixed"}`, false},
		{"Name the command, in JSON", `{"command": "ls"}`, false},
	} {
		if got := isArguments(c.said, Request{Tools: run, Messages: []Message{User(c.task), User(badCallNote)}}); got != c.want {
			t.Errorf("%q after %q: %v", c.said, c.task, got)
		}
	}
}

func TestARejectedCallIsTriedAgain(t *testing.T) {
	for _, rejection := range []llmtest.Reply{
		{Raw: "event: error\ndata: " + `{"error":{"message":"bad","type":"invalid_request_error","code":"tool_use_failed"}}` + "\n\n"},
		{Status: 400, Code: "tool_use_failed", Text: "Failed to call a function."},
		{Status: 500, Text: "error parsing tool call: raw='{'"},
		{Finish: "function_call_filter: MALFORMED_FUNCTION_CALL", Text: "I will."},
		{Raw: sse(`{"choices":[{"finish_reason":"error","native_finish_reason":"MALFORMED_FUNCTION_CALL"}]}`, done)},
		{Usage: llmtest.Usage{Input: 600, Output: 27}}, // as Ollama drops one
		{Thinking: "<tool_call>ls</tool_call>"},
	} {
		c, s := serve(t, "m", replies(rejection, rejection, lsCall))
		if m := complete(t, c, withTool(ask("m"))).Message; len(m.ToolCalls) != 1 || !strings.Contains(s.Requests()[2].Last, badCallNote) {
			t.Errorf("%+v gave %+v", rejection, m)
		}
	}
}

func afterTools(model string) Request {
	req := withTool(ask(model))
	req.Messages = append(req.Messages,
		Message{Role: RoleAssistant, ToolCalls: []ToolCall{{ID: "a", Name: "ls", Arguments: "{}"}}}, Message{Role: RoleTool, ToolCallID: "a", Content: "a.go"})
	return req
}

func TestAnEmptyReplyToToolResultsIsAskedAbout(t *testing.T) {
	for _, model := range []string{"m", "openai/m", opusName} {
		c, s := serve(t, model, replies(llmtest.Reply{}, llmtest.Reply{Thinking: "hmm", Text: "Done."}, llmtest.Reply{}))
		// A signature over the note would not fit the history, which lacks it.
		if m := complete(t, c, afterTools(model)).Message; m.Content != "Done." || m.Vendor.Blocks != nil || s.Requests()[1].Last != goOnNote {
			t.Errorf("%s: %+v", model, m)
		}
		if m := complete(t, c, afterTools(model)).Message; m.Content != "" || len(s.Requests()) != 4 {
			t.Errorf("%s, with nothing to add: %+v", model, m)
		}
	}
	c, _ := serve(t, "m", replies(llmtest.Reply{Raw: sse(done)}))
	_, err := c.Complete(t.Context(), afterTools("m"))
	wantFailure(t, err, KindUnfinished, "empty")
}

func TestCommentaryIsNoAnswer(t *testing.T) {
	item := func(phase, text string) string {
		return fmt.Sprintf(`{"type":"message","role":"assistant","phase":%q,"content":[{"type":"output_text","text":%q}]}`, phase, text)
	}
	output := func(items ...string) llmtest.Reply {
		return llmtest.Reply{Raw: `{"status":"completed","output":[` + strings.Join(items, ",") + `]}`}
	}
	c, s := serve(t, "openai/m", replies(output(item("commentary", "I will look.")), output(item("commentary", "Found."), item("final_answer", "42"))))
	if got, err := c.Query(t.Context(), Query{Model: "openai/m", Instruction: "hi"}); got != "42" {
		t.Error(got, err)
	}
	wantBody(t, s.Requests()[1], `"phase":"commentary"`)
}

func TestARefusedOutputCapIsLowered(t *testing.T) {
	for _, c := range []struct {
		refusal string // of the cap sent
		limit   int
		want    []int // for two calls
	}{
		{"max_tokens=%d cannot be greater than max_model_len=12288.", 12288, []int{16000, 3072, 3072}},
		{"max_tokens: %d > 8,192, the maximum for m-2024-10", 8192, []int{16000, 8192, 8192}},
		{"Invalid max_tokens value %d, the valid range is [1, 4096]", 4096, []int{16000, 4096, 4096}},
		{"`max_tokens` of %d must be less than or equal to `8192`, the maximum value for `max_tokens` is less than the `context_window`", 8192, []int{16000, 8192, 8192}},
		{"The maximum tokens you requested (%d) exceeds the model limit of 4096.", 4096, []int{16000, 4096, 4096}},
		{"max_tokens of %d is too large", 5000, []int{16000, 8000, 4000, 4000}},
		{"'max_tokens' or 'max_completion_tokens' is too large: %d. This model's maximum context length is 8192 tokens and your request has 7000 input tokens",
			1192, []int{16000, 2048, 1024, 2048, 1024}},
		{"The maximum context length is 16384 tokens, but you requested more (900 in the messages, %d in the completion).", 15000, []int{16000, 4096, 4096}},
	} {
		var caps []int
		client, _ := serve(t, "m", func(r llmtest.Request) llmtest.Reply {
			var sent struct {
				Cap int `json:"max_tokens"`
			}
			_ = json.Unmarshal(r.Body, &sent) // the server has parsed it
			if caps = append(caps, sent.Cap); sent.Cap > c.limit {
				return llmtest.Reply{Status: 400, Text: fmt.Sprintf(c.refusal, sent.Cap)}
			}
			return llmtest.Reply{Text: "ok"}
		})
		complete(t, client, ask("m"))
		if complete(t, client, ask("m")); !slices.Equal(caps, c.want) {
			t.Errorf("%s: sent %v", c.refusal, caps)
		}
	}
	c, s := serve(t, "m", replies(llmtest.Reply{Status: 400, Text: "The maximum context length is 128000 tokens (120000 in the messages, 16000 in the completion)."}))
	_, err := c.Complete(t.Context(), afterTools("m"))
	if wantFailure(t, err, KindTooLarge, "128000"); len(s.Requests()) != 1 {
		t.Error("a conversation that could be compacted got a lower cap")
	}
}

func TestARefusedEffortMovesTowardsTheDefault(t *testing.T) {
	for _, c := range []struct{ model, asked, taken, want string }{
		{"openai/m", "max", "high", "max xhigh high high"},
		{"m", "none", "low", "none minimal low low"},
		{opusName, "high", "", "high medium  "},
		{opusName, "minimal", "low", "low low"},
	} {
		client, s := serve(t, c.model, func(r llmtest.Request) llmtest.Reply {
			if r.Effort != c.taken {
				return llmtest.Reply{Status: 400, Text: "This model does not support that reasoning_effort."}
			}
			return llmtest.Reply{Text: "ok"}
		})
		req := withTool(ask(c.model))
		req.Effort = c.asked
		complete(t, client, req)
		complete(t, client, req)
		var sent []string
		for _, r := range s.Requests() {
			sent = append(sent, r.Effort)
		}
		if got := strings.Join(sent, " "); got != c.want {
			t.Errorf("%s at %s: sent %q", c.model, c.asked, got)
		}
	}
}

func TestWaitsOutlastWhatPasses(t *testing.T) {
	for kind, least := range map[Kind]time.Duration{KindOverloaded: 5 * time.Minute, KindRateLimit: time.Minute} {
		c, waited := call{backoff: New(Options{}).opts.Backoff, failures: map[Kind]int{}}, time.Duration(0)
		for ; c.failures[kind] < attemptsFor(kind)-1; c.failures[kind]++ {
			waited += c.delay(&Error{Kind: kind})
		}
		if waited < least {
			t.Errorf("kind %d fails after %s", kind, waited)
		}
	}
	gemini := providerError(429, nil, []byte(`[{"error":{"message":"quota","details":[{"retryDelay": "45s"}]}}]`))
	if gemini.Kind != KindRateLimit || gemini.retryAfter != 45*time.Second {
		t.Errorf("%#v", gemini)
	}
}
