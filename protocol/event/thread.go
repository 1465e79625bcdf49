package event

import "swarm/protocol"

func threadBodies() []Body {
	return []Body{
		&ThreadQueued{}, &ThreadStarted{}, &ThreadFinished{}, &ThreadDiscarded{}, &CommandFinished{}, &Refused{},
		&MergeStarted{}, &MergeFinished{}, &VerifyStarted{}, &VerifyFinished{},
	}
}

func (*ThreadQueued) Type() string    { return "thread.queued" }
func (*ThreadStarted) Type() string   { return "thread.started" }
func (*ThreadFinished) Type() string  { return "thread.finished" }
func (*ThreadDiscarded) Type() string { return "thread.discarded" }
func (*CommandFinished) Type() string { return "command.finished" }
func (*Refused) Type() string         { return "refused" }
func (*MergeStarted) Type() string    { return "merge.started" }
func (*MergeFinished) Type() string   { return "merge.finished" }
func (*VerifyStarted) Type() string   { return "verify.started" }
func (*VerifyFinished) Type() string  { return "verify.finished" }

// ThreadStatus is how a thread ended.
type ThreadStatus string

// The statuses of a thread.
const (
	ThreadDone      ThreadStatus = "done"
	ThreadFailed    ThreadStatus = "failed"
	ThreadTimeout   ThreadStatus = "timeout"
	ThreadBlocked   ThreadStatus = "blocked"
	ThreadBudget    ThreadStatus = "budget"
	ThreadCancelled ThreadStatus = "cancelled"
	// ThreadPlanned is a thread of a dry run. The plan sees it as done.
	ThreadPlanned ThreadStatus = "planned"
	// ThreadHeld is a thread that a sample left for later.
	ThreadHeld ThreadStatus = "held"
)

// ThreadQueued is a thread that the plan, or a merge, has asked for. It comes
// again in each attempt that asks for the same thread.
type ThreadQueued struct {
	// Key is a digest of the whole request and its occurrence.
	Key    string        `json:"key"`
	Task   protocol.Task `json:"request"`
	Base   string        `json:"base"`
	Branch string        `json:"branch"`
	// Repairs is the thread whose conflict or broken verify this one mends.
	Repairs string `json:"repairs,omitzero"`
	// Mends are all of the threads that a repair is for. With Conflict their markers are in Base, and Beneath is Base without them.
	Mends    []string `json:"mends,omitzero"`
	Conflict bool     `json:"conflict,omitzero"`
	Beneath  string   `json:"beneath,omitzero"`
	// Retries is the failed thread that had the very same task.
	Retries string `json:"retries,omitzero"`
}

// ThreadStarted is a thread that has got one of the -j slots.
type ThreadStarted struct {
	Base string `json:"base"`
	// Fresh is set if the steps of earlier attempts no longer apply.
	Fresh  bool   `json:"fresh,omitzero"`
	Worker string `json:"worker,omitzero"`
}

// ThreadFinished is the outcome of a thread.
type ThreadFinished struct {
	Status ThreadStatus `json:"status"`
	Base   string       `json:"base"`
	// Commit holds what the thread left. It is Base if nothing changed.
	Commit       string     `json:"commit"`
	FilesChanged []string   `json:"files_changed"`
	Summary      string     `json:"summary"`
	Output       string     `json:"output"`
	Truncated    bool       `json:"truncated,omitzero"`
	Error        string     `json:"error,omitzero"`
	BlockedOn    *BlockedOn `json:"blocked_on,omitzero"`
	DurationMS   int64      `json:"duration_ms"`
	// Concerns are what a reviewer should look at, such as "deleted tests: a_test.go".
	Concerns []string `json:"concerns,omitzero"`
	// Detached is set if the work conflicts with the base that it was queued on. Base is then a copy of its former one, with no history.
	Detached bool `json:"detached,omitzero"`
	// Replayed is set if the outcome comes from an earlier attempt.
	Replayed bool `json:"replayed,omitzero"`
}

// ThreadDiscarded is a thread that the plan has dealt with.
type ThreadDiscarded struct{}

// CommandFinished is a command that ran in a thread or in `swarm exec`. Each
// becomes an entry of the result's evidence.
type CommandFinished struct {
	Command  string `json:"command"`
	OK       bool   `json:"ok"`
	ExitCode int    `json:"exit_code"`
	// Output is the end of what it printed, unless another event holds that.
	Output string `json:"output,omitzero"`
}

// Refused is an action that policy did not let run. Each becomes an entry of
// the result's evidence.
type Refused struct {
	Command string `json:"command"`
	Reason  string `json:"reason"`
}

// MergeStarted is a batch of threads entering the merge queue.
type MergeStarted struct {
	// Request counts the plan's calls to merge, from 1.
	Request int      `json:"request"`
	Threads []string `json:"threads"`
}

// MergeFinished is the outcome of a batch.
type MergeFinished struct {
	Request int `json:"request"`
	// Key is a digest of the commits that went in.
	Key      string               `json:"key"`
	Merged   []string             `json:"merged"`
	Rejected []protocol.Rejection `json:"rejected"`
	Commit   string               `json:"commit"`
	Summary  string               `json:"summary"`
	// Message and Together are as the plan asked.
	Message  string `json:"message,omitzero"`
	Together bool   `json:"together,omitzero"`
	// Failing is Commit with the threads that are rejected together, if it fails verify.
	Failing string `json:"failing,omitzero"`
	// Untried are the rejected threads that were not tried again, since nothing that bears on them has changed.
	Untried []string `json:"untried,omitzero"`
	// Unused are the batch's repairs whose work is not in Commit.
	Unused []string `json:"unused,omitzero"`
}

// VerifyStarted is the run's verify command starting on a clean checkout.
type VerifyStarted struct {
	Command string `json:"command"`
	Commit  string `json:"commit"`
	Tree    string `json:"tree"`
	// Regenerates is set if Command is not verify, but the one of [regenerate] for this glob.
	Regenerates string `json:"regenerates,omitzero"`
}

// VerifyFinished is the verdict on one tree.
type VerifyFinished struct {
	Command     string `json:"command"`
	Commit      string `json:"commit"`
	Tree        string `json:"tree"`
	OK          bool   `json:"ok"`
	TimedOut    bool   `json:"timed_out,omitzero"`
	Output      string `json:"output"`
	DurationMS  int64  `json:"duration_ms"`
	Regenerates string `json:"regenerates,omitzero"`
	// Key is a digest of the command, the tree and the settings that bear on the verdict.
	Key string `json:"key,omitzero"`
	// Flaky is set on a pass if the same tree has failed before.
	Flaky bool `json:"flaky,omitzero"`
	// Changed is Commit with what the command did to its files, if it passed and did anything.
	Changed string `json:"changed,omitzero"`
	// SetupFailed is set if the command did not get to run, and Missing names a program that it needs and lacks.
	SetupFailed bool   `json:"setup_failed,omitzero"`
	Missing     string `json:"missing,omitzero"`
}
