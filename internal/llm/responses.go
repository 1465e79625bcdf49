package llm

import (
	"cmp"
	"encoding/json"
	"strings"
)

// responses is OpenAI's own API, the only one over which its latest models take tools.
type responses struct{ bearer }

func (responses) NewDecoder() decoder { return &responsesDecoder{} }
func (responses) Quirks() quirk {
	return noStreaming | noStructuredOutput | noEncryptedReasoning | noCacheHints | noReplay
}

type responsesRequest struct {
	Model           string          `json:"model"`
	Input           []any           `json:"input"` // inputItems, and earlier replies as they came
	Tools           []responsesTool `json:"tools,omitempty"`
	MaxOutputTokens int64           `json:"max_output_tokens"`
	Text            responsesText   `json:"text,omitzero"`
	Reasoning       reasoningConfig `json:"reasoning,omitzero"`
	Include         []string        `json:"include,omitempty"`
	CacheKey        string          `json:"prompt_cache_key,omitempty"`
	Store           bool            `json:"store"` // false: the user's code is not left on the server
	Stream          bool            `json:"stream,omitempty"`
}

type reasoningConfig struct {
	Effort string `json:"effort"`
}

type responsesTool struct {
	Type string `json:"type"`
	Tool
	Strict bool `json:"strict"` // false, or optional arguments become required
}

type responsesText struct {
	Format struct {
		Type string `json:"type"`
		namedSchema
	} `json:"format"`
}

// An inputItem is a message, a function call or a call's output.
type inputItem struct {
	Type      string  `json:"type"`
	Role      string  `json:"role,omitempty"`
	Content   *string `json:"content,omitempty"`
	CallID    string  `json:"call_id,omitempty"`
	Name      string  `json:"name,omitempty"`
	Arguments string  `json:"arguments,omitempty"`
	Output    *string `json:"output,omitempty"`
}

func (responses) Encode(r outgoing) (path string, body any) {
	out := responsesRequest{Model: r.modelID, MaxOutputTokens: r.maxOutput, CacheKey: r.cacheKey, Stream: !r.quirks.has(noStreaming)}
	out.Reasoning.Effort = r.Effort
	reasons := !r.quirks.has(noEncryptedReasoning)
	if reasons {
		out.Include = []string{"reasoning.encrypted_content"}
	}
	if r.Schema != nil {
		out.Text.Format.Type, out.Text.Format.namedSchema = "json_schema", nameSchema(r.Schema)
	}
	for _, t := range r.Tools {
		out.Tools = append(out.Tools, responsesTool{Type: "function", Tool: t})
	}
	for _, m := range r.Messages {
		switch {
		case m.Vendor.Items != nil && reasons:
			for _, item := range m.Vendor.Items {
				out.Input = append(out.Input, item)
			}
			continue
		case m.Role == RoleTool:
			out.Input = append(out.Input, inputItem{Type: "function_call_output", CallID: m.ToolCallID, Output: &m.Content})
		case m.Content != "" || len(m.ToolCalls) == 0:
			out.Input = append(out.Input, inputItem{Type: "message", Role: m.Role, Content: &m.Content})
		}
		for _, call := range m.ToolCalls {
			out.Input = append(out.Input, inputItem{Type: "function_call", CallID: call.ID, Name: call.Name, Arguments: call.Arguments})
		}
	}
	return "responses", out
}

type response struct {
	Status     string
	Error      json.RawMessage
	Output     []json.RawMessage
	Usage      wireUsage
	Incomplete struct{ Reason string } `json:"incomplete_details"`
}

// A responsesDecoder gathers a Responses reply. The last event repeats the
// whole of it; the earlier ones matter only if that is missing or hollow.
type responsesDecoder struct {
	got   answer
	items []json.RawMessage
	text  strings.Builder
}

func (d *responsesDecoder) whole(body []byte) error {
	var r response
	if err := json.Unmarshal(body, &r); err != nil {
		return malformed(err)
	}
	return d.finish(r)
}

func (d *responsesDecoder) event(data []byte) (bool, error) {
	if string(data) == "[DONE]" {
		return true, nil
	}
	var e struct {
		Type, Delta string
		Item, Error json.RawMessage
		Response    response
	}
	if err := json.Unmarshal(data, &e); err != nil {
		return false, malformed(err)
	}
	if e.Type == "error" || present(e.Error) {
		return true, providerError(0, nil, data)
	}
	switch e.Type {
	case "response.output_text.delta":
		d.text.WriteString(e.Delta)
	case "response.output_item.done":
		d.items = append(d.items, e.Item)
	case "response.completed", "response.incomplete", "response.failed":
		e.Response.Status = cmp.Or(e.Response.Status, strings.TrimPrefix(e.Type, "response."))
		return true, d.finish(e.Response)
	}
	return false, nil
}

func (d *responsesDecoder) finish(r response) error {
	d.got.usage = r.Usage
	if present(r.Error) || r.Status == "failed" {
		return providerError(0, nil, r.Error)
	}
	if len(r.Output) > 0 {
		d.items = r.Output
	}
	d.got.truncated = r.Status == "incomplete"
	d.got.finished = d.got.truncated || r.Status == "completed" || r.Status == ""
	if r.Incomplete.Reason == "content_filter" {
		d.got.refusal = "the provider's content filter stopped it"
	}
	m := &d.got.message
	replayable := !d.got.truncated
	var commentary string
	for _, raw := range d.items {
		var item struct {
			Type, Name, Phase string
			CallID            string `json:"call_id"`
			Arguments         arguments
			Encrypted         string `json:"encrypted_content"`
			Content, Summary  []struct{ Text, Refusal string }
		}
		if err := json.Unmarshal(raw, &item); err != nil {
			return malformed(err)
		}
		switch item.Type {
		case "message":
			for _, part := range item.Content {
				if item.Phase == "commentary" {
					commentary += part.Text
				} else {
					m.Content += part.Text
				}
				d.got.refusal += part.Refusal
			}
		case "reasoning":
			for _, part := range append(item.Summary, item.Content...) {
				m.Thinking += part.Text
			}
			replayable = replayable && item.Encrypted != "" // nothing is stored, so an ID alone would not be found
		case "function_call":
			m.ToolCalls = append(m.ToolCalls, ToolCall{ID: item.CallID, Name: item.Name, Arguments: string(item.Arguments)})
		}
	}
	if m.Content == "" && commentary != "" { // beside tool calls it is worth showing, and alone it is no answer
		m.Content, d.got.aside = commentary, len(m.ToolCalls) == 0
	}
	d.got.stopped = r.Status == "completed"
	if replayable && (m.Content != "" || d.text.Len() == 0) {
		m.Vendor.Items = d.items
	}
	return nil
}

func (d *responsesDecoder) answer() answer {
	got := d.got
	got.message.Content = cmp.Or(got.message.Content, d.text.String())
	return got
}
