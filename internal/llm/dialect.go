package llm

import (
	"encoding/json"
	"slices"
	"strings"
)

// A Dialect is one model API: how a request is written and its reply is read.
// Retries, throttling, the budget and the transport are the same for all.
type Dialect interface {
	// Header returns what every request carries, such as the key.
	Header(c credentials) map[string]string
	// Encode returns a path under the provider's URL, and the body to send there as JSON.
	Encode(r outgoing) (path string, body any)
	// NewDecoder returns a decoder for one reply.
	NewDecoder() decoder
	// Quirks is the set that changes what Encode writes. Only these are learned.
	Quirks() quirk
}

// An outgoing is a request as one server is to get it. Its messages hold no
// other model's vendor fields, and the arguments of their tool calls are JSON.
type outgoing struct {
	Request
	modelID   string
	maxOutput int64
	quirks    quirk
	family    family
	// cacheKey and session name the prefix that the request shares with others, for OpenAI and for OpenRouter.
	cacheKey, session string
}

// A decoder gathers one reply.
type decoder interface {
	// event takes the data of one streamed event, and reports whether it was the last.
	event(data []byte) (last bool, err error)
	// whole takes a reply that was not streamed.
	whole(body []byte) error
	answer() answer
}

// An answer is what a reply held, whole or not.
type answer struct {
	message   Message
	usage     wireUsage // its count of input includes the cached tokens
	finished  bool
	truncated bool
	refusal   string
	badCall   string // why the server dropped a tool call
	// stopped says that the model chose to end its turn, and aside that all it wrote was a remark on the way.
	stopped, aside bool
}

func (a answer) blank() bool {
	return strings.TrimSpace(a.message.Content) == "" && len(a.message.ToolCalls) == 0
}

// geminiPlaceholder is the signature that Gemini takes for a call which it did not make itself.
const geminiPlaceholder = `{"google":{"thought_signature":"skip_thought_signature_validator"}}`

func (e *endpoint) prepare(req Request, maxOutput int64, quirks quirk) outgoing {
	if quirks.has(noStructuredOutput) {
		req.Schema = nil
	}
	req.Effort = e.nearestEffort(req.Effort)
	req.Messages = slices.Clone(req.Messages)
	for i, m := range req.Messages {
		foreign := m.Vendor.Model != e.Name || quirks.has(noReplay) // this model would refuse another's fields
		if foreign {
			m.Vendor = Vendor{}
		}
		m.ToolCalls = slices.Clone(m.ToolCalls)
		for j := range m.ToolCalls {
			call := &m.ToolCalls[j]
			if !json.Valid([]byte(call.Arguments)) { // some servers fail on a history that does not parse
				call.Arguments = "{}"
			}
			if foreign {
				call.ExtraContent = nil
			}
			if foreign && e.family == gemini {
				call.ExtraContent = json.RawMessage(geminiPlaceholder)
			}
		}
		if m.Role == RoleAssistant && (answer{message: m}).blank() {
			m.Content, m.Vendor.Items, m.Vendor.Blocks = "[nothing]", nil, nil // providers refuse an empty message
		}
		req.Messages[i] = m
	}
	out := outgoing{Request: req, modelID: e.id, maxOutput: maxOutput, quirks: quirks, family: e.family}
	switch {
	case quirks.has(noCacheHints):
	case e.provider.name == "openrouter":
		out.session = req.prefixKey()
	case e.family == gpt:
		out.cacheKey = req.prefixKey()
	}
	return out
}

// bearer is the Header of OpenAI's APIs.
type bearer struct{}

func (bearer) Header(c credentials) map[string]string {
	if c.key == "" {
		return nil
	}
	return map[string]string{"Authorization": "Bearer " + c.key}
}
