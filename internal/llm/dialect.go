package llm

import (
	"encoding/json"
	"slices"
	"strings"
)

// A Dialect is one model API: how a request is written and its reply is read.
// Retries, throttling, the budget and the transport are the same for all.
type Dialect interface {
	Encode(r outgoing) encoded
	// NewDecoder returns a decoder for one reply.
	NewDecoder() decoder
	// Quirks is the set that changes what Encode writes. Only these are learned.
	Quirks() quirk
}

// An outgoing is a request as one server is to get it. Its messages hold no
// other model's vendor fields, and the arguments of their tool calls are JSON.
type outgoing struct {
	Request
	modelID, key string
	maxOutput    int64
	quirks       quirk
}

// An encoded is a request in the terms of an API.
type encoded struct {
	path   string            // under the provider's URL
	header map[string]string // the key goes here
	body   any               // sent as JSON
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
	for i := range req.Messages {
		m := &req.Messages[i]
		foreign := m.Vendor.Model != e.Name // this model would refuse another's fields
		if foreign {
			m.Vendor = Vendor{}
		}
		m.ToolCalls = slices.Clone(m.ToolCalls)
		for j, call := range m.ToolCalls {
			if foreign {
				m.ToolCalls[j].ExtraContent = nil
			}
			if !json.Valid([]byte(call.Arguments)) { // some servers fail on a history that does not parse
				m.ToolCalls[j].Arguments = "{}"
			}
		}
	}
	return outgoing{Request: req, modelID: e.id, key: e.key, maxOutput: e.MaxOutput, quirks: quirks}
}

func bearer(key string) map[string]string {
	if key == "" {
		return nil
	}
	return map[string]string{"Authorization": "Bearer " + key}
}
