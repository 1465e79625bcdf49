package agent

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"swarm/internal/llm"
	"swarm/internal/text"
)

// arguments are those of all the tools. tools.json says which each one takes.
type arguments struct {
	Path           string `json:"path"`
	Offset         int    `json:"offset"`
	Limit          int    `json:"limit"`
	Pattern        string `json:"pattern"`
	Glob           string `json:"glob"`
	Content        string `json:"content"`
	OldString      string `json:"old_string"`
	NewString      string `json:"new_string"`
	ReplaceAll     bool   `json:"replace_all"`
	Patch          string `json:"patch"`
	Reason         string `json:"reason"`
	Cwd            string `json:"cwd"`
	Command        string `json:"command"`
	TimeoutSeconds int    `json:"timeout_seconds"`
}

// A schema says what arguments a tool takes.
type schema struct {
	Properties map[string]*property
	Required   []string
}

// parse takes a call of a known tool. It is strict: to pass over "append" would
// do something other than what was asked, and a missing "content" would empty a file.
func (t *toolbox) parse(call llm.ToolCall) (args arguments, err error) {
	var own rawArguments
	if err := json.Unmarshal([]byte(cmp.Or(strings.TrimSpace(call.Arguments), "{}")), &own); err != nil {
		return args, fmt.Errorf("the arguments are not a valid JSON object (%w), so nothing was done. If they were cut off, work in smaller pieces. You sent: %s", err, text.Clip(call.Arguments, 200))
	}
	schema := t.schemas[call.Name]
	takes := fmt.Sprintf("%s takes: %s", call.Name, strings.Join(slices.Sorted(maps.Keys(schema.Properties)), ", "))
	for _, name := range slices.Sorted(maps.Keys(own)) {
		if schema.Properties[name] == nil {
			return args, fmt.Errorf("unknown argument %q. %s", name, takes)
		}
		own[name] = schema.Properties[name].unquoted(own[name])
	}
	for _, name := range schema.Required {
		if own[name] == nil {
			return args, fmt.Errorf("the argument %q is missing. %s", name, takes)
		}
	}
	data, err := json.Marshal(own)
	if err == nil {
		err = json.Unmarshal(data, &args)
	}
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return args, fmt.Errorf("the argument %q has the wrong type: it must be a JSON %s", wrong.Field, schema.Properties[wrong.Field].Type)
	}
	return args, err
}

// A property is the schema of one argument.
type property struct{ Type string }

// unquoted turns "20" into 20 and "true" into true. Servers that read tool calls out of a model's text send them so.
func (p *property) unquoted(value json.RawMessage) json.RawMessage {
	var inside string
	if p.Type != "string" && json.Unmarshal(value, &inside) == nil && json.Valid([]byte(inside)) && strings.TrimSpace(inside) != "null" {
		return json.RawMessage(inside)
	}
	return value
}
