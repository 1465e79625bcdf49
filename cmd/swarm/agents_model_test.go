package main

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"regexp"
	"strings"
	"sync"
	"testing"

	"swarm/internal/llm/llmtest"
)

type arguments = map[string]any

type toolUse struct {
	name      string
	arguments arguments
}

const denialReason = "a pipe is no part of the task"

// agentModel scripts real agents. To llmtest's APIs it adds as much of
// Anthropic's and Google's as Claude Code and Gemini CLI need.
type agentModel struct {
	url   string
	steps map[string][]toolUse

	mu   sync.Mutex
	last map[string]string // each task's latest request
}

func startAgentModel(t *testing.T, steps map[string][]toolUse) *agentModel {
	m := &agentModel{steps: steps, last: map[string]string{}}
	openAI := llmtest.Start(func(r llmtest.Request) llmtest.Reply {
		if r.Model == "reviewer" {
			return llmtest.Reply{Text: `{"decision":"deny","severity":"low","reason":"` + denialReason + `"}`}
		}
		use, text := m.next(string(r.Body))
		if use == nil {
			return llmtest.Reply{Text: text}
		}
		return llmtest.Reply{Text: text, Calls: []llmtest.Call{{Name: use.name, Arguments: asJSON(use.arguments)}}}
	})
	t.Cleanup(openAI.Close)
	target, err := url.Parse(strings.TrimSuffix(openAI.URL, "/v1"))
	must(t, err)
	routes := http.NewServeMux()
	routes.Handle("/", httputil.NewSingleHostReverseProxy(target))
	routes.HandleFunc("/v1/messages", m.anthropic)
	routes.HandleFunc("/v1beta/", m.google)
	server := httptest.NewServer(routes)
	t.Cleanup(server.Close)
	m.url = server.URL
	return m
}

// next returns the first step that the conversation does not hold yet, so a
// request that an agent repeats gets the same answer.
func (m *agentModel) next(body string) (*toolUse, string) {
	task := regexp.MustCompile(`Do (TASK-\d)`).FindStringSubmatch(body)
	if task == nil || !strings.Contains(body, `"tools":[{`) {
		return nil, "A title"
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.last[task[1]] = body
	for i, step := range m.steps[task[1]] {
		if mark := fmt.Sprintf("Step %d of %s.", i, task[1]); !strings.Contains(body, mark) {
			return &step, mark
		}
	}
	return nil, "Finished."
}

// firstTask returns the latest request about the first task.
func (m *agentModel) firstTask() string {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.last["TASK-0"]
}

// lastRequests returns what follows the first step in each task's latest request.
func (m *agentModel) lastRequests() (text string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for task, body := range m.last {
		_, rest, _ := strings.Cut(body, "Step 0 of")
		text += fmt.Sprintf("%s: %.3000s\n", task, rest)
	}
	return text
}

func (m *agentModel) anthropic(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	use, text := m.next(string(body))
	w.Header().Set("Content-Type", "text/event-stream")
	send := func(kind, fields string) { fmt.Fprintf(w, "event: %s\ndata: {\"type\":%q%s}\n\n", kind, kind, fields) }
	block := func(index int, start, delta string) {
		send("content_block_start", fmt.Sprintf(`,"index":%d,"content_block":%s`, index, start))
		send("content_block_delta", fmt.Sprintf(`,"index":%d,"delta":%s`, index, delta))
		send("content_block_stop", fmt.Sprintf(`,"index":%d`, index))
	}
	id, stop := fmt.Sprint(len(body)), "end_turn"
	send("message_start", `,"message":{"id":"msg_`+id+`","type":"message","role":"assistant","model":"claude-sonnet-4-5","content":[],"usage":{"input_tokens":100,"output_tokens":0}}`)
	block(0, `{"type":"text","text":""}`, `{"type":"text_delta","text":`+asJSON(text)+`}`)
	if use != nil {
		stop = "tool_use"
		block(1, `{"type":"tool_use","id":"toolu_`+id+`","name":"`+use.name+`","input":{}}`, `{"type":"input_json_delta","partial_json":`+asJSON(asJSON(use.arguments))+`}`)
	}
	send("message_delta", `,"delta":{"stop_reason":"`+stop+`"},"usage":{"output_tokens":10}`)
	send("message_stop", "")
}

func (m *agentModel) google(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	use, text := m.next(string(body))
	parts := `{"text":` + asJSON(text) + `}`
	if use != nil {
		parts += `,{"functionCall":{"name":"` + use.name + `","args":` + asJSON(use.arguments) + `}}`
	}
	reply := `{"candidates":[{"content":{"role":"model","parts":[` + parts + `]},"finishReason":"STOP"}],` +
		`"usageMetadata":{"promptTokenCount":100,"candidatesTokenCount":10,"totalTokenCount":110}}`
	if r.URL.Query().Get("alt") == "sse" {
		w.Header().Set("Content-Type", "text/event-stream")
		reply = "data: " + reply + "\n\n"
	}
	fmt.Fprint(w, reply)
}

func asJSON(v any) string {
	text, _ := json.Marshal(v)
	return string(text)
}
