package acp

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	sdk "github.com/coder/acp-go-sdk"

	"swarm/internal/policy"
	"swarm/internal/text"
)

// toolCall is a tool call, or a change to one.
type toolCall struct {
	ID        string                 `json:"toolCallId"`
	Name      string                 `json:"name"`
	Title     string                 `json:"title"`
	Kind      sdk.ToolKind           `json:"kind"`
	Status    sdk.ToolCallStatus     `json:"status"`
	RawInput  json.RawMessage        `json:"rawInput"`
	RawOutput json.RawMessage        `json:"rawOutput"`
	Locations []sdk.ToolCallLocation `json:"locations"`
	Content   []sdk.ToolCallContent  `json:"content"`

	asked, logged bool
}

func (c *toolCall) merge(change toolCall) {
	c.ID, c.Name, c.Title = change.ID, cmp.Or(change.Name, c.Name), cmp.Or(change.Title, c.Title)
	c.Kind, c.Status, c.asked = cmp.Or(change.Kind, c.Kind), cmp.Or(change.Status, c.Status), c.asked || change.asked
	if len(change.RawInput) > 0 && string(change.RawInput) != "null" {
		c.RawInput = change.RawInput
	}
	if len(change.RawOutput) > 0 {
		c.RawOutput = change.RawOutput
	}
	if change.Locations != nil {
		c.Locations = change.Locations
	}
	if change.Content != nil {
		c.Content = change.Content
	}
}

func (c *toolCall) finished() bool {
	return c.Status == sdk.ToolCallStatusCompleted || c.Status == sdk.ToolCallStatusFailed
}

// resultSize is how many bytes the call is seen to have given the model. Agents report them in either form, or in both.
func (c *toolCall) resultSize() int { return max(len(c.output()), len(c.RawOutput)) }

func (c *toolCall) name() string {
	if c.Name == "" && (c.Kind == "" || c.Kind == sdk.ToolKindOther) {
		word, _, _ := strings.Cut(c.Title, " ")
		return cmp.Or(word, "other")
	}
	return cmp.Or(c.Name, string(c.Kind))
}

func (c *toolCall) output() string {
	var texts []string
	for _, content := range c.Content {
		if content.Content != nil && content.Content.Content.Text != nil {
			texts = append(texts, content.Content.Content.Text.Text)
		}
	}
	return strings.Join(texts, "\n")
}

// input is a call's arguments by name. Each agent has names of its own.
type input map[string]json.RawMessage

func (c *toolCall) input() input {
	var in input
	_ = json.Unmarshal(c.RawInput, &in) // then it has no named arguments
	return in
}

// texts returns the named arguments that are strings or lists of them.
func (in input) texts(names ...string) (texts []string) {
	for _, name := range names {
		var one string
		var many []string
		if json.Unmarshal(in[name], &one) == nil && one != "" {
			texts = append(texts, one)
		} else if json.Unmarshal(in[name], &many) == nil {
			texts = append(texts, many...)
		}
	}
	return texts
}

// command returns the shell command in the arguments, or "".
func (in input) command() string {
	words := slices.Concat(in.texts("command", "cmd"), in.texts("args"))
	if len(words) == 1 {
		return words[0]
	}
	return text.ShellWords(words...)
}

func (c *toolCall) paths() []string {
	paths := c.input().texts("path", "paths", "file_path", "filePath", "filepath", "notebook_path", "source", "destination")
	for _, location := range c.Locations {
		paths = append(paths, location.Path)
	}
	for _, content := range c.Content {
		if content.Diff != nil {
			paths = append(paths, content.Diff.Path)
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(paths)))
}

func (c *toolCall) startsSubagent() bool {
	return slices.Contains([]string{"task", "agent", "subagent", "spawn_agent", "invoke_agent"}, strings.ToLower(c.name())) ||
		len(c.input().texts("subagent_type", "subagent", "agent_name")) > 0
}

// forPolicy describes the call in the policy's terms. One that does not say
// what it runs or which files it touches stays an unknown tool.
func (c *toolCall) forPolicy() policy.Call {
	in := c.input()
	call := policy.Call{Tool: c.name(), Paths: c.paths(), Detail: strings.TrimSpace(c.Title + " " + string(c.RawInput))}
	if len(in.texts("command", "cmd")) > 0 {
		call.Command, call.Dir = in.command(), cmp.Or(in.texts("cwd", "workdir", "dir_path")...)
	}
	kind := c.Kind
	if call.Dir != "" && (kind == sdk.ToolKindRead || kind == sdk.ToolKindSearch) { // Codex names a command for what it seems to do
		kind = sdk.ToolKindExecute
	}
	switch kind {
	case sdk.ToolKindExecute, "":
		if call.Command == "" && c.Kind != "" {
			call.Command = c.Title
		}
		if call.Command != "" {
			call.Tool, call.Detail = "execute_command", ""
			return call
		}
	case sdk.ToolKindEdit, sdk.ToolKindDelete, sdk.ToolKindMove:
		if call.Write = true; len(call.Paths) > 0 {
			call.Tool = "write_file"
			return call
		}
	case sdk.ToolKindRead, sdk.ToolKindSearch:
		if len(call.Paths) > 0 {
			call.Tool = "read_file"
			return call
		}
	case sdk.ToolKindFetch:
		call.Needs = policy.Grants{policy.Network}
	default:
	}
	call.Unknown = len(call.Needs) == 0
	return call
}
