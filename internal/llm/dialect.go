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
	Header(key string) map[string]string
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
}

func (a answer) blank() bool {
	return strings.TrimSpace(a.message.Content) == "" && len(a.message.ToolCalls) == 0
}

func (e *endpoint) prepare(req Request, quirks quirk) outgoing {
	if quirks.has(noStructuredOutput) {
		req.Schema = nil
	}
	req.Messages = slices.Clone(req.Messages)
	for i, m := range req.Messages {
		m.ToolCalls = slices.Clone(m.ToolCalls)
		for j, call := range m.ToolCalls {
			if !json.Valid([]byte(call.Arguments)) { // some servers fail on a history that does not parse
				m.ToolCalls[j].Arguments = "{}"
			}
			if m.Vendor.Model != e.Name {
				m.ToolCalls[j].ExtraContent = nil
			}
		}
		if m.Vendor.Model != e.Name { // this model would refuse another's fields
			m.Vendor = Vendor{}
		}
		req.Messages[i] = m
	}
	return outgoing{Request: req, modelID: e.id, maxOutput: e.MaxOutput, quirks: quirks}
}

// bearer is the Header of OpenAI's APIs.
type bearer struct{}

func (bearer) Header(key string) map[string]string {
	if key == "" {
		return nil
	}
	return map[string]string{"Authorization": "Bearer " + key}
}
