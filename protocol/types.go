package protocol

func (*Ready) Type() string          { return "ready" }
func (*Hello) Type() string          { return "hello" }
func (*SetContext) Type() string     { return "set_context" }
func (*ContextSet) Type() string     { return "context_set" }
func (*ResetFinal) Type() string     { return "reset_final" }
func (*FinalReset) Type() string     { return "final_reset" }
func (*Exec) Type() string           { return "exec" }
func (*ExecDone) Type() string       { return "exec_done" }
func (*Output) Type() string         { return "output" }
func (*Shutdown) Type() string       { return "shutdown" }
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

// messageTypes lists every message, for decoding.
func messageTypes() Types[Message] {
	return TypesOf[Message](
		&Ready{}, &Hello{}, &SetContext{}, &ContextSet{}, &ResetFinal{},
		&FinalReset{}, &Exec{}, &ExecDone{}, &Output{}, &Shutdown{},
		&LLMQuery{}, &RLMQuery{}, &LLMResult{}, &ThreadRequest{}, &ThreadResult{},
		&MergeRequest{}, &MergeResult{}, &DiscardRequest{}, &DiscardResult{}, &FilesRequest{},
		&FilesResult{}, &ReadRequest{}, &ReadResult{}, &GrepRequest{}, &GrepResult{},
	)
}
