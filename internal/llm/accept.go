package llm

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"regexp"
	"slices"
	"strings"

	"swarm/protocol/event"
)

// These notes go to a model whose reply was of no use. They are not kept in its history.
const (
	badCallNote = "Your last tool call was not in a form that could be read, so nothing was run. " +
		"Make it again as a real tool call, with valid JSON arguments, and not as text. If you have finished, say so without any tool markup."
	goOnNote = "Go on. If you have finished, give your final answer."
)

const brokeOff = "the reply broke off before its end"

// mostInSilence is more output tokens than a reply that says nothing takes.
const mostInSilence = 16

// accept checks that a reply is whole, and makes it fit to be sent back.
func (c *call) accept(ctx context.Context, got *answer, used event.Usage) *Error {
	if failure := c.ollamaCutInput(ctx, got.usage.Prompt); failure != nil {
		return failure
	}
	m := &got.message
	m.separateReasoning(c.req.Messages)
	m.Role, m.Vendor.Model = RoleAssistant, c.Name
	if failure := c.judge(*got, used); failure != nil {
		return failure
	}
	if !used.Estimated {
		m.Vendor.Tokens = used.InputTokens + used.OutputTokens
	}
	if c.reminded {
		*m = m.Unsigned()
	}
	seen := map[string]bool{"": true}
	for i := range m.ToolCalls {
		if seen[m.ToolCalls[i].ID] {
			m.ToolCalls[i].ID = "call_" + rand.Text()
			m.Vendor.Items = nil // they hold the old ID
		}
		seen[m.ToolCalls[i].ID] = true
	}
	return nil
}

// judge says why a reply is of no use, or returns nil. If a note would help the next attempt, it adds one.
func (c *call) judge(got answer, used event.Usage) *Error {
	m := got.message
	switch {
	case got.refusal != "":
		return &Error{Kind: KindRefused, Message: "the model declined to answer: " + got.refusal}
	case !got.finished && !got.blank():
		return &Error{Kind: KindUnfinished, Message: brokeOff}
	case got.badCall != "":
		return &Error{Kind: KindBadCall, Message: got.badCall}
	case len(m.ToolCalls) > 0 || got.truncated:
		return nil
	case holdsCall(m.Content, c.req.Tools) || isArguments(m.Content, c.req):
		c.remind(badCallNote, Message{Role: RoleAssistant, Content: m.Content})
		return &Error{Kind: KindBadCall, Message: "the model's tool calls come as text. Check that the server's tool-call parser and chat template suit the model"}
	case got.aside:
		c.remind(goOnNote, m)
		return &Error{Kind: KindBadCall, Message: "the model keeps saying what it will do, and does not do it"}
	case !got.blank():
		return nil
	case holdsCall(m.Thinking, c.req.Tools):
		return &Error{Kind: KindBadCall, Message: "the model's tool calls come inside its reasoning"}
	// Ollama drops a call that it cannot parse, and says nothing. Only the count of tokens shows that there was one.
	case len(c.req.Tools) > 0 && c.family == unknownFamily && m.Thinking == "" && used.OutputTokens-used.ReasoningTokens > mostInSilence:
		return &Error{Kind: KindBadCall, Message: "the model wrote something that the server dropped, most likely a tool call that it could not parse"}
	case got.stopped && got.finished && c.afterTools:
		if c.failures[KindUnfinished] > 0 && c.reminded && m.Thinking == "" {
			return nil // it has been asked, and has nothing to add
		}
		c.remind(goOnNote) // the same request would get the same nothing
	}
	return &Error{Kind: KindUnfinished, Message: "the reply was empty"}
}

// remind adds a note to the request, after the reply that it is about.
func (c *call) remind(note string, reply ...Message) {
	last := c.req.Messages[len(c.req.Messages)-1]
	if len(reply) == 0 && last.Role == RoleTool {
		reply = []Message{{Role: RoleAssistant}} // some servers take no user's message straight after a tool's
	}
	c.req.Messages, c.reminded = slices.Concat(c.req.Messages, reply, []Message{User(note)}), true
}

// holdsCall reports whether text holds a tool call that the server failed to parse, in any of the forms that
// models are trained on. Markup that is quoted as code counts only if it names one of the tools.
func holdsCall(text string, tools []Tool) bool {
	if len(tools) == 0 || !strings.ContainsAny(text, "<[{(=:") {
		return false
	}
	// An alias that is a plain word, such as "search", counts only where nothing but a call would have it.
	var own, names, words []string
	for _, t := range tools {
		own = append(own, regexp.QuoteMeta(t.Name))
		for _, name := range append([]string{t.Name}, t.Aliases...) {
			if words = append(words, regexp.QuoteMeta(name)); name == t.Name || strings.Contains(name, "_") {
				names = append(names, regexp.QuoteMeta(name))
			}
		}
	}
	const markup = `</?(\w+:)?(tool_calls?|tool_use|function_calls?)>|<(\w+:)?(function|invoke)[= ]+(name=)?"?[\w.]+"?>|\[TOOL_(CALLS|REQUEST)\]|` +
		`<[|｜](tool[_▁]call|python_tag|DSML)|\bto=functions\.|(?m:^Action: *[\w.]+\s+Action Input:)`
	name := `(functions\.|default_api\.)?(` + strings.Join(own, "|") + `)`
	// An answer may well show such lines in a code block.
	bare := `(?m:^\s*(<(` + strings.Join(names, "|") + `)[ >]|(` + strings.Join(names, "|") + `)\(\s*(\w+\s*=|[{"'])))`
	word := `(functions\.|default_api\.)?(?i:` + strings.Join(words, "|") + `)`
	nameField := `["'](name|tool|tool_name|function|action|recipient_name)["']\s*:\s*["']` + word + `["']`
	const argumentsField = `["'](arguments|parameters|args|input|action_input|tool_input)["']\s*:`
	named := `<(function|invoke)[= ]+(name=)?"?` + word + `\b|<tool_call>\s*` + word + `\b|(?m:^\s*<` + name + `[ >])|` +
		nameField + `[^{}]*` + argumentsField + `\s*[{"']|` + argumentsField + `\s*\{(?s:.*)\}\s*,\s*` + nameField + `|` +
		`(?m:^\s*(\[|print\(|call:)?` + name + `(\(\s*(\w+\s*=|\{)|\s*\{\s*"))|(?m:^\*\*\* Begin Patch\s+\*\*\* (Add|Update|Delete) File:)`
	const anyCall = `^\s*\[?\s*\{\s*"name"\s*:\s*"[\w.]+"\s*,\s*"(arguments|parameters)"\s*:\s*\{`
	fenced := regexp.MustCompile("(?s)```.*?```")
	prose := regexp.MustCompile("`[^`\n]+`").ReplaceAllString(fenced.ReplaceAllString(text, ""), "")
	return regexp.MustCompile(markup+"|"+anyCall+"|"+bare).MatchString(prose) || regexp.MustCompile(anyCall).MatchString(unfenced(text)) ||
		regexp.MustCompile(named).MatchString(prose+"\n"+strings.ReplaceAll(strings.Join(fenced.FindAllString(text, -1), "\n"), "```", "\n"))
}

// unfenced returns the code of a text that is one code block, and any other text as it is.
func unfenced(text string) string {
	return regexp.MustCompile("(?s)^\\s*```\\w*(.*)```\\s*$").ReplaceAllString(text, "$1")
}

// isArguments reports whether a reply is a call that has lost its name: nothing but
// a tool's arguments, where nobody has asked for JSON.
func isArguments(text string, req Request) bool {
	var given map[string]json.RawMessage
	if json.Unmarshal([]byte(unfenced(text)), &given) != nil || slices.ContainsFunc(req.Messages, func(m Message) bool {
		return m.Role == RoleUser && m.Content != badCallNote && strings.Contains(strings.ToLower(m.Content), "json")
	}) {
		return false
	}
	return slices.ContainsFunc(req.Tools, func(t Tool) bool {
		var schema struct {
			Required []string `json:"required"`
		}
		return json.Unmarshal(t.Parameters, &schema) == nil && len(schema.Required) > 0 &&
			!slices.ContainsFunc(schema.Required, func(name string) bool { return given[name] == nil })
	})
}
