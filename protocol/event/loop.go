package event

func loopBodies() []Body {
	return []Body{&LoopStarted{}, &LoopReply{}, &CellStarted{}, &CellFinished{}, &LoopFinished{}, &Message{}}
}

func (*LoopStarted) Type() string  { return "loop.started" }
func (*LoopReply) Type() string    { return "loop.reply" }
func (*CellStarted) Type() string  { return "cell.started" }
func (*CellFinished) Type() string { return "cell.finished" }
func (*LoopFinished) Type() string { return "loop.finished" }

// InLoop names the loop that an event is about. It is zero for that of `swarm do` or `swarm ask`.
type InLoop struct {
	// Loop is the key of the query that a child loop answers.
	Loop  string `json:"loop,omitzero"`
	Depth int    `json:"depth"`
}

// LoopStarted is a model about to work on a task by writing cells. Each attempt that runs the loop has one.
type LoopStarted struct {
	InLoop
	Model string `json:"model"`
	// PlanOnly is set if the loop is to write a plan, and start no thread.
	PlanOnly *PlanOnly `json:"plan_only,omitzero"`
}

// PlanOnly says where a plan goes.
type PlanOnly struct {
	// Path is absolute. Without one the plan is the run's answer.
	Path string `json:"path,omitzero"`
	// Replaces is a digest of the one content that the user has agreed to lose.
	Replaces string `json:"replaces,omitzero"`
}

// LoopReply is one turn of a loop's model. It is on disk before its cells run.
type LoopReply struct {
	InLoop
	Turn int `json:"turn"` // from 1
	// Told is the message that the model is answering; in the first turn, the task.
	Told string `json:"told"`
	// Failed are the queries whose failure Told reports.
	Failed []FailedQuery `json:"failed,omitzero"`
	// Reminder is the part of Told that lists threads left neither merged nor discarded.
	Reminder string `json:"reminder,omitzero"`
	// Last is set if Told asks for a best answer, because the turns have run out.
	Last bool `json:"last,omitzero"`
	// Heard is the number of the last Message that came with Told, or 0. FollowUp is set if the model had finished by then.
	Heard    int  `json:"heard,omitzero"`
	FollowUp bool `json:"follow_up,omitzero"`

	Text string `json:"text"`
	// Rules is the version of the rules by which its cells run. A resume keeps to them.
	Rules int `json:"rules,omitzero"`
	// Truncated is set if Text met the output cap. None of its cells runs.
	Truncated bool `json:"truncated,omitzero"`
}

// FailedQuery is a query that failed in a loop.
type FailedQuery struct {
	Key   string `json:"key"`
	Error string `json:"error"`
	// NonFatal is set if the fault was in the request. Once the model knows, it does not make the run partial.
	NonFatal bool `json:"excused,omitzero"`
}

// CellStarted is a cell about to run.
type CellStarted struct {
	InLoop
	Turn int    `json:"turn"`
	Cell int    `json:"cell"` // from 1, over all the turns of its loop
	Code string `json:"code"`
	// Intent is the start of what the reply says beside its cells. Only its first cell has it.
	Intent string `json:"intent,omitzero"`
	// Replayed is set if an earlier attempt ran the cell too.
	Replayed bool `json:"replayed,omitzero"`
}

// CellDied is the Failure of a cell that ended its runtime.
const CellDied = "died"

// CellFinished is how a cell ended.
type CellFinished struct {
	InLoop
	Turn int `json:"turn"`
	Cell int `json:"cell"`
	// Output is what it printed, without the middle if that was much.
	Output string `json:"output"`
	// Repeats stands for Output in the log, if the cell printed the same before.
	Repeats bool `json:"repeats,omitzero"`
	// Failure is "refused", "panic", "fail" or "died", or "" if the cell ran to its end.
	Failure string `json:"failure,omitzero"`
	Error   string `json:"error,omitzero"`
	// Calls counts its requests to the host.
	Calls      int   `json:"calls"`
	DurationMS int64 `json:"duration_ms"`
	Replayed   bool  `json:"replayed,omitzero"`
}

// LoopFinished is the end of a loop, with an answer or without.
type LoopFinished struct {
	InLoop
	Turns int `json:"turns"`
	// Provisional is set if a resume may come to a better answer: a query had failed, or turns had run out.
	Provisional bool `json:"provisional,omitzero"`
	// OutOfTurns is set if the loop met --max-iterations. It says so, for the run's result.
	OutOfTurns string `json:"out_of_turns,omitzero"`
}
