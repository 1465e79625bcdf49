package llm

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/anthropics/anthropic-sdk-go/v2"
	"github.com/anthropics/anthropic-sdk-go/v2/packages/param"
)

// anthropicTokenVar holds the key of a gateway, which takes it as a bearer token.
const anthropicTokenVar = "ANTHROPIC_AUTH_TOKEN"

// messages is Anthropic's own API, the only one of theirs that caches prompts.
type messages struct{}

func (messages) NewDecoder() decoder { return &messagesDecoder{} }

func (messages) Quirks() quirk {
	return noStreaming | noStructuredOutput | noThinking | noCacheHints | noReplay
}

func (messages) Header(c credentials) map[string]string {
	headers := map[string]string{"Anthropic-Version": "2023-06-01"}
	if c.keyVar == anthropicTokenVar {
		headers["Authorization"] = "Bearer " + c.key
	} else if c.key != "" {
		headers["X-Api-Key"] = c.key
	}
	return headers
}

// A Block is one piece of a reply from Anthropic's API. A reply that holds
// thinking must go back with every block as it came, and in its place.
type Block struct {
	Type      string `json:"type"`
	Text      string `json:"text,omitempty"`      // or the thinking, or the redacted data
	Signature string `json:"signature,omitempty"` // of thinking
}

func (messages) Encode(r outgoing) (path string, body any) {
	out := anthropic.MessageNewParams{Model: r.modelID, MaxTokens: r.maxOutput}
	extra := map[string]any{}
	if !r.quirks.has(noStreaming) {
		extra["stream"] = true
	}
	out.SetExtraFields(extra)
	switch {
	case r.quirks.has(noThinking):
	case r.Effort == "none":
		out.Thinking.OfDisabled = &anthropic.ThinkingConfigDisabledParam{}
	case r.Effort != "" || r.Caching != CacheShared: // a plain query is left to the model's default
		out.Thinking.OfAdaptive = &anthropic.ThinkingConfigAdaptiveParam{Display: anthropic.ThinkingConfigAdaptiveDisplaySummarized}
	}
	if out.OutputConfig.Effort = anthropic.OutputConfigEffort(r.Effort); r.Effort == "none" || r.Effort == "minimal" {
		out.OutputConfig.Effort = anthropic.OutputConfigEffortLow
	}
	if r.Schema != nil && nameSchema(r.Schema).Strict { // it takes no open objects
		out.OutputConfig.Format.SetExtraFields(map[string]any{"schema": r.Schema})
	}
	for _, t := range r.Tools {
		out.Tools = append(out.Tools, anthropic.ToolUnionParam{OfTool: &anthropic.ToolParam{
			Name: t.Name, Description: anthropic.String(t.Description), InputSchema: param.Override[anthropic.ToolInputSchemaParam](t.Parameters),
		}})
	}
	out.System, out.Messages = toAnthropic(r)
	return "messages", out
}

// toAnthropic makes one user's turn of all that lies between two replies, as the API wants tool results.
func toAnthropic(r outgoing) (system []anthropic.TextBlockParam, turns []anthropic.MessageParam) {
	ids := callIDs{sentAs: map[string]string{}, taken: map[string]bool{}}
	for i, parts := range r.parts(true) {
		m := r.Messages[i]
		if isReply(m) {
			turns = append(turns, anthropic.NewAssistantMessage(replyBlocks(m, ids)...))
			continue
		}
		for _, p := range parts {
			block, blank := anthropic.NewTextBlock(p.text), strings.TrimSpace(p.text) == ""
			if m.Role == RoleTool {
				block = anthropic.NewToolResultBlock(ids.sentAs[m.ToolCallID], p.text, false)
				if block.OfToolResult.IsError = (param.Opt[bool]{}); blank {
					block.OfToolResult.Content = nil
				}
			} else if blank { // the API refuses blank text
				block.OfText.Text = "[nothing]"
			}
			if p.marked {
				marker := anthropic.NewCacheControlEphemeralParam()
				marker.TTL = anthropic.CacheControlEphemeralTTL(r.Caching.ttl())
				*block.GetCacheControl() = marker
			}
			switch last := len(turns) - 1; {
			case m.Role == RoleSystem:
				system = append(system, *block.OfText)
			case last >= 0 && turns[last].OfUser != nil:
				turns[last].OfUser.Content = append(turns[last].OfUser.Content, block)
			default:
				turns = append(turns, anthropic.NewUserMessage(block))
			}
		}
	}
	return system, turns
}

func replyBlocks(m Message, ids callIDs) (blocks []anthropic.ContentBlockParamUnion) {
	order, calls := m.Vendor.Blocks, m.ToolCalls
	if order == nil {
		order = append([]Block{{Type: "text", Text: m.Content}}, slices.Repeat([]Block{{Type: "tool_use"}}, len(calls))...)
	}
	for _, b := range order {
		switch {
		case b.Type == "thinking":
			blocks = append(blocks, anthropic.NewThinkingBlock(b.Signature, b.Text))
		case b.Type == "redacted_thinking":
			blocks = append(blocks, anthropic.NewRedactedThinkingBlock(b.Text))
		case b.Type == "text" && strings.TrimSpace(b.Text) != "":
			blocks = append(blocks, anthropic.NewTextBlock(b.Text))
		case b.Type == "tool_use" && len(calls) > 0:
			input := strings.TrimSpace(calls[0].Arguments)
			if !strings.HasPrefix(input, "{") {
				input = "{}"
			}
			blocks = append(blocks, anthropic.NewToolUseBlock(ids.add(calls[0].ID), json.RawMessage(input), calls[0].Name))
			calls = calls[1:]
		}
	}
	return blocks
}

// callIDs renames the calls of other models, whose IDs may repeat or hold punctuation. Anthropic refuses both.
type callIDs struct {
	sentAs map[string]string
	taken  map[string]bool
}

func (c callIDs) add(id string) string {
	sent := id
	odd := func(r rune) bool {
		return r != '_' && r != '-' && (r < '0' || r > '9') && (r < 'a' || r > 'z') && (r < 'A' || r > 'Z')
	}
	if c.taken[id] || strings.ContainsFunc(id, odd) {
		sent = fmt.Sprint("renamed_", len(c.taken))
	}
	c.sentAs[id], c.taken[sent] = sent, true
	return sent
}

// A messagesDecoder gathers a reply with the SDK's accumulator.
type messagesDecoder struct {
	message  anthropic.Message
	finished bool
}

func (d *messagesDecoder) whole(body []byte) error {
	if err := d.read(body, &d.message); err != nil {
		return err
	}
	d.finished = d.message.StopReason != ""
	return nil
}

func (d *messagesDecoder) event(data []byte) (bool, error) {
	var e anthropic.MessageStreamEventUnion
	if err := d.read(data, &e); err != nil {
		return false, err
	}
	if err := d.message.Accumulate(e); err != nil {
		return false, malformed(err)
	}
	d.finished = e.Type == "message_stop"
	return d.finished, nil
}

func (d *messagesDecoder) read(data []byte, into json.Unmarshaler) error {
	var failed struct{ Error json.RawMessage }
	if err := json.Unmarshal(data, &failed); err != nil {
		return malformed(err)
	}
	if present(failed.Error) {
		return providerError(0, nil, data)
	}
	if err := into.UnmarshalJSON(data); err != nil {
		return malformed(err)
	}
	return nil
}

func (d *messagesDecoder) answer() answer {
	u := d.message.Usage
	got := answer{finished: d.finished, usage: wireUsage{
		Input: u.InputTokens + u.CacheReadInputTokens + u.CacheCreationInputTokens, Output: u.OutputTokens,
		InputDetails:  tokenDetails{Cached: u.CacheReadInputTokens, CacheWrite: u.CacheCreationInputTokens},
		OutputDetails: tokenDetails{Reasoning: u.OutputTokensDetails.ThinkingTokens},
	}}
	switch d.message.StopReason {
	case anthropic.StopReasonEndTurn, anthropic.StopReasonStopSequence:
		got.stopped = true
	case anthropic.StopReasonMaxTokens, anthropic.StopReasonModelContextWindowExceeded:
		got.truncated = true
	case anthropic.StopReasonRefusal:
		got.refusal = cmp.Or(d.message.StopDetails.Explanation, "it gave no reason")
	}
	m := &got.message
	var blocks []Block
	signed := false
	for i, b := range d.message.Content {
		blocks = append(blocks, Block{Type: b.Type, Text: b.Text + b.Thinking + b.Data, Signature: b.Signature})
		m.Content, m.Thinking = m.Content+b.Text, m.Thinking+b.Thinking
		signed = signed || b.Signature != "" || b.Data != ""
		if b.Type == "tool_use" {
			call := ToolCall{ID: b.ID, Name: b.Name, Arguments: string(b.Input)}
			if got.truncated && i == len(d.message.Content)-1 { // the SDK has made {} of what was cut off, which could run
				call.Arguments = "{"
			}
			m.ToolCalls = append(m.ToolCalls, call)
		}
	}
	if signed && !got.truncated {
		m.Vendor.Blocks = blocks
	}
	return got
}
