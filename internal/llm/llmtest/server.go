// Package llmtest is a scripted model server on loopback, for tests. It speaks
// Chat Completions, Responses and Anthropic's Messages, streamed or not.
//
// A Go test scripts it with a function (see Start), and a testscript with a
// rules file (see ParseRules). Point swarm at it with SWARM_BASE_URL, or with
// OPENAI_BASE_URL or ANTHROPIC_BASE_URL for the others. A [Biller] adds
// the providers' rules for caching.
package llmtest

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

// A Handler answers one request. It is called from many goroutines at once.
type Handler func(Request) Reply

// A Request is what a client sent, in any API.
type Request struct {
	N        int       `json:"n"` // from 1, in order of arrival
	Path     string    `json:"path"`
	Model    string    `json:"model"`
	Turn     int       `json:"turn"` // one more than the assistant's messages so far
	Stream   bool      `json:"stream"`
	Schema   bool      `json:"schema"` // structured output was asked for
	Effort   string    `json:"effort"`
	Size     int       `json:"size"` // of the body, in bytes
	Auth     string    `json:"auth"` // the key
	Tools    []string  `json:"tools"`
	Last     string    `json:"last"` // all that follows the assistant's last message
	Messages []Message `json:"messages"`

	Body    []byte          `json:"-"`
	Header  http.Header     `json:"-"`
	Context context.Context `json:"-"` // done when the client hangs up

	signature string // of thinking in the reply
}

// A Message is one message of a request. Tool calls are in Content, as "NAME ARGUMENTS".
type Message struct {
	Role    string `json:"role"`
	Content string `json:"content"`
}

// Text returns the text of every message.
func (r Request) Text() string { return joinMessages(r.Messages) }

// A Reply says how to answer. The zero value is an empty answer.
type Reply struct {
	Text     string
	Thinking string
	Calls    []Call
	Finish   string // the finish reason, if not the natural one: "length"
	Usage    Usage  // 100 tokens in and 10 out, if zero

	Status int    // an HTTP error, whose message is Text
	Code   string // the error's code
	Header http.Header

	Delay   time.Duration
	HoldFor string // answer only once this file exists
	Cut     bool   // drop the connection before the reply's end
	Raw     string // the whole body, in place of all the above but Status and Header
}

// A Call is a tool call.
type Call struct {
	Name, Arguments string
}

// Usage is what a reply reports.
type Usage struct {
	Input, Output, Cached, Reasoning int64
	Written                          int64   // to the cache
	Cost                             float64 // left out if zero
}

// QuotaReply is OpenAI's refusal of an account with no credit.
func QuotaReply() Reply {
	return Reply{Status: http.StatusTooManyRequests, Code: "insufficient_quota", Text: "You exceeded your current quota."}
}

// A Server is a running model server.
type Server struct {
	URL string // the base URL, ending in /v1

	http        *httptest.Server
	handler     Handler
	connections atomic.Int64

	mu       sync.Mutex
	requests []Request
	logPath  string
}

// Start starts a server, which the caller must Close.
func Start(h Handler) *Server {
	s := &Server{handler: h}
	s.http = httptest.NewUnstartedServer(http.HandlerFunc(s.serve))
	s.http.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		if state == http.StateNew {
			s.connections.Add(1)
		}
	}
	s.http.Start()
	s.URL = s.http.URL + "/v1"
	return s
}

// Close hangs up on held requests and stops the server.
func (s *Server) Close() {
	s.http.CloseClientConnections()
	s.http.Close()
}

// LogTo empties a file, and then adds each Request to it on arrival, as a line of JSON.
func (s *Server) LogTo(path string) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.logPath = path
	return os.WriteFile(path, nil, 0o644)
}

// Requests returns the requests so far.
func (s *Server) Requests() []Request {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.requests)
}

// Connections returns how many connections have been opened.
func (s *Server) Connections() int { return int(s.connections.Load()) }

// Getenv is an environment that points a client at the server.
func (s *Server) Getenv(name string) string {
	if name == "SWARM_BASE_URL" {
		return s.URL
	}
	return ""
}

func (s *Server) serve(w http.ResponseWriter, r *http.Request) {
	req, err := readRequest(r)
	if err = cmp.Or(s.record(&req), err); err != nil {
		http.Error(w, "llmtest: "+err.Error(), http.StatusBadRequest)
		return
	}
	reply := s.handler(req)
	if !await(r.Context(), reply) {
		return
	}
	maps.Copy(w.Header(), reply.Header)
	if reply.Usage.Input == 0 && reply.Usage.Output == 0 {
		reply.Usage.Input, reply.Usage.Output = 100, 10
	}
	switch {
	case reply.Raw != "":
		w.WriteHeader(cmp.Or(reply.Status, http.StatusOK))
		fmt.Fprint(w, reply.Raw)
	case reply.Status != 0:
		writeJSON(w, reply.Status, object{"error": object{"message": reply.Text, "code": reply.Code}})
	case strings.HasSuffix(req.Path, "/responses"):
		whole, events := responsesReply(req, reply)
		writeReply(w, req, reply, whole, events)
	case strings.HasSuffix(req.Path, "/messages"):
		whole, events := messagesReply(req, reply)
		writeReply(w, req, reply, whole, events)
	default:
		whole, events := chatReply(req, reply)
		writeReply(w, req, reply, whole, events)
	}
}

func (s *Server) record(req *Request) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	req.N = len(s.requests) + 1
	s.requests = append(s.requests, *req)
	if s.logPath == "" {
		return nil
	}
	f, err := os.OpenFile(s.logPath, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o644)
	if err != nil {
		return err
	}
	enc := json.NewEncoder(f)
	enc.SetEscapeHTML(false)
	return cmp.Or(enc.Encode(req), f.Close())
}

// await waits as the reply asks, and reports whether the client is still there.
func await(ctx context.Context, reply Reply) bool {
	for wait := reply.Delay; ; wait = 10 * time.Millisecond {
		select {
		case <-ctx.Done():
			return false
		case <-time.After(wait):
		}
		if reply.HoldFor == "" {
			return true
		}
		if _, err := os.Stat(reply.HoldFor); err == nil {
			return true
		}
	}
}

// text is a string, or a list of parts that have text.
type text string

func (t *text) UnmarshalJSON(data []byte) error {
	var parts []struct{ Text string }
	if json.Unmarshal(data, &parts) != nil {
		return json.Unmarshal(data, (*string)(t))
	}
	for _, p := range parts {
		*t += text(p.Text)
	}
	return nil
}

func readRequest(r *http.Request) (Request, error) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return Request{}, err
	}
	type item struct {
		Type, Role, Name, Arguments string
		Content, Output             text
		ToolCalls                   []struct{ Function Call } `json:"tool_calls"`
	}
	var wire struct {
		Model           string
		Stream          bool
		Messages, Input []item
		Tools           []struct {
			Name     string
			Function struct{ Name string }
		}
		Format struct{ Type string } `json:"response_format"`
		Text   struct{ Format struct{ Type string } }

		Effort    string `json:"reasoning_effort"`
		Reasoning struct{ Effort string }
	}
	if err := json.Unmarshal(body, &wire); err != nil {
		return Request{}, err
	}
	req := Request{
		Path: r.URL.Path, Model: wire.Model, Turn: 1, Stream: wire.Stream, Size: len(body), Tools: []string{},
		Schema: cmp.Or(wire.Format.Type, wire.Text.Format.Type) == "json_schema",
		Effort: cmp.Or(wire.Effort, wire.Reasoning.Effort),
		Auth:   strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer "),
		Body:   body, Header: r.Header, Context: r.Context(),
	}
	for _, t := range wire.Tools {
		req.Tools = append(req.Tools, cmp.Or(t.Name, t.Function.Name))
	}
	items := append(wire.Messages, wire.Input...)
	if strings.HasSuffix(req.Path, "/messages") {
		items, err = nil, readMessages(&req)
	}
	for _, it := range items {
		m := Message{it.Role, string(it.Content)}
		switch it.Type {
		case "reasoning":
			continue
		case "function_call":
			m = Message{"assistant", it.Name + " " + it.Arguments}
		case "function_call_output":
			m = Message{"tool", string(it.Output)}
		}
		for _, call := range it.ToolCalls {
			m.Content += "\n" + call.Function.Name + " " + call.Function.Arguments
		}
		req.Messages = append(req.Messages, m)
	}
	tail := 0
	for i, m := range req.Messages {
		if m.Role == "assistant" {
			if i == 0 || tail != i { // one turn may be several items
				req.Turn++
			}
			tail = i + 1
		}
	}
	req.Last = joinMessages(req.Messages[tail:])
	return req, err
}

func joinMessages(messages []Message) string {
	var texts []string
	for _, m := range messages {
		texts = append(texts, m.Content)
	}
	return strings.Join(texts, "\n")
}
