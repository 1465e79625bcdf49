package main

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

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
	url string
	// Set these before an agent starts.
	steps   map[string][]toolUse
	usage   llmtest.Usage // of each call about a task
	delay   time.Duration // before each such call is answered
	account *account      // if set, a call needs its access token

	routes *http.ServeMux
	mu     sync.Mutex
	last   map[string]string // each task's latest request
	billed int               // calls about a task that were answered
}

// These steps call no tool.
const (
	// failStep answers with HTTP 400 or 500, or with the finish reason in its arguments.
	failStep = "fail"
	// expireStep expires the access token, once every task has come to it.
	expireStep = "expire"
)

func startAgentModel(t *testing.T) *agentModel {
	m := &agentModel{last: map[string]string{}, usage: llmtest.Usage{Input: 100, Output: 10}, routes: http.NewServeMux()}
	openAI := llmtest.Start(func(r llmtest.Request) llmtest.Reply {
		if r.Model == "reviewer" {
			return llmtest.Reply{Text: `{"decision":"deny","severity":"low","reason":"` + denialReason + `"}`}
		}
		return m.next(r.Context, r.Header, string(r.Body))
	})
	t.Cleanup(openAI.Close)
	target, err := url.Parse(strings.TrimSuffix(openAI.URL, "/v1"))
	must(t, err)
	proxy := httputil.NewSingleHostReverseProxy(target)
	proxy.ErrorLog = log.New(io.Discard, "", 0) // agents hang up
	m.routes.Handle("/v1/", proxy)
	m.routes.HandleFunc("/v1/messages", m.anthropic)
	m.routes.HandleFunc("/v1beta/", m.google)
	server := httptest.NewServer(m.routes)
	t.Cleanup(server.Close)
	m.url = server.URL
	return m
}

// next answers with the first step that the conversation does not hold yet, so a
// request that an agent repeats gets the same answer.
func (m *agentModel) next(ctx context.Context, header http.Header, body string) llmtest.Reply {
	expired := llmtest.Reply{Status: http.StatusUnauthorized, Code: "token_expired", Text: "The access token has expired."}
	if m.account != nil && !m.account.accepts(header) {
		return expired
	}
	task := regexp.MustCompile(`Do (TASK-\d)`).FindStringSubmatch(body)
	if task == nil || !strings.Contains(body, `"tools":[{`) {
		return llmtest.Reply{Text: "A title", Usage: llmtest.Usage{Input: 1}}
	}
	reply := llmtest.Reply{Text: "Finished.", Usage: m.usage, Delay: m.delay}
	for i, step := range m.steps[task[1]] {
		mark := fmt.Sprintf("Step %d of %s.", i, task[1])
		if strings.Contains(body, mark) || step.name == expireStep && !m.account.expireWhenAllWait(ctx, len(m.steps)) {
			continue
		}
		switch finish, _ := step.arguments["finish"].(string); {
		case step.name == expireStep:
			return expired
		case step.name == failStep && finish == "":
			return llmtest.Reply{Status: step.arguments["status"].(int), Text: "The provider broke down.", Header: http.Header{"Retry-After-Ms": {"1"}}}
		case step.name == failStep:
			reply.Text, reply.Finish = step.arguments["text"].(string), finish
		default:
			reply.Text, reply.Calls = mark, []llmtest.Call{{Name: step.name, Arguments: asJSON(step.arguments)}}
		}
		break
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.last[task[1]] = body
	m.billed++
	return reply
}

func (m *agentModel) calls() int {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.billed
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

// read returns the reply to a request, or answers it with an error.
func (m *agentModel) read(w http.ResponseWriter, r *http.Request) (reply llmtest.Reply, ok bool) {
	body, _ := io.ReadAll(r.Body)
	if reply = m.next(r.Context(), r.Header, string(body)); reply.Status != 0 {
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(reply.Status)
		fmt.Fprintf(w, `{"type":"error","error":{"type":"api_error","code":%d,"message":%q}}`, reply.Status, reply.Text)
	}
	time.Sleep(reply.Delay)
	return reply, reply.Status == 0
}

func (m *agentModel) anthropic(w http.ResponseWriter, r *http.Request) {
	reply, ok := m.read(w, r)
	if !ok {
		return
	}
	w.Header().Set("Content-Type", "text/event-stream")
	send := func(kind, fields string) { fmt.Fprintf(w, "event: %s\ndata: {\"type\":%q%s}\n\n", kind, kind, fields) }
	block := func(index int, start, delta string) {
		send("content_block_start", fmt.Sprintf(`,"index":%d,"content_block":%s`, index, start))
		send("content_block_delta", fmt.Sprintf(`,"index":%d,"delta":%s`, index, delta))
		send("content_block_stop", fmt.Sprintf(`,"index":%d`, index))
	}
	id, stop, used := rand.Text(), cmp.Or(reply.Finish, "end_turn"), reply.Usage
	send("message_start", fmt.Sprintf(`,"message":{"id":"msg_%s","type":"message","role":"assistant","model":"claude-sonnet-4-5","content":[],`+
		`"usage":{"input_tokens":%d,"cache_read_input_tokens":%d,"output_tokens":0}}`, id, used.Input-used.Cached, used.Cached))
	block(0, `{"type":"text","text":""}`, `{"type":"text_delta","text":`+asJSON(reply.Text)+`}`)
	for _, call := range reply.Calls {
		stop = "tool_use"
		block(1, `{"type":"tool_use","id":"toolu_`+id+`","name":"`+call.Name+`","input":{}}`, `{"type":"input_json_delta","partial_json":`+asJSON(call.Arguments)+`}`)
	}
	send("message_delta", fmt.Sprintf(`,"delta":{"stop_reason":%q},"usage":{"output_tokens":%d}`, stop, used.Output))
	send("message_stop", "")
}

func (m *agentModel) google(w http.ResponseWriter, r *http.Request) {
	reply, ok := m.read(w, r)
	if !ok {
		return
	}
	parts, used := `{"text":`+asJSON(reply.Text)+`}`, reply.Usage
	for _, call := range reply.Calls {
		parts += `,{"functionCall":{"name":"` + call.Name + `","args":` + call.Arguments + `}}`
	}
	body := fmt.Sprintf(`{"candidates":[{"content":{"role":"model","parts":[%s]},"finishReason":%q}],`+
		`"usageMetadata":{"promptTokenCount":%d,"cachedContentTokenCount":%d,"candidatesTokenCount":%d,"totalTokenCount":%d}}`,
		parts, cmp.Or(reply.Finish, "STOP"), used.Input, used.Cached, used.Output, used.Input+used.Output)
	if r.URL.Query().Get("alt") == "sse" {
		w.Header().Set("Content-Type", "text/event-stream")
		body = "data: " + body + "\n\n"
	}
	fmt.Fprint(w, body)
}

func asJSON(v any) string {
	text, _ := json.Marshal(v)
	return string(text)
}
