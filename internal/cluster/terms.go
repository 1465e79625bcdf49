package cluster

import (
	"cmp"
	"maps"
	"time"

	"swarm/internal/config"
	"swarm/internal/policy"
)

// terms are those of the run's settings that bind a job. No others travel.
type terms struct {
	Grants policy.Grants `json:"grants"`
	// Agents are the outside agents that the user has named in other ways than a grant.
	Agents    policy.Grants `json:"agents"`
	NoSandbox bool          `json:"no_sandbox"`
	Auto      bool          `json:"auto"`

	Verify          string                  `json:"verify,omitzero"` // for agents to know; a job that runs it has it as its command
	Setup           string                  `json:"setup"`
	Env             map[string]string       `json:"env,omitzero"`
	SetupTimeoutMS  int64                   `json:"setup_timeout_ms"`
	RepairModel     string                  `json:"repair_model,omitzero"`
	Effort          string                  `json:"effort,omitzero"`
	ReviewModel     string                  `json:"review_model"`
	MaxSteps        int                     `json:"max_steps"`
	MaxOutputTokens int64                   `json:"max_output_tokens"`
	Budget          float64                 `json:"budget"` // for an agent that takes a limit of its own
	AgentReserve    float64                 `json:"agent_reserve"`
	Prices          map[string]config.Price `json:"prices"`
}

func termsOf(s config.Settings, grants policy.Grants) *terms {
	return &terms{
		Grants: grants, Agents: namedAgents(s), NoSandbox: s.NoSandbox, Auto: s.Auto,
		RepairModel: s.RepairModel, Effort: s.Effort,
		Env: s.Env, Verify: s.Verify, Setup: s.Setup, SetupTimeoutMS: s.VerifyTimeout.Milliseconds(), ReviewModel: cmp.Or(s.ReviewModel, s.SubModel),
		MaxSteps: s.MaxSteps, MaxOutputTokens: s.MaxOutputTokens, Budget: s.Budget, AgentReserve: s.AgentReserve, Prices: s.Prices,
	}
}

func namedAgents(s config.Settings) policy.Grants {
	grants := policy.Grants{policy.Agent(s.UserAgent)}
	for name := range s.Agents {
		grants = grants.With(policy.Agent(name))
	}
	return grants
}

// within returns the settings and grants of a job on a worker that has these
// of its own. Whatever opens something up takes the consent of both sides.
func (t terms) within(s config.Settings, own policy.Grants) (config.Settings, policy.Grants) {
	grants := t.Grants.With(t.Agents...).Only(own.With(namedAgents(s)...)...)
	s.UserAgent, s.Agents = "", maps.Clone(s.Agents)
	maps.DeleteFunc(s.Agents, func(name string, _ config.Agent) bool { return !grants.Has(policy.Agent(name)) })
	s.NoSandbox = s.NoSandbox && t.NoSandbox

	s.Env = maps.Collect(maps.All(s.Env))
	maps.Copy(s.Env, t.Env)
	s.Auto, s.ReviewModel = t.Auto, cmp.Or(t.ReviewModel, s.ReviewModel)
	s.RepairModel, s.Effort = t.RepairModel, t.Effort
	s.Verify, s.Setup, s.VerifyTimeout.Duration = t.Verify, t.Setup, time.Duration(t.SetupTimeoutMS)*time.Millisecond
	s.MaxSteps, s.MaxOutputTokens, s.AgentReserve = t.MaxSteps, t.MaxOutputTokens, t.AgentReserve
	s.Budget = cmp.Or(t.Budget, s.Budget)
	s.Prices = maps.Collect(maps.All(s.Prices)) // a copy, and never nil
	maps.Copy(s.Prices, t.Prices)
	return s, grants
}
