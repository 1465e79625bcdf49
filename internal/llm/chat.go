package llm

import (
	"bytes"
	"cmp"
	"encoding/json"
	"slices"
	"strings"
)

// chatCompletions is OpenAI's older API, which nearly every server copies.
type chatCompletions struct{ bearer }

func (chatCompletions) NewDecoder() decoder { return &chatDecoder{} }

func (chatCompletions) Quirks() quirk {
	return maxCompletionTokens | effortNone | noStreamOptions | noStreaming | noStructuredOutput | noCacheHints | noReplay
}

type chatRequest struct {
	Model               string        `json:"model"`
	Messages            []chatMessage `json:"messages"`
	Tools               []chatTool    `json:"tools,omitempty"`
	MaxTokens           int64         `json:"max_tokens,omitempty"`
	MaxCompletionTokens int64         `json:"max_completion_tokens,omitempty"`
	ReasoningEffort     string        `json:"reasoning_effort,omitempty"`
	ResponseFormat      chatFormat    `json:"response_format,omitzero"`
	CacheKey            string        `json:"prompt_cache_key,omitempty"`
	Session             string        `json:"session_id,omitempty"`
	Stream              bool          `json:"stream,omitempty"`
	StreamOptions       struct {
		IncludeUsage bool `json:"include_usage"`
	} `json:"stream_options,omitzero"`
}

type chatTool struct {
	Type     string `json:"type"`
	Function Tool   `json:"function"`
}

type chatFormat struct {
	Type       string      `json:"type"`
	JSONSchema namedSchema `json:"json_schema"`
}

// A chatMessage is a message or a streamed piece of one, sent or received.
type chatMessage struct {
	Role             string            `json:"role"`
	Content          chatContent       `json:"content"`
	Refusal          string            `json:"refusal,omitempty"`
	ToolCalls        []chatToolCall    `json:"tool_calls,omitempty"`
	ToolCallID       string            `json:"tool_call_id,omitempty"`
	ReasoningContent *string           `json:"reasoning_content,omitempty"` // DeepSeek
	Reasoning        string            `json:"reasoning,omitempty"`         // Ollama, vLLM, OpenRouter
	ReasoningDetails []json.RawMessage `json:"reasoning_details,omitempty"` // OpenRouter
	ExtraContent     json.RawMessage   `json:"extra_content,omitempty"`     // Gemini
}

type chatToolCall struct {
	Index    *int   `json:"index,omitempty"`
	ID       string `json:"id"`
	Type     string `json:"type"`
	Function struct {
		Name      string    `json:"name"`
		Arguments arguments `json:"arguments"`
	} `json:"function"`
	ExtraContent json.RawMessage `json:"extra_content,omitempty"` // Gemini's thought signature
}

// chatContent is a string, or a list of parts.
type chatContent []chatPart

type chatPart struct {
	Type  string     `json:"type"`
	Text  string     `json:"text"`
	Cache chatMarker `json:"cache_control,omitzero"`
}

// A chatMarker is how gateways take Anthropic's cache markers.
type chatMarker struct {
	Type string `json:"type"`
	TTL  string `json:"ttl,omitempty"`
}

func (c chatContent) MarshalJSON() ([]byte, error) {
	if len(c) == 1 && c[0].Cache.Type == "" {
		return json.Marshal(c[0].Text)
	}
	return json.Marshal([]chatPart(c))
}

func (c *chatContent) UnmarshalJSON(data []byte) error {
	if data[0] == '[' {
		return json.Unmarshal(data, (*[]chatPart)(c))
	}
	*c = chatContent{{}}
	return json.Unmarshal(data, &(*c)[0].Text)
}

// arguments arrive as a string of JSON or as the object itself.
type arguments string

func (a *arguments) UnmarshalJSON(data []byte) error {
	if data[0] == '"' || !present(data) {
		return json.Unmarshal(data, (*string)(a))
	}
	*a = arguments(data)
	return nil
}

func (chatCompletions) Encode(r outgoing) (path string, body any) {
	out := chatRequest{Model: r.modelID, ReasoningEffort: r.Effort, CacheKey: r.cacheKey, Session: r.session, Stream: !r.quirks.has(noStreaming)}
	out.StreamOptions.IncludeUsage = out.Stream && !r.quirks.has(noStreamOptions)
	if r.quirks.has(maxCompletionTokens) {
		out.MaxCompletionTokens = r.maxOutput
	} else {
		out.MaxTokens = r.maxOutput
	}
	if r.quirks.has(effortNone) && len(r.Tools) > 0 {
		out.ReasoningEffort = "none"
	}
	if r.Schema != nil {
		out.ResponseFormat = chatFormat{"json_schema", nameSchema(r.Schema)}
	}
	for _, t := range r.Tools {
		out.Tools = append(out.Tools, chatTool{"function", t})
	}
	for i, parts := range r.parts(r.family == claude) {
		m := toChatMessage(r.Messages[i])
		for _, p := range parts {
			part := chatPart{Type: "text", Text: p.text}
			if p.marked && p.text != "" {
				part.Cache = chatMarker{"ephemeral", r.Caching.ttl()}
			}
			m.Content = append(m.Content, part)
		}
		out.Messages = append(out.Messages, m)
	}
	return "chat/completions", out
}

func toChatMessage(m Message) chatMessage {
	out := chatMessage{
		Role: m.Role, ToolCallID: m.ToolCallID,
		ReasoningDetails: m.Vendor.ReasoningDetails, ExtraContent: m.Vendor.ExtraContent,
	}
	switch m.Vendor.ThinkingField {
	case "reasoning_content":
		out.ReasoningContent = &m.Thinking
	case "reasoning":
		out.Reasoning = m.Thinking
	}
	for _, call := range m.ToolCalls {
		c := chatToolCall{ID: call.ID, Type: "function", ExtraContent: call.ExtraContent}
		c.Function.Name, c.Function.Arguments = call.Name, arguments(call.Arguments)
		out.ToolCalls = append(out.ToolCalls, c)
	}
	return out
}

// A chatDecoder gathers a Chat Completions reply. It trusts as little as it
// can: not chunk IDs, not that indexes exist or differ, not the finish reason
// to say whether tools were called.
type chatDecoder struct {
	got               answer
	content, thinking strings.Builder
	calls             []*partialCall
	details           []reasoningDetail
}

func (d *chatDecoder) whole(body []byte) error {
	d.got.finished = true
	return d.add(body)
}

func (d *chatDecoder) event(data []byte) (bool, error) {
	if string(data) == "[DONE]" {
		d.got.finished = true
		return true, nil
	}
	return false, d.add(data)
}

func (d *chatDecoder) add(data []byte) error {
	var chunk struct {
		Error   json.RawMessage
		Usage   *wireUsage
		Choices []struct {
			Delta, Message *chatMessage
			Error          json.RawMessage
			FinishReason   string `json:"finish_reason"`
			Native         string `json:"native_finish_reason"` // OpenRouter
		}
	}
	if err := json.Unmarshal(data, &chunk); err != nil {
		return malformed(err)
	}
	if chunk.Usage != nil {
		d.got.usage = *chunk.Usage // a running total, where there are several
	}
	if present(chunk.Error) {
		return providerError(0, nil, chunk.Error)
	}
	if len(chunk.Choices) == 0 {
		return nil
	}
	choice := chunk.Choices[0]
	// Reading goes on, since the usage is still to come.
	if reason := choice.FinishReason + " " + choice.Native; containsAny(reason)("malformed_function_call", "unexpected_tool_call") {
		d.got.finished, d.got.badCall = true, "the server could not read the model's tool call: "+strings.TrimSpace(reason)
		return nil
	}
	if present(choice.Error) || choice.FinishReason == "error" {
		return providerError(0, nil, choice.Error)
	}
	if m := cmp.Or(choice.Delta, choice.Message); m != nil {
		d.addMessage(m, choice.Delta == nil)
	}
	switch choice.FinishReason {
	case "":
		return nil
	case "stop":
		d.got.stopped = true
	case "length", "max_tokens":
		d.got.truncated = true
	case "content_filter", "refusal":
		d.got.refusal = cmp.Or(d.got.refusal, "the provider's content filter stopped it")
	case "insufficient_system_resource", "abort":
		return &Error{Kind: KindUnavailable, Message: "the server gave up on the reply: " + choice.FinishReason}
	}
	d.got.finished = true
	return nil
}

func (d *chatDecoder) addMessage(m *chatMessage, whole bool) {
	vendor := &d.got.message.Vendor
	for _, part := range m.Content {
		d.content.WriteString(part.Text)
	}
	d.got.refusal += m.Refusal
	if m.ReasoningContent != nil && (*m.ReasoningContent != "" || m.Reasoning == "") {
		vendor.ThinkingField = "reasoning_content"
		d.thinking.WriteString(*m.ReasoningContent)
	} else if m.Reasoning != "" {
		vendor.ThinkingField = "reasoning"
		d.thinking.WriteString(m.Reasoning)
	}
	if present(m.ExtraContent) {
		vendor.ExtraContent = m.ExtraContent
	}
	for _, raw := range m.ReasoningDetails {
		var piece reasoningDetail
		if json.Unmarshal(raw, &piece) == nil && (whole || len(d.details) == 0 || !d.details[len(d.details)-1].extend(piece)) {
			d.details = append(d.details, piece)
		}
	}
	for _, piece := range m.ToolCalls {
		call := d.callFor(piece)
		if whole || call == nil || !call.continuedBy(piece) {
			call = &partialCall{index: piece.Index}
			d.calls = append(d.calls, call)
		}
		call.add(piece)
	}
}

// callFor returns the latest call that a streamed piece may continue, or nil.
func (d *chatDecoder) callFor(piece chatToolCall) *partialCall {
	for _, call := range slices.Backward(d.calls) {
		if piece.Index == nil || call.index == nil || *piece.Index == *call.index {
			return call
		}
	}
	return nil
}

func (d *chatDecoder) answer() answer {
	got := d.got
	got.message.Content, got.message.Thinking = d.content.String(), d.thinking.String()
	for _, call := range d.calls {
		call.Arguments = string(call.args)
		got.message.ToolCalls = append(got.message.ToolCalls, call.ToolCall)
	}
	for _, detail := range d.details {
		raw, _ := json.Marshal(detail) // it was parsed from JSON
		got.message.Vendor.ReasoningDetails = append(got.message.Vendor.ReasoningDetails, raw)
	}
	return got
}

// A partialCall is a tool call that is still arriving.
type partialCall struct {
	ToolCall
	index *int
	args  []byte
}

// continuedBy decides for a piece whose index is the call's, or is missing.
func (c *partialCall) continuedBy(piece chatToolCall) bool {
	name, opens := piece.Function.Name, strings.HasPrefix(string(piece.Function.Arguments), "{")
	newID := piece.ID != "" && c.ID != "" && piece.ID != c.ID
	switch {
	case name == "" || c.Name == "":
		return true
	case name != c.Name: // a new call, or the rest of a name
		return piece.Index != nil && !newID && len(c.args) == 0
	case newID:
		return len(c.args) > 0 && !opens && !c.complete()
	default: // the name again, or the same tool called twice
		return !opens || !c.complete()
	}
}

func (c *partialCall) complete() bool {
	return bytes.HasSuffix(bytes.TrimSpace(c.args), []byte("}")) && json.Valid(c.args)
}

func (c *partialCall) add(piece chatToolCall) {
	c.ID = cmp.Or(c.ID, piece.ID)
	if piece.Function.Name != c.Name {
		c.Name += piece.Function.Name
	}
	c.args = append(c.args, piece.Function.Arguments...)
	if present(piece.ExtraContent) {
		c.ExtraContent = piece.ExtraContent
	}
}

// A reasoningDetail is one of OpenRouter's blocks of reasoning, whose fields vary with the model.
type reasoningDetail map[string]json.RawMessage

// extend joins a streamed piece to its block, since a signature covers the whole text.
func (r reasoningDetail) extend(piece reasoningDetail) bool {
	var field string
	switch string(r["type"]) {
	case `"reasoning.text"`:
		field = "text"
	case `"reasoning.summary"`:
		field = "summary"
	default:
		return false
	}
	if !bytes.Equal(r["type"], piece["type"]) || !bytes.Equal(r["index"], piece["index"]) {
		return false
	}
	for name, value := range piece {
		switch old := r[name]; {
		case !present(value) || string(value) == `""`:
		case name == field && len(old) >= 2 && old[0] == '"' && value[0] == '"':
			r[name] = append(old[:len(old)-1], value[1:]...)
		default:
			r[name] = value
		}
	}
	return true
}
