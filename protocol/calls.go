package protocol

import (
	"encoding/json"
	"slices"
)

// Effect is what a call does with the repository. A host refuses calls by it.
type Effect int

// The effects.
const (
	Asks    Effect = iota // it only asks a model
	Reads                 // it reads the run's result so far
	Runs                  // it runs a command there, and keeps no change
	Changes               // it may change the run's result
)

// A CallKind is one row of Calls.
type CallKind struct {
	Request  Request
	Response Response
	Effect   Effect
}

// Calls declares every call that a plan can make. The messages are new and empty.
//
// To add a call, give it a request, a response and a row here. The row's Effect decides whether
// `swarm ask`, --plan-only and child loops refuse it. Then add its function to package swarm (ReadFile is
// the shortest example), naming the Feature that it needs, and answer it in orchestrator/plan/calls.go.
// A call that costs money also needs a key and an event that holds its answer: Scheduler.Query gives it both.
func Calls() []CallKind {
	return []CallKind{
		{&LLMQuery{}, &LLMResult{}, Asks},
		{&RLMQuery{}, &LLMResult{}, Asks},
		{&FilesRequest{}, &FilesResult{}, Reads},
		{&ReadRequest{}, &ReadResult{}, Reads},
		{&GrepRequest{}, &GrepResult{}, Reads},
		{&DiffRequest{}, &DiffResult{}, Reads},
		{&ShellRequest{}, &ShellResult{}, Runs},
		{&ThreadRequest{}, &ThreadResult{}, Changes},
		{&MergeRequest{}, &MergeResult{}, Changes},
		{&DiscardRequest{}, &DiscardResult{}, Changes},
	}
}

// KindOf returns a request's row of Calls.
func KindOf(r Request) CallKind {
	calls := Calls()
	return calls[slices.IndexFunc(calls, func(c CallKind) bool { return c.Request.Type() == r.Type() })]
}

// Fail returns the answer that fails a request.
func Fail(r Request, err error) Response {
	response := KindOf(r).Response
	*response.answer() = AnswerOf(err)
	return response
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
	FeatureIdle        Feature = "idle"         // Idle
	FeatureGate        Feature = "gate"         // MergeRequest.Together, Task.Rerun
	FeatureBatch       Feature = "batch"        // ThreadRequest.More
	FeatureShell       Feature = "shell"        // ShellRequest
	FeatureDiff        Feature = "diff"         // DiffRequest
	FeatureScope       Feature = "scope"        // Task.Scope
)

// Features returns every feature.
func Features() []Feature {
	return []Feature{
		FeatureTask, FeatureFiles, FeatureSchema, FeatureRLM, FeatureSelect, FeatureStream, FeatureContextFile, FeatureIdle,
		FeatureGate, FeatureBatch, FeatureShell, FeatureDiff, FeatureScope,
	}
}

func (*LLMQuery) Type() string       { return "llm_query" }
func (*RLMQuery) Type() string       { return "rlm_query" }
func (*LLMResult) Type() string      { return "llm_result" }
func (*ThreadRequest) Type() string  { return "thread_request" }
func (*ThreadResult) Type() string   { return "thread_result" }
func (*MergeRequest) Type() string   { return "merge_request" }
func (*MergeResult) Type() string    { return "merge_result" }
func (*DiscardRequest) Type() string { return "discard_request" }
func (*DiscardResult) Type() string  { return "discard_result" }
func (*FilesRequest) Type() string   { return "files_request" }
func (*FilesResult) Type() string    { return "files_result" }
func (*ReadRequest) Type() string    { return "read_request" }
func (*ReadResult) Type() string     { return "read_result" }
func (*GrepRequest) Type() string    { return "grep_request" }
func (*GrepResult) Type() string     { return "grep_result" }
func (*ShellRequest) Type() string   { return "shell_request" }
func (*ShellResult) Type() string    { return "shell_result" }
func (*DiffRequest) Type() string    { return "diff_request" }
func (*DiffResult) Type() string     { return "diff_result" }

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

// ThreadRequest starts a thread.
type ThreadRequest struct {
	Call
	Task
	// More says that the next task of the same Threads call follows at once.
	More bool `json:"more,omitzero"`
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
	// Together merges all of them or none.
	Together bool `json:"together,omitzero"`
	// Message is for the commit that lands.
	Message string `json:"message,omitzero"`
}

// Rejection is a thread that a merge left out.
type Rejection struct {
	ID     string   `json:"id"`
	Reason string   `json:"reason"` // "conflict" or "verify"
	Files  []string `json:"files"`
	Detail string   `json:"detail"`
	// With are the threads that it conflicts with.
	With []string `json:"with,omitzero"`
	// Together is set if it is left out with others, and none of them is to blame alone.
	Together bool `json:"together,omitzero"`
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

// ShellRequest runs a command on the result so far.
type ShellRequest struct {
	Call
	Command string `json:"command"`
}

// Printed is what a command printed, and how it ended. ExitCode is -1 if it did not end by itself.
type Printed struct {
	Stdout   string `json:"stdout"`
	Stderr   string `json:"stderr"`
	ExitCode int    `json:"exit_code"`
}

// ShellResult answers ShellRequest.
type ShellResult struct {
	Answer
	Printed
}

// DiffRequest asks for a thread's patch.
type DiffRequest struct {
	Call
	Thread string `json:"thread"`
}

// DiffResult answers DiffRequest.
type DiffResult struct {
	Answer
	Patch string `json:"patch"`
}
