package event

import "swarm/protocol"

func runBodies() []Body {
	return []Body{
		&Meta{}, &Plan{}, &Notice{}, &Output{}, &Reserved{}, &Released{}, &Usage{}, &QueryStarted{}, &QueryFinished{}, &QueryReplayed{},
		&Mistake{}, &BatchCall{}, &Origin{}, &Landing{}, &Landed{}, &Undone{}, &Revised{}, &Sample{}, &Result{},
		&Publishing{}, &Published{}, &Withdrawn{}, &RepoSet{}, &Member{},
	}
}

func (*Meta) Type() string          { return "meta" }
func (*Plan) Type() string          { return "plan" }
func (*Notice) Type() string        { return "notice" }
func (*Output) Type() string        { return "output" }
func (*Usage) Type() string         { return "usage" }
func (*QueryStarted) Type() string  { return "query.started" }
func (*QueryFinished) Type() string { return "query.finished" }
func (*QueryReplayed) Type() string { return "query.replayed" }
func (*Mistake) Type() string       { return "mistake" }
func (*BatchCall) Type() string     { return "batch.call" }
func (*Origin) Type() string        { return "origin" }
func (*Landing) Type() string       { return "landing" }
func (*Landed) Type() string        { return "landed" }
func (*Undone) Type() string        { return "undone" }

// Mode is the command that began a run.
type Mode string

// The modes.
const (
	ModeRun  Mode = "run"
	ModeDo   Mode = "do"
	ModeAsk  Mode = "ask"
	ModeExec Mode = "exec"
)

// Meta opens each attempt at a run.
type Meta struct {
	Schema  string `json:"schema"`
	Run     string `json:"run"`
	Mode    Mode   `json:"mode,omitzero"`
	Version string `json:"version,omitzero"`
	Resumed bool   `json:"resumed,omitzero"`

	// Set is the run over many repositories that this one is a part of, if any.
	Set string `json:"set,omitzero"`
	// Folder is the repository's root or, outside one, the working directory.
	Folder string `json:"folder"`
	Git    bool   `json:"git"`
	// Plan is the plan's absolute path; Task is what do, ask or exec was told.
	Plan string   `json:"plan,omitzero"`
	Task string   `json:"task,omitzero"`
	Args []string `json:"args,omitzero"`
	// Conversation is set if Task is the first of a user's requests, each of which gets an attempt.
	Conversation bool `json:"conversation,omitzero"`
	// ContextBytes is the size of --context.
	ContextBytes int64 `json:"context_bytes,omitzero"`
	DryRun       bool  `json:"dry_run,omitzero"`
	// Revision is set if the attempt runs no plan, and only builds the result again after a Revised.
	Revision bool   `json:"revision,omitzero"`
	Seed     uint32 `json:"seed,omitzero"`
	// Pulls is set if the result is to go out as pull requests, and not to land.
	Pulls *PullOptions `json:"pulls,omitzero"`
	// Flags are the settings that a resume inherits, each as "--name=value".
	Flags []string `json:"flags,omitzero"`

	Model     string   `json:"model"`
	Grants    []string `json:"grants"`
	MaxSteps  int      `json:"max_steps"`
	MaxTokens int64    `json:"max_tokens,omitzero"`
	BudgetUSD float64  `json:"budget_usd"`
	Verify    string   `json:"verify,omitzero"`
	Sandbox   string   `json:"sandbox,omitzero"`
	Network   bool     `json:"network"`

	// Originator and Parent say which program called `swarm exec`.
	Originator string `json:"originator,omitzero"`
	Parent     string `json:"parent,omitzero"`
	Exec       Exec   `json:"exec,omitzero"`
}

// Plan is the source that an attempt runs.
type Plan struct {
	Name   string `json:"name"`
	Source string `json:"source"`
}

// Notice is one thing that the user should know.
type Notice struct {
	Text string `json:"text"`
}

// Output is text that the plan printed.
type Output struct {
	Stream string `json:"stream"` // "stdout" or "stderr"
	Text   string `json:"text"`
	// Repeats stands for Text in the log, if an earlier attempt printed the same there. It counts bytes.
	Repeats int `json:"repeats,omitzero"`
}

// Usage is what model calls consumed. As an event it is one call.
type Usage struct {
	Model string `json:"model,omitzero"`
	// Call is that of the Reserved which this settles, or 0.
	Call int64 `json:"call,omitzero"`
	// InputTokens includes those read from the provider's cache and those written to it. OutputTokens includes ReasoningTokens.
	InputTokens      int64 `json:"input_tokens"`
	OutputTokens     int64 `json:"output_tokens"`
	CachedTokens     int64 `json:"cached_tokens,omitzero"`
	CacheWriteTokens int64 `json:"cache_write_tokens,omitzero"`
	ReasoningTokens  int64 `json:"reasoning_tokens,omitzero"`
	// CostUSD includes estimates. It leaves out the calls of a local model that has no price, and Unpriced is then set.
	CostUSD  float64 `json:"cost_usd"`
	Unpriced bool    `json:"unpriced,omitzero"`
	// Estimated is set if a figure is swarm's own and not the provider's.
	Estimated bool `json:"estimated,omitzero"`
	// UncertainUSD is how much more than CostUSD the calls whose bill never came may have cost. It counts against the budget.
	UncertainUSD float64 `json:"uncertain_usd,omitzero"`
	// Abandoned is set if the call was cut off from a server that may finish the reply and bill it. The rest of its reservation is then uncertain.
	Abandoned bool `json:"abandoned,omitzero"`
	// CutOffBy is the failure that cut it off, if swarm did not do so at the user's wish.
	CutOffBy string `json:"cut_off_by,omitzero"`
	// Probe is set if the call only asked whether a local server charges.
	Probe bool `json:"probe,omitzero"`
}

// Add counts v into u.
func (u *Usage) Add(v Usage) {
	u.InputTokens += v.InputTokens
	u.OutputTokens += v.OutputTokens
	u.CachedTokens += v.CachedTokens
	u.CacheWriteTokens += v.CacheWriteTokens
	u.ReasoningTokens += v.ReasoningTokens
	u.CostUSD += v.CostUSD
	u.UncertainUSD += v.UncertainUSD
	u.Unpriced = u.Unpriced || v.Unpriced
	u.Estimated = u.Estimated || v.Estimated
}

// QueryStarted is a question on its way to a model.
type QueryStarted struct {
	// Key is a digest of the whole request and its occurrence: the same call has it in every attempt.
	Key          string `json:"key"`
	Model        string `json:"model"`
	Instruction  string `json:"instruction"`
	ContextBytes int    `json:"context_bytes"`
}

// QueryFinished is a query's answer, or its failure.
type QueryFinished struct {
	Key    string `json:"key"`
	Answer string `json:"answer"`
	Error  string `json:"error,omitzero"`
	// Loop names the child loop that asked.
	Loop string `json:"loop,omitzero"`
	// Cancelled is set on a failure that came because nothing waited for the answer any longer.
	Cancelled bool `json:"cancelled,omitzero"`
}

// QueryReplayed is a query that got an earlier attempt's answer or, with Error, its failure.
type QueryReplayed struct {
	Key   string `json:"key"`
	Error string `json:"error,omitzero"`
	Loop  string `json:"loop,omitzero"`
}

// Mistake is a request that could not be met, such as merging a thread that does not exist.
type Mistake struct {
	Text string `json:"text"`
}

// BatchCall is a call of a run that has no plan: a thread or, without Task, the merge that ends the run.
type BatchCall struct {
	Task    *protocol.Task `json:"request,omitzero"`
	Discard []string       `json:"discard,omitzero"`
}

// Origin is where the user stood when the run began, or was rebased.
type Origin struct {
	Branch string `json:"branch"` // "" on a detached HEAD
	Head   string `json:"head"`   // "" if the branch had no commit
	// Base is the commit that the run's result grows from.
	Base  string `json:"base"`
	Dirty bool   `json:"dirty,omitzero"`
	// Rebased is set if it replaces an earlier one. Holds are then the threads that have landed in Base.
	Rebased bool     `json:"rebased,omitzero"`
	Holds   []string `json:"holds,omitzero"`
}

// Landing is a Landed that is about to happen. After a crash, git says whether it did.
type Landing Landed

// Landed records a move of the user's branch, or with Uncommitted of their files alone.
type Landed struct {
	Branch      string `json:"branch"` // "" on a detached HEAD
	From        string `json:"from"`   // "" if the branch had no commit
	To          string `json:"to"`
	Uncommitted bool   `json:"uncommitted,omitzero"`
	// Result is the run's own commit that To holds.
	Result  string   `json:"result"`
	Threads []string `json:"threads"`
}

// Undone records that landings were taken back, latest first.
type Undone struct {
	Commit   string `json:"commit"`
	Reverted bool   `json:"reverted,omitzero"` // by a new commit, not by moving the branch back
	// Remaining is how many of the run's landings still stand.
	Remaining int `json:"remaining,omitzero"`
}
