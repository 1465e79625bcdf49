// Package protocol holds the messages that pass between a plan's runtime and
// its host, and the connection that carries them: one JSON object a line.
//
// The runtime makes calls and the host answers them. Calls overlap and answers
// come in any order, matched by id. Both sides skip blank lines, lines that
// are not JSON, and types or fields that they do not know, so either can grow.
// A host that sends no Hello gets only the base messages; each Feature
// switches on more.
package protocol

import "encoding/json"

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

// Feature names a part of the protocol that a host can announce in Hello.
type Feature string

// The features, and what each switches on.
const (
	FeatureTask        Feature = "task"         // the fields of Task past the base five
	FeatureFiles       Feature = "files"        // FilesRequest, ReadRequest, GrepRequest
	FeatureSchema      Feature = "schema"       // LLMQuery.Schema
	FeatureRLM         Feature = "rlm"          // RLMQuery
	FeatureSelect      Feature = "select"       // MergeRequest.Only, DiscardRequest
	FeatureStream      Feature = "stream"       // Output
	FeatureContextFile Feature = "context_file" // Hello.ContextFD
)

// Features returns every feature.
func Features() []Feature {
	return []Feature{FeatureTask, FeatureFiles, FeatureSchema, FeatureRLM, FeatureSelect, FeatureStream, FeatureContextFile}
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

// LLMQuery asks a model one question.
type LLMQuery struct {
	Call
	SubContext  string `json:"sub_context"`
	Instruction string `json:"instruction"`
	// Schema, if set, is a JSON Schema that the answer must satisfy.
	Schema json.RawMessage `json:"schema,omitzero"`
}

// RLMQuery starts a child model loop. An LLMResult answers it.
type RLMQuery struct {
	Call
	SubContext string `json:"sub_context"`
	Task       string `json:"task"`
}

// LLMResult answers LLMQuery and RLMQuery.
type LLMResult struct {
	Answer
	Result string `json:"result"`
}

// Task is the work of one thread.
type Task struct {
	Prompt  string   `json:"task"`
	Context string   `json:"context"`
	Agent   string   `json:"agent_backend"`
	Model   string   `json:"model"`
	Files   []string `json:"files"`

	Name      string `json:"name,omitzero"`
	Command   string `json:"command,omitzero"`
	Verify    string `json:"verify,omitzero"`
	From      string `json:"from,omitzero"`
	ReadOnly  bool   `json:"read_only,omitzero"`
	TimeoutMS int64  `json:"timeout_ms,omitzero"`
}

// ThreadRequest starts a thread.
type ThreadRequest struct {
	Call
	Task
}

// ThreadResult answers ThreadRequest. A base host sends only the first four fields.
type ThreadResult struct {
	Answer
	Result       string   `json:"result"` // the summary
	Success      bool     `json:"success"`
	FilesChanged []string `json:"files_changed"`
	DurationMS   int64    `json:"duration_ms"`

	Thread    string  `json:"thread,omitzero"` // the thread's ID
	Status    string  `json:"status,omitzero"`
	Output    string  `json:"output,omitzero"`
	Truncated bool    `json:"truncated,omitzero"`
	Branch    string  `json:"branch,omitzero"`
	CostUSD   float64 `json:"cost_usd,omitzero"`
}

// MergeRequest merges every done thread or, with Only, exactly Threads.
type MergeRequest struct {
	Call
	Only    bool     `json:"only,omitzero"`
	Threads []string `json:"threads,omitzero"`
}

// Rejection is a thread that a merge left out.
type Rejection struct {
	ID     string   `json:"id"`
	Reason string   `json:"reason"` // "conflict" or "verify"
	Files  []string `json:"files"`
	Detail string   `json:"detail"`
}

// MergeResult answers MergeRequest. A base host sends only the first two fields.
type MergeResult struct {
	Answer
	Result  string `json:"result"` // the summary
	Success bool   `json:"success"`

	Merged   []string    `json:"merged,omitzero"`
	Rejected []Rejection `json:"rejected,omitzero"`
	Commit   string      `json:"commit,omitzero"`
}

// DiscardRequest takes threads out of the run's result for good.
type DiscardRequest struct {
	Call
	Threads []string `json:"threads"`
}

// DiscardResult answers DiscardRequest.
type DiscardResult struct{ Answer }

// FilesRequest lists the paths that match any of Globs, or all paths.
type FilesRequest struct {
	Call
	Globs []string `json:"globs"`
}

// FilesResult answers FilesRequest.
type FilesResult struct {
	Answer
	Files []string `json:"files"`
}

// ReadRequest reads one file.
type ReadRequest struct {
	Call
	Path string `json:"path"`
}

// ReadResult answers ReadRequest.
type ReadResult struct {
	Answer
	Content string `json:"content"`
}

// GrepRequest searches the files that match Globs for a Go regular expression.
type GrepRequest struct {
	Call
	Pattern string   `json:"pattern"`
	Globs   []string `json:"globs"`
}

// Match is one line that a GrepRequest found.
type Match struct {
	Path string `json:"path"`
	Line int    `json:"line"`
	Text string `json:"text"`
}

// GrepResult answers GrepRequest.
type GrepResult struct {
	Answer
	Matches []Match `json:"matches"`
}
