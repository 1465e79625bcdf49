package llm

import (
	"cmp"
	"strings"
	"testing"

	"swarm/internal/llm/llmtest"
)

const (
	stop = `{"choices":[{"delta":{},"finish_reason":"stop"}]}`
	done = "[DONE]"
)

func sse(events ...string) string { return "data: " + strings.Join(events, "\n\ndata: ") + "\n\n" }
func delta(fields string) string  { return `{"choices":[{"delta":{` + fields + `}}]}` }
func says(text string) string     { return delta(`"content":"` + text + `"`) }

// piece is a streamed part of a tool call. head is its index, id and type.
func piece(head, name, args string) string {
	return delta(`"tool_calls":[{` + head + `"function":{"name":"` + name + `","arguments":"` + strings.ReplaceAll(args, `"`, `\"`) + `"}}]`)
}

func TestStreamsAsServersSendThem(t *testing.T) {
	huge := strings.Repeat("x", 33<<20)
	for _, c := range []struct {
		name, model, body string
		want              string   // the text, then each call
		sentBack          []string // in the next request
	}{
		{name: "two calls with no index", want: `read{"a":1} ls{}`,
			body: sse(piece(`"id":"a",`, "read", `{"a":1}`), piece(`"id":"b",`, "ls", `{}`), stop, done)},
		{name: "one tool twice with no index or id", want: `ls{"a":1} ls{"a":2}`, sentBack: []string{`!"id":""`, `"id":"call_`},
			body: sse(piece(``, "ls", `{"a":1}`), piece(``, "ls", `{"a"`), piece(``, "", `:2}`), stop, done)},
		{name: "name repeated in each delta", want: `read{"a":{"b":1}}`,
			body: sse(piece(`"index":0,"id":"a",`, "read", `{"a":`), piece(`"index":0,"id":"a",`, "read", `{"b":1}}`), stop, done)},
		{name: "name in two parts", want: `read_file{}`,
			body: sse(piece(`"index":0,"id":"a",`, "read", ``), piece(`"index":0,`, "_file", `{}`), stop, done)},
		{name: "calls interleaved", want: `a{"x":1} b{"y":2}`,
			body: sse(piece(`"index":0,`, "a", `{"x"`), piece(`"index":1,`, "b", `{"y"`), piece(`"index":0,`, "", `:1}`), piece(`"index":1,`, "", `:2}`), stop, done)},
		{name: "first index 1, no type, finish reason stop", want: `ls{}`, sentBack: []string{`"type":"function"`, "!null"},
			body: sse(piece(`"index":1,"id":"a",`, "ls", `{}`), stop, done)},
		{name: "chunk id changes", want: "ab",
			body: sse(`{"id":"1","choices":[{"delta":{"content":"a"}}]}`, `{"id":"2","choices":[{"delta":{"content":"b"}}]}`, stop, done)},
		{name: "null finish reason after a real one", want: "a",
			body: sse(says("a"), stop, `{"choices":[{"delta":{},"finish_reason":null}]}`)},
		{name: "LiteLLM: every call at index 0, object arguments", want: `ls{"a":1} ls{"a":2}`, sentBack: []string{`"arguments":"{\"a\":2}"`},
			body: sse(delta(`"tool_calls":[{"index":0,"id":"a","function":{"name":"ls","arguments":{"a":1}}}]`),
				delta(`"tool_calls":[{"index":0,"id":"b","function":{"name":"ls","arguments":{"a":2}}}]`), stop, done)},
		{name: "a new call id in each delta", want: `ls{"a":1}`,
			body: sse(piece(`"index":0,"id":"a",`, "ls", `{"a"`), piece(`"index":0,"id":"b",`, "ls", `:1}`), stop, done)},
		{name: "llama.cpp: malformed arguments, null id", want: `ls{"a":`, sentBack: []string{`"arguments":"{}"`, `"id":"call_`},
			body: sse(piece(`"index":0,"id":null,`, "ls", `{"a":`), stop, done)},
		{name: "Gemini: thought signature", want: "ls{}", sentBack: []string{`"extra_content":{"google":{"thought_signature":"sig"}}`},
			body: sse(piece(`"id":"a","extra_content":{"google":{"thought_signature":"sig"}},`, "ls", `{}`), stop, done)},
		{name: "DeepSeek: reasoning_content", want: "a", sentBack: []string{`"reasoning_content":"xy"`},
			body: sse(delta(`"reasoning_content":"x"`), delta(`"reasoning_content":"y"`), delta(`"content":"a","reasoning_content":null`), stop, done)},
		{name: "Ollama and vLLM: reasoning", want: "a", sentBack: []string{`"reasoning":"x"`},
			body: sse(delta(`"reasoning":"x"`), says("a"), stop, done)},
		{name: "OpenRouter: reasoning_details", want: "a",
			sentBack: []string{`[{"index":0,"signature":"s","text":"xy","type":"reasoning.text"},{"data":"z","type":"reasoning.encrypted"}]`},
			body: sse(delta(`"reasoning_details":[{"type":"reasoning.text","index":0,"text":"x"}]`),
				delta(`"reasoning_details":[{"type":"reasoning.text","index":0,"text":"y","signature":"s"},{"type":"reasoning.encrypted","data":"z"}]`), says("a"), stop, done)},
		{name: "comments, an empty event and CRLF", want: "a",
			body: strings.ReplaceAll(": ping\n\ndata:\n\n"+sse(says("a"), stop, done), "\n", "\r\n")},
		{name: "null error", want: "a", body: sse(`{"error":null,"choices":[{"delta":{"content":"a"}}]}`, stop, done)},
		{name: "plain JSON", want: "a", body: `{"choices":[{"message":{"content":[{"type":"text","text":"a"}]}}]}`},
		{name: "no final blank line", want: "ab", body: sse(says("a")) + `data: {"choices":[{"delta":{"content":"b"},"finish_reason":"stop"}]}`},
		{name: "no finish reason but DONE", want: "a", body: sse(says("a"), done)},
		{name: "33 MiB line", want: huge, body: sse(says(huge), stop, done)},
		{name: "Responses: output only in its items", model: "openai/m", want: "ls{}", sentBack: []string{"!rs_1", `"call_id":"c"`},
			body: sse(`{"type":"response.output_item.done","item":{"type":"reasoning","id":"rs_1"}}`,
				`{"type":"response.output_item.done","item":{"type":"function_call","call_id":"c","name":"ls","arguments":"{}"}}`,
				`{"type":"response.completed","response":{"output":[],"error":null}}`)},
	} {
		t.Run(c.name, func(t *testing.T) {
			req := ask(cmp.Or(c.model, "m"))
			client, s := serve(t, req.Model, replies(llmtest.Reply{Raw: c.body}, llmtest.Reply{Text: "next"}))
			m := complete(t, client, req).Message
			got := m.Content
			for _, call := range m.ToolCalls {
				got += " " + call.Name + call.Arguments
			}
			if got = strings.TrimSpace(got); got != c.want {
				t.Fatalf("got %.200q, want %.200q", got, c.want)
			}
			if c.sentBack != nil {
				req.Messages = append(req.Messages, throughJSON(t, m))
				complete(t, client, req)
				wantBody(t, s.Requests()[1], c.sentBack...)
			}
		})
	}
}

func TestRunningUsageIsNotSummed(t *testing.T) {
	chunk := `{"choices":[{"delta":{"content":"a"}}],"usage":{"prompt_tokens":100,"completion_tokens":`
	c, _ := serve(t, "m", replies(llmtest.Reply{Raw: sse(chunk+"1}}", chunk+"2}}", stop, done)}))
	if _, u := metered(t, c, ask("m")); u.InputTokens != 100 || u.OutputTokens != 2 {
		t.Errorf("%+v", u)
	}
}

func TestUnfinishedStreamIsRetriedOnceWithoutStreaming(t *testing.T) {
	for name, body := range map[string]string{
		"empty":                    sse(done),
		"no text":                  sse(says(""), stop, done),
		"only thinking":            sse(delta(`"reasoning":"x"`), stop, done),
		"no choices":               `{"choices":[]}`,
		"ends mid tool call":       sse(piece(`"index":0,`, "ls", `{"a`)),
		"ends mid line":            sse(says("a")) + `data: {"choi`,
		"no finish reason or DONE": sse(says("half an ans")),
	} {
		t.Run(name, func(t *testing.T) {
			c, s := serve(t, "m", replies(llmtest.Reply{Raw: body}, llmtest.Reply{Text: "whole"}, llmtest.Reply{Raw: body}))
			if got := complete(t, c, ask("m")).Message; got.Content != "whole" || got.ToolCalls != nil {
				t.Errorf("%+v", got)
			}
			_, err := c.Complete(t.Context(), ask("m"))
			wantFailure(t, err, KindUnfinished, "the reply")
			if r := s.Requests(); len(r) != 4 || !r[0].Stream || r[1].Stream || !r[2].Stream || r[3].Stream {
				t.Errorf("%d requests, or they did not take turns to stream", len(r))
			}
		})
	}
}

func TestErrorsQuoteTheProvider(t *testing.T) {
	for _, c := range []struct {
		name, model    string
		status         int
		body           string
		kind           Kind
		text           string
		wantedRequests int
	}{
		{"object", "m", 400, `{"error":{"message":"bad thing"}}`, KindRefused, "m: HTTP 400: bad thing", 1},
		{"Gemini's array", "m", 400, `[{"error":{"code":400,"message":"bad thing"}}]`, KindRefused, "400: bad thing", 1},
		{"string", "m", 404, `{"error":"no such model"}`, KindRefused, "404: no such model", 1},
		{"HTML", "m", 502, "<h1>Bad\ngateway</h1>", KindUnavailable, "Bad gateway", 4},
		{"web page", "m", 200, "<html>Welcome</html>", KindRefused, "check its URL", 1},
		{"wrong key", "openai/m", 401, `{"error":{"message":"openai-key is wrong"}}`, KindRefused, "[redacted] is wrong (check OPENAI_API_KEY)", 1},
		{"200 with an error body", "m", 200, `{"error":{"message":"bad thing","code":400}}`, KindRefused, "bad thing", 1},
		{"error in a stream", "m", 200, sse(says("a"), `{"error":{"message":"overloaded"}}`), KindOverloaded, "overloaded", 24},
		{"error field", "m", 200, "error: {\"message\":\"bad thing\",\"code\":400}\n\n", KindRefused, "bad thing", 1},
		{"error event", "m", 200, "event: error\ndata: bad thing\n\n", KindUnavailable, "bad thing", 4},
		{"finish reason error", "m", 200, sse(says("a"), `{"choices":[{"finish_reason":"error","error":{"message":"upstream"}}]}`, done), KindUnavailable, "upstream", 4},
		{"rate limit in a stream", "m", 200, sse(`{"choices":[],"error":{"code":429,"message":"slow down"}}`, done), KindRateLimit, "slow down", 9},
		{"content filter", "m", 200, sse(says("a"), `{"choices":[{"finish_reason":"content_filter"}]}`, done), KindRefused, "content filter", 1},
		{"window", "m", 400, `{"error":{"message":"maximum context length is 8192 tokens"}}`, KindTooLarge, "8192", 1},
		{"OpenAI's quota", "m", 429, `{"error":{"message":"pay up","code":"insufficient_quota"}}`, KindQuota, "pay up", 1},
		{"Anthropic's quota", "m", 400, `{"error":{"message":"Your credit balance is too low"}}`, KindQuota, "credit", 1},
		{"OpenRouter's quota", "m", 402, `{"error":{"message":"pay up"}}`, KindQuota, "pay up", 1},
		{"Gemini's day", "m", 429, `[{"error":{"message":"quota","details":[{"quotaId":"RequestsPerDay"},{"retryDelay":"9s"}]}}]`, KindQuota, "quota", 1},
		{"Gemini's minute", "m", 429, `[{"error":{"message":"quota","details":[{"quotaId":"RequestsPerMinute"}]}}]`, KindRateLimit, "quota", 9},
		{"Gemini's capacity", "m", 429, `[{"error":{"message":"Resource has been exhausted (e.g. check quota)."}}]`, KindOverloaded, "exhausted", 24},
		{"OpenRouter's calls in flight", "m", 402, `{"error":{"message":"wait","metadata":{"reason":"in_flight_budget_exhausted"}}}`, KindRateLimit, "wait", 9},
		{"OpenAI: more than a minute's tokens", "m", 429, `{"error":{"message":"Request too large for m on tokens per min. The input or output tokens must be reduced.","code":"rate_limit_exceeded"}}`, KindTooLarge, "too large", 1},
		{"Anthropic: overloaded", "anthropic/m", 529, `{"type":"error","error":{"type":"overloaded_error","message":"Overloaded"}}`, KindOverloaded, "529", 24},
		{"Anthropic: error after a 200", "anthropic/m", 200, sse(`{"type":"error","error":{"type":"api_error","message":"oops"}}`), KindUnavailable, "oops", 4},
		{"Anthropic: no message_stop", "anthropic/m", 200, sse(`{"type":"content_block_start","index":0,"content_block":{"type":"text","text":"a"}}`), KindUnfinished, "broke off", 2},
		{"Anthropic: refusal", "anthropic/m", 200, `{"content":[],"stop_reason":"refusal","stop_details":{"explanation":"policy"}}`, KindRefused, "policy", 1},
		{"Anthropic: monthly cap", "anthropic/m", 429, `{"error":{"message":"cap","details":{"error_code":"enforced_spend_limit_reached"}}}`, KindQuota, "cap", 1},
		{"a rejected call that quotes a quota", "m", 400, `{"error":{"message":"no","failed_generation":"insufficient_quota"}}`, KindBadCall, "no", 4},
		{"Responses: failed", "openai/m", 200, sse(`{"type":"response.failed","response":{"error":{"code":"server_error","message":"oops"}}}`), KindUnavailable, "oops", 4},
		{"Responses: quota", "openai/m", 200, sse(`{"type":"error","code":"insufficient_quota","message":"pay up"}`), KindQuota, "pay up", 1},
		{"Responses: no last event", "openai/m", 200, sse(`{"type":"response.output_text.delta","delta":"a"}`), KindUnfinished, "broke off", 2},
	} {
		t.Run(c.name, func(t *testing.T) {
			client, s := serve(t, c.model, replies(llmtest.Reply{Status: c.status, Raw: c.body}))
			_, err := client.Complete(t.Context(), ask(c.model))
			wantFailure(t, err, c.kind, c.text)
			if n := len(s.Requests()); n != c.wantedRequests {
				t.Errorf("%d requests, want %d", n, c.wantedRequests)
			}
		})
	}
}

func TestRequestsAdaptToWhatAServerRefuses(t *testing.T) {
	for _, c := range []struct {
		model, trigger string // a request that holds the trigger is refused; with "!", one that lacks it
		status         int
		refusal        string
	}{
		{"m", `"max_tokens"`, 400, "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead."},
		{"m", `!"reasoning_effort":"none"`, 400, "Function tools with reasoning_effort are not supported in /v1/chat/completions."},
		{"m", "stream_options", 422, "unknown field stream_options"},
		{"openai/m", `"stream"`, 400, "Your organization must be verified to stream this model."},
		{"openai/m", "encrypted_content", 400, "Encrypted content is not supported with this model."},
		{"openai/m", `"input"`, 404, "page not found"},
		{"anthropic/m", `"input_schema"`, 404, "page not found"},
		{"anthropic/m", `"adaptive"`, 400, "adaptive thinking is not supported on this model"},
		{"claude-next", "cache_control", 400, "Extra inputs are not permitted: cache_control"},
	} {
		t.Run(c.trigger, func(t *testing.T) {
			client, s := serve(t, c.model, func(r llmtest.Request) llmtest.Reply {
				if text, lacks := strings.CutPrefix(c.trigger, "!"); strings.Contains(string(r.Body), text) != lacks {
					return llmtest.Reply{Status: c.status, Text: c.refusal}
				}
				return llmtest.Reply{Text: "ok"}
			})
			req := withTool(ask(c.model))
			req.Caching = CacheShort
			complete(t, client, req)
			complete(t, client, req)
			if n := len(s.Requests()); n != 3 {
				t.Errorf("%d requests, want one refusal and two answers", n)
			}
		})
	}
}
