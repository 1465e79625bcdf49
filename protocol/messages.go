// Package protocol holds the messages that pass between a plan's runtime and
// its host, and the connection that carries them: one JSON object a line.
//
// The runtime makes calls and the host answers them. Calls overlap and answers
// come in any order, matched by id. Both sides skip blank lines, lines that
// are not JSON, and types or fields that they do not know, so either can grow.
// A host that sends no Hello gets only the base messages; each Feature
// switches on more.
package protocol

// Message is one line of the protocol.
type Message interface {
	// Type is the line's "type" field.
	Type() string
}

// Call is embedded in each message that the runtime wants answered.
type Call struct {
	ID string `json:"id"`
}

func (c *Call) call() *Call { return c }

// Request is a message that embeds Call.
type Request interface {
	Message
	call() *Call
}

// Answer is embedded in each message that answers a Call.
type Answer struct {
	ID    string `json:"id"`
	Error string `json:"error,omitzero"`
}

func (a *Answer) answer() *Answer { return a }

// Response is a message that embeds Answer.
type Response interface {
	Message
	answer() *Answer
}

// Ready is the runtime's first line.
type Ready struct{}

// Hello announces what a host supports beyond the base messages.
type Hello struct {
	Features []Feature `json:"features"`
	Args     []string  `json:"args,omitzero"`
	// Seed seeds math/rand, so that a resumed plan repeats itself.
	Seed uint64 `json:"seed,omitzero"`
	// ContextFD is an inherited file that holds the context.
	ContextFD  int   `json:"context_fd,omitzero"`
	CPULimitMS int64 `json:"cpu_limit_ms,omitzero"`
}

// SetContext replaces what swarm.Context returns.
type SetContext struct {
	Value string `json:"value"`
}

// ContextSet acknowledges SetContext.
type ContextSet struct{}

// ResetFinal forgets the final value.
type ResetFinal struct{}

// FinalReset acknowledges ResetFinal.
type FinalReset struct{}

// Exec runs a whole program or a cell.
type Exec struct {
	Code string `json:"code"`
	// Name is the file name that positions carry.
	Name string `json:"name,omitzero"`
	// Check asks only whether Code, as a whole program, would be refused.
	Check bool `json:"check,omitzero"`
	// Echo has a cell that ends with a bare expression print its value.
	Echo bool `json:"echo,omitzero"`
}

// Failure says why code did not run to its end.
type Failure string

// The ways in which code fails while the runtime lives on.
const (
	Refused  Failure = "refused" // it never started
	Panicked Failure = "panic"
	Failed   Failure = "fail" // it called swarm.Fail
)

// Died is the Failure in the last line of a "swarm runtime" whose plan passed a limit.
const Died Failure = "died"

// ExecDone reports the end of an Exec.
type ExecDone struct {
	Stdout     string  `json:"stdout"`
	Stderr     string  `json:"stderr"`
	HasFinal   bool    `json:"has_final"`
	FinalValue *string `json:"final_value"`
	Failure    Failure `json:"failure,omitzero"`
	// Error is the failure's message alone; Stderr ends with it too.
	Error     string     `json:"error,omitzero"`
	Variables []Variable `json:"variables,omitzero"`
}

// Variable is a name that lasts into later cells.
type Variable struct {
	Name string `json:"name"`
	Type string `json:"type"`
	// Len is set for strings, slices and maps.
	Len *int `json:"len,omitzero"`
}

// Output is text that a running plan has printed.
type Output struct {
	Stream string `json:"stream"` // "stdout" or "stderr"
	Text   string `json:"text"`
}

// Shutdown asks the runtime to exit with status 0.
type Shutdown struct{}

// Idle says that only the answer to one of its open calls can make the code go on.
type Idle struct {
	Open int `json:"open"`
}

func (*Ready) Type() string      { return "ready" }
func (*Hello) Type() string      { return "hello" }
func (*SetContext) Type() string { return "set_context" }
func (*ContextSet) Type() string { return "context_set" }
func (*ResetFinal) Type() string { return "reset_final" }
func (*FinalReset) Type() string { return "final_reset" }
func (*Exec) Type() string       { return "exec" }
func (*ExecDone) Type() string   { return "exec_done" }
func (*Output) Type() string     { return "output" }
func (*Shutdown) Type() string   { return "shutdown" }
func (*Idle) Type() string       { return "idle" }

// messageTypes lists every message, for decoding.
func messageTypes() Types[Message] {
	all := []Message{
		&Ready{}, &Hello{}, &SetContext{}, &ContextSet{}, &ResetFinal{},
		&FinalReset{}, &Exec{}, &ExecDone{}, &Output{}, &Shutdown{}, &Idle{},
	}
	for _, call := range Calls() {
		all = append(all, call.Request, call.Response)
	}
	return TypesOf(all...)
}
