package event

import "swarm/protocol"

func (*Result) Type() string { return "result" }

// Status is how a run ended.
type Status string

// The statuses of a run.
const (
	Done        Status = "done"
	Errored     Status = "error"
	Blocked     Status = "blocked"
	OverBudget  Status = "budget"
	Partial     Status = "partial"
	Interrupted Status = "interrupted"
	Sampled     Status = "sampled"
)

// ExitCode is the process's exit status for s.
func (s Status) ExitCode() int {
	switch s {
	case Done, Sampled:
		return 0
	case Blocked:
		return 2
	case OverBudget:
		return 3
	case Partial:
		return 4
	case Interrupted:
		return 130
	default:
		return 1
	}
}

// Result closes an attempt. It comes from git and from the commands that ran,
// never from an agent's word.
type Result struct {
	Run    string `json:"run"`
	Status Status `json:"status"`
	Answer string `json:"answer"`
	// HasAnswer tells an empty answer from none.
	HasAnswer bool           `json:"has_answer,omitzero"`
	Landed    bool           `json:"landed"`
	Branch    string         `json:"branch"`
	Commit    string         `json:"commit"`
	Threads   []ThreadReport `json:"threads"`
	Evidence  Evidence       `json:"evidence"`
	BlockedOn *BlockedOn     `json:"blocked_on"`
	Usage     Total          `json:"usage"`
	Error     string         `json:"error"`
	// NotLanded says why a result that holds changes did not land.
	NotLanded string `json:"not_landed,omitzero"`
	// FailsVerify is set if that is because the result itself fails verify.
	FailsVerify bool `json:"fails_verify,omitzero"`
	// Diverged is set if that is because the user's branch has changed, so that the run has to be rebased.
	Diverged bool `json:"diverged,omitzero"`
	// Pulls are the parts of a result that has gone out as pull requests.
	Pulls []Pull `json:"pulls,omitempty"`
	// Repos are the members of a set.
	Repos []RepoReport `json:"repos,omitempty"`
	// Needs is set if a cap stopped the attempt, and there is enough to go by.
	Needs *Needs `json:"needs,omitzero"`
	// Raise is the flag that lets a resume get past the cap that stopped the attempt, unless that is the budget.
	Raise string `json:"raise,omitzero"`
	// Sample is set if threads were held back from one.
	Sample *Sampling `json:"sample,omitzero"`
	// Next is the command that carries on from here, if there is one.
	Next string `json:"next,omitzero"`
}

// Needs is about what a run's unfinished threads and unasked queries will cost.
type Needs struct {
	USD     float64 `json:"usd"`
	Threads int     `json:"threads"`
	Queries int     `json:"queries"`
	// BudgetUSD leaves room for that and for one reservation. It is 0 if the run's budget does already.
	BudgetUSD float64 `json:"budget_usd,omitzero"`
}

// Total is the usage of a whole run. In JSON an unknown cost is null, never zero.
type Total Usage

type totalJSON struct {
	Usage
	CostUSD *float64 `json:"cost_usd"`
	// PricedUSD is the known part of an unknown cost.
	PricedUSD float64 `json:"priced_usd,omitzero"`
}

// MarshalJSON implements json.Marshaler.
func (t Total) MarshalJSON() ([]byte, error) {
	if t.Unpriced {
		return protocol.Marshal(totalJSON{Usage: Usage(t), PricedUSD: t.CostUSD})
	}
	return protocol.Marshal(Usage(t))
}

// UnmarshalJSON implements json.Unmarshaler.
func (t *Total) UnmarshalJSON(data []byte) error {
	var j totalJSON
	if err := protocol.Unmarshal(data, &j); err != nil {
		return err
	}
	*t = Total(j.Usage)
	if t.CostUSD = j.PricedUSD; j.CostUSD != nil {
		t.CostUSD = *j.CostUSD
	}
	return nil
}

// ThreadReport is where one thread stands at the end of an attempt.
type ThreadReport struct {
	ID           string       `json:"id"`
	Name         string       `json:"name"`
	Status       ThreadStatus `json:"status"`
	Merged       bool         `json:"merged"`
	Branch       string       `json:"branch"`
	FilesChanged []string     `json:"files_changed"`
	Discarded    bool         `json:"discarded,omitzero"`
	// ReplacedBy is the thread that started from this one and took its place.
	ReplacedBy string `json:"replaced_by,omitzero"`
	// Rejected is "conflict" or "verify" if a merge left the thread out, and "user" if the user did.
	Rejected string `json:"rejected,omitzero"`
	Error    string `json:"error,omitzero"`
}

// Evidence is what really happened.
type Evidence struct {
	FilesChanged []string     `json:"files_changed"`
	Commands     []CommandRun `json:"commands"`
	Refused      []Refusal    `json:"refused"`
}

// CommandRun is a command that ran, and how it ended.
type CommandRun struct {
	Command string `json:"command"`
	OK      bool   `json:"ok"`
	Thread  string `json:"thread,omitzero"`
}

// Refusal is an action that policy did not let run.
type Refusal struct {
	Command string `json:"command"`
	Reason  string `json:"reason"`
	Thread  string `json:"thread,omitzero"`
}

// BlockedOn is an action that waits for a grant.
type BlockedOn struct {
	Grant   string `json:"grant"`
	Reason  string `json:"reason"`
	Command string `json:"command"`
}
