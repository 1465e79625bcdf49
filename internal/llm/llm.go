// Package llm calls language models. A table in model.go says where each
// provider is and which API it speaks. Each API is a [Dialect] in a file of its
// own: OpenAI's Responses, Anthropic's Messages, and Chat Completions for every other server.
//
// A call returns a whole answer or an error, never part of one in silence.
// Each attempt is reserved from the run's budget before it is sent and settled
// afterwards, whether it succeeded or not.
//
// openai-go sends the requests. Anthropic's SDK writes and reads those of its API.
// Other replies are read here, because servers that call themselves compatible
// differ in ways that openai-go's accumulator gets wrong: see chat.go. The path of one call is
//
//	Complete (retry.go) -> attempt -> Dialect.Encode -> post (transport.go) -> the dialect's decoder -> accept (accept.go)
package llm

import (
	"cmp"
	"encoding/json"
	"net/http"
	"os"
	"sync"
	"time"

	"swarm/internal/budget"
	"swarm/internal/config"
)

const (
	// DefaultMaxOutputTokens caps one reply, reasoning included.
	DefaultMaxOutputTokens = 25_000
	// plainMaxOutputTokens stands in for it on a model that is not known to reason, since each call reserves the whole cap.
	plainMaxOutputTokens = 16_000
)

// Options configure a Client. The zero value reads the process's environment.
type Options struct {
	Getenv func(string) string
	// Prices overrides the catalog, by the model's full name.
	Prices          map[string]config.Price
	MaxOutputTokens int64
	// Effort is that of a request which names none.
	Effort string
	// Backoff is the first wait before a retry, half a second by default.
	Backoff time.Duration
}

// OptionsFrom returns the options that the settings ask for.
func OptionsFrom(s config.Settings) Options {
	return Options{Prices: s.Prices, MaxOutputTokens: s.MaxOutputTokens, Effort: s.Effort}
}

// A Client is shared by all the calls of a run, which then share connections
// and slow down together. It is safe for concurrent use.
type Client struct {
	opts    Options
	http    *http.Client
	catalog func() catalog
	warmer  warmer

	mu        sync.Mutex
	endpoints map[string]*endpoint // by model name
	throttles map[string]*throttle // by base URL
}

// New returns a client. It reads no file and opens no connection.
func New(opts Options) *Client {
	if opts.Getenv == nil {
		opts.Getenv = os.Getenv
	}
	opts.MaxOutputTokens = cmp.Or(opts.MaxOutputTokens, DefaultMaxOutputTokens)
	opts.Backoff = cmp.Or(opts.Backoff, 500*time.Millisecond)
	return &Client{
		opts:      opts,
		http:      newHTTPClient(),
		catalog:   sync.OnceValue(loadCatalog),
		warmer:    warmer{prefixes: map[string]*prefix{}},
		endpoints: map[string]*endpoint{},
		throttles: map[string]*throttle{},
	}
}

// Close frees idle connections.
func (c *Client) Close() { c.http.CloseIdleConnections() }

// The roles of a Message.
const (
	RoleSystem    = "system"
	RoleUser      = "user"
	RoleAssistant = "assistant"
	RoleTool      = "tool"
)

// A Message is one entry of a conversation. It survives a trip through JSON
// with everything that its provider needs to be sent back.
type Message struct {
	Role       string     `json:"role"`
	Content    string     `json:"content,omitempty"`
	Thinking   string     `json:"thinking,omitempty"`
	ToolCalls  []ToolCall `json:"tool_calls,omitempty"`
	ToolCallID string     `json:"tool_call_id,omitempty"` // the call that a RoleTool message answers
	Vendor     Vendor     `json:"vendor,omitzero"`
	// Shared is how many bytes at the start of Content other conversations have too, after the
	// same messages. A provider that must be told what to cache is told to cache up to there.
	Shared int `json:"shared,omitzero"`
}

// Vendor holds the parts of a reply that mean something only to the model that wrote it.
type Vendor struct {
	Model            string            `json:"model,omitempty"`
	ThinkingField    string            `json:"thinking_field,omitempty"` // the name that Thinking came under
	ReasoningDetails []json.RawMessage `json:"reasoning_details,omitempty"`
	ExtraContent     json.RawMessage   `json:"extra_content,omitempty"`
	Items            []json.RawMessage `json:"items,omitempty"`  // the whole reply, for an API that wants it back untouched
	Blocks           []Block           `json:"blocks,omitempty"` // the same for Anthropic's
	// Tokens is the size of the conversation up to the end of this reply, as the provider counted it.
	Tokens int64 `json:"tokens,omitzero"`
}

// Unsigned returns the message without reasoning that is signed together with the
// messages before it, and that its provider would refuse once those have changed.
func (m Message) Unsigned() Message {
	if m.Vendor.Blocks != nil || m.Vendor.ReasoningDetails != nil && familyOf(m.Vendor.Model) == claude {
		m.Vendor.Blocks, m.Vendor.ReasoningDetails = nil, nil
	}
	return m
}

// A ToolCall is a model's request to run a tool.
type ToolCall struct {
	ID           string          `json:"id"` // never empty, and unique within its message
	Name         string          `json:"name"`
	Arguments    string          `json:"arguments"` // as the model wrote them: perhaps not JSON
	ExtraContent json.RawMessage `json:"extra_content,omitempty"`
}

// A Tool is a function that a model may call.
type Tool struct {
	Name        string          `json:"name"`
	Description string          `json:"description"`
	Parameters  json.RawMessage `json:"parameters"` // a JSON Schema
	// Aliases are the tool's names in other agents, which models use too. They are not sent.
	Aliases []string `json:"-"`
}

// A Request asks for the next message of a conversation.
type Request struct {
	Model    string
	Messages []Message
	Tools    []Tool
	// Schema asks for structured output, which not every server honours. Query validates it.
	Schema json.RawMessage
	// Effort is how hard the model should reason: one of protocol.Efforts, or "" for that of the Options, or else the model's.
	Effort  string
	Caching Caching
	// Meter admits and records each attempt. Nil is no limit.
	Meter budget.Meter
}

// A Reply is a model's answer. It has text or tool calls, unless it is Truncated, or the
// model has nothing to add to its tools' results. Its text never holds reasoning.
type Reply struct {
	Message Message
	// InputTokens is the size of the request, as the provider counted it.
	InputTokens int64
	// Truncated says that the reply met the output cap and is unfinished.
	Truncated bool
	maxOutput int64 // that cap
}

// System returns a system message.
func System(text string) Message { return Message{Role: RoleSystem, Content: text} }

// User returns a user's message.
func User(text string) Message { return Message{Role: RoleUser, Content: text} }

// bytesPerToken is typical of English and of code.
const bytesPerToken = 4

// EstimateTokens guesses how many tokens the messages take.
func EstimateTokens(messages ...Message) int64 {
	var size int
	for _, m := range messages {
		size += len(m.Content) + len(m.Thinking) + 4*bytesPerToken
		for _, call := range m.ToolCalls {
			size += len(call.Name) + len(call.Arguments) + 4*bytesPerToken
		}
	}
	return int64(size / bytesPerToken)
}

// inputTokens guesses the size of the request's input.
func (r Request) inputTokens() int64 {
	size := len(r.Schema)
	for _, t := range r.Tools {
		size += len(t.Name) + len(t.Description) + len(t.Parameters)
	}
	return EstimateTokens(r.Messages...) + int64(size/bytesPerToken)
}
