package llmtest

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strings"
)

// A block is the unit of a prompt that Anthropic caches and signs: a tool, or a part of a message.
type block struct {
	Type, Text, Name, ID, Thinking, Signature string
	ToolUseID                                 string `json:"tool_use_id"`
	Input                                     json.RawMessage
	Content                                   text
	Marker                                    *struct{ TTL string } `json:"cache_control"`

	role string
}

// blocks are a string or a list.
type blocks []block

func (b *blocks) UnmarshalJSON(data []byte) error {
	if data[0] == '[' {
		return json.Unmarshal(data, (*[]block)(b))
	}
	*b = blocks{{Type: "text"}}
	return json.Unmarshal(data, &(*b)[0].Text)
}

// String leaves out the marker, which is no part of a prefix.
func (b block) String() string {
	return b.role + b.ID + b.ToolUseID + b.Name + b.Text + b.Thinking + string(b.Input) + string(b.Content)
}

// promptOf returns a request of any API as blocks, in the order in which a model reads them.
func promptOf(body []byte) (prompt blocks, err error) {
	type item struct {
		Role, Arguments, Output string
		Content                 blocks
		ToolCalls               json.RawMessage `json:"tool_calls"`
	}
	var wire struct {
		Tools           []json.RawMessage
		System          blocks
		Messages, Input []item
	}
	err = json.Unmarshal(body, &wire)
	for _, tool := range wire.Tools {
		prompt = append(prompt, block{Type: "tool", Input: tool})
	}
	for _, m := range append(append([]item{{Role: "system", Content: wire.System}}, wire.Messages...), wire.Input...) {
		for _, b := range m.Content {
			b.role = m.Role
			prompt = append(prompt, b)
		}
		if rest := m.Arguments + m.Output + string(m.ToolCalls); rest != "" {
			prompt = append(prompt, block{Text: rest})
		}
	}
	return prompt, err
}

// digests returns that of each prefix of the prompt, from the empty one.
func (b blocks) digests() []string {
	h, all := sha256.New(), []string{""}
	for _, block := range b {
		fmt.Fprintln(h, block)
		all = append(all, fmt.Sprintf("%x", h.Sum(nil)))
	}
	return all
}

// readMessages fills in a request to Anthropic's API, and refuses what that is documented to refuse.
func readMessages(req *Request) error {
	var wire struct {
		MaxTokens int `json:"max_tokens"`
		Output    struct {
			Effort string
			Format struct{ Type string }
		} `json:"output_config"`
	}
	prompt, err := promptOf(req.Body)
	if err = errors.Join(err, json.Unmarshal(req.Body, &wire)); err != nil {
		return err
	}
	if wire.MaxTokens == 0 || req.Header.Get("Anthropic-Version") == "" {
		return errors.New("max_tokens and the anthropic-version header are required")
	}
	req.Effort, req.Schema, req.Auth = wire.Output.Effort, wire.Output.Format.Type == "json_schema", req.Auth+req.Header.Get("X-Api-Key")
	digests, validID := prompt.digests(), regexp.MustCompile(`^[\w-]+$`)
	markers, replyAt, called, unanswered := 0, 0, map[string]bool{}, 0
	for i, b := range prompt {
		if b.role != "assistant" {
			replyAt = i + 1
		}
		if b.Marker != nil {
			markers++
		}
		m := Message{b.role, b.Text}
		switch b.Type {
		case "tool":
			continue
		case "thinking":
			if b.Signature != digests[replyAt] {
				return errors.New("invalid `signature` in `thinking` block: the messages before it have changed")
			}
			continue
		case "tool_use":
			if called[b.ID] || !validID.MatchString(b.ID) {
				return fmt.Errorf("tool_use id %q is repeated or not valid", b.ID)
			}
			called[b.ID], m.Content = true, b.Name+" "+string(b.Input)
			unanswered++
		case "tool_result":
			if !called[b.ToolUseID] {
				return fmt.Errorf("no tool_use has the id %q", b.ToolUseID)
			}
			m = Message{"tool", string(b.Content)}
			unanswered--
		default:
			if strings.TrimSpace(b.Text) == "" || b.role == "user" && unanswered > 0 {
				return errors.New("a text block is blank, or comes before a tool's result")
			}
		}
		if last := len(req.Messages) - 1; last >= 0 && m.Role == "user" && req.Messages[last].Role == "user" {
			req.Messages[last].Content += m.Content
		} else {
			req.Messages = append(req.Messages, m)
		}
	}
	if markers > 4 || replyAt != len(prompt) {
		return errors.New("there are more than 4 cache markers, or the last message is the assistant's")
	}
	req.signature = digests[len(prompt)]
	return nil
}

func messagesReply(req Request, reply Reply) (whole object, events []object) {
	u := reply.Usage
	usage := object{
		"input_tokens": u.Input - u.Cached - u.Written, "cache_read_input_tokens": u.Cached, "cache_creation_input_tokens": u.Written, "output_tokens": 1,
	}
	head := object{"id": fmt.Sprint("msg_", req.N), "type": "message", "role": "assistant", "model": req.Model, "content": []object{}, "usage": usage}
	events = []object{{"type": "message_start", "message": head}, {"type": "ping"}}
	content, stop := []object{}, "end_turn"
	add := func(block, blank object, deltaType, field, text string, last ...object) {
		at := object{"index": len(content)}
		events = append(events, at.with(object{"type": "content_block_start", "content_block": block.with(blank)}))
		pieces := halves(text)
		for _, delta := range append([]object{{"type": deltaType, field: pieces[0]}, {"type": deltaType, field: pieces[1]}}, last...) {
			events = append(events, at.with(object{"type": "content_block_delta", "delta": delta}))
		}
		events, content = append(events, at.with(object{"type": "content_block_stop"})), append(content, block)
	}
	if reply.Thinking != "" {
		add(object{"type": "thinking", "thinking": reply.Thinking, "signature": req.signature}, object{"thinking": "", "signature": ""},
			"thinking_delta", "thinking", reply.Thinking, object{"type": "signature_delta", "signature": req.signature})
	}
	if reply.Text != "" {
		add(object{"type": "text", "text": reply.Text}, object{"text": ""}, "text_delta", "text", reply.Text)
	}
	for i, c := range reply.Calls {
		add(object{"type": "tool_use", "id": callID(req, i), "name": c.Name, "input": json.RawMessage(c.Arguments)}, object{"input": object{}},
			"input_json_delta", "partial_json", c.Arguments)
		stop = "tool_use"
	}
	if reply.Finish == "length" {
		stop = "max_tokens"
	} else if reply.Finish != "" {
		stop = reply.Finish
	}
	output := object{"output_tokens": u.Output, "output_tokens_details": object{"thinking_tokens": u.Reasoning}}
	events = append(events, object{"type": "message_delta", "delta": object{"stop_reason": stop}, "usage": output}, object{"type": "message_stop"})
	return head.with(object{"content": content, "stop_reason": stop, "usage": usage.with(output)}), events
}
