package event

import "encoding/json"

func agentBodies() []Body {
	return []Body{
		&TurnStarted{}, &Text{}, &Thinking{}, &ToolStarted{}, &ToolFinished{}, &Compacted{}, &TurnFinished{}, &Error{},
		&AgentStep{},
	}
}

func (*TurnStarted) Type() string  { return "turn.started" }
func (*Text) Type() string         { return "text" }
func (*Thinking) Type() string     { return "thinking" }
func (*ToolStarted) Type() string  { return "tool.started" }
func (*ToolFinished) Type() string { return "tool.finished" }
func (*Compacted) Type() string    { return "compacted" }
func (*TurnFinished) Type() string { return "turn.finished" }
func (*Error) Type() string        { return "error" }
func (*AgentStep) Type() string    { return "agent.step" }

// TurnStarted is an agent about to ask its model for the next step.
type TurnStarted struct {
	Step int `json:"step"`
}

// Text is one block of what an agent says.
type Text struct {
	Text string `json:"text"`
}

// Thinking is one block of a model's reasoning.
type Thinking struct {
	Text string `json:"text"`
}

// ToolStarted is a tool call that an agent has made.
type ToolStarted struct {
	Call      string `json:"call"`
	Tool      string `json:"tool"`
	Arguments string `json:"arguments"`
}

// ToolFinished is what a tool call gave back.
type ToolFinished struct {
	Call   string `json:"call"`
	Tool   string `json:"tool"`
	OK     bool   `json:"ok"`
	Output string `json:"output"`
	// Waiting is set if the call has not run, and will once it has its grant.
	Waiting bool `json:"waiting,omitzero"`
}

// Compacted is a history that was shortened to fit the model's window.
type Compacted struct {
	TokensBefore int `json:"tokens_before"`
	TokensAfter  int `json:"tokens_after"`
}

// TurnFinished closes a step.
type TurnFinished struct {
	Step int `json:"step"`
}

// Error is a failure that ended an agent.
type Error struct {
	Message string `json:"message"`
}

// AgentStep adds to the built-in agent's conversation. A resume goes on from the last.
type AgentStep struct {
	// Messages is a list of llm.Message.
	Messages json.RawMessage `json:"messages"`
	// Replace is set if Messages is the whole conversation: at its start, or once compacted.
	Replace bool `json:"replace,omitzero"`
	// LastTry is set on the message from which the repair model carries on.
	LastTry bool `json:"last_try,omitzero"`
	// Heard is set if Messages passes on what the user has said. It is the number of the last Message in it.
	Heard int `json:"heard,omitzero"`
	// Commit holds the worktree as the tools left it. It is "" if they changed nothing.
	Commit string `json:"commit,omitzero"`
}
