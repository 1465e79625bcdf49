package event

func policyBodies() []Body { return []Body{&Decision{}} }

func (*Decision) Type() string { return "decision" }

// Outcome is what became of an ask.
type Outcome string

// The outcomes.
const (
	Allowed Outcome = "allowed"
	Denied  Outcome = "denied"
	Waiting Outcome = "blocked" // left to a person who is not there
)

// Decider is who settled an ask.
type Decider string

// The deciders.
const (
	ByRules  Decider = "rules"
	ByModel  Decider = "model"
	ByPerson Decider = "person"
)

// Decision is the answer to an agent's ask for permission.
type Decision struct {
	Tool    string  `json:"tool"`
	Command string  `json:"command"`
	Outcome Outcome `json:"outcome"`
	By      Decider `json:"by"`
	Grant   string  `json:"grant,omitzero"`
	// ForRun is set if the person gave Grant for the rest of the run.
	ForRun   bool   `json:"for_run,omitzero"`
	Severity string `json:"severity,omitzero"`
	Reason   string `json:"reason,omitzero"`
}
