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
	Command        string `json:"command"`
	TimeoutSeconds int    `json:"timeout_seconds"`
}

// ownName translates the names that models have learned from other agents.
func ownName(name string) string {
	switch name {
	case "file_path":
		return "path"
	case "old_str", "old_text", "old":
		return "old_string"
	case "new_str", "new_text", "new":
		return "new_string"
	case "query":
		return "pattern"
	case "cmd":
		return "command"
	}
	return name
}

// parseArguments is strict: to pass over "append" or "cwd" would do something
// other than what was asked, and a missing "content" would empty a file.
func parseArguments(spec llm.Tool, sent string) (args arguments, err error) {
	var schema struct {
		Properties map[string]*property
		Required   []string
	}
	if err := json.Unmarshal(spec.Parameters, &schema); err != nil {
		return args, fatal{err}
	}
	var given map[string]*json.RawMessage
	if err := json.Unmarshal([]byte(cmp.Or(strings.TrimSpace(sent), "{}")), &given); err != nil {
		return args, fmt.Errorf("the arguments are not a valid JSON object (%w), so nothing was done. If they were cut off, work in smaller pieces. You sent: %s", err, text.Clip(sent, 200))
	}
	takes := fmt.Sprintf("%s takes: %s", spec.Name, strings.Join(slices.Sorted(maps.Keys(schema.Properties)), ", "))
	own := map[string]json.RawMessage{}
	for _, name := range slices.Sorted(maps.Keys(given)) {
		switch {
		case given[name] == nil, name == "description": // null, or a remark
		case schema.Properties[ownName(name)] == nil:
			return args, fmt.Errorf("unknown argument %q. %s", name, takes)
		default:
			own[ownName(name)] = schema.Properties[ownName(name)].unquoted(*given[name])
		}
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
