// Package config resolves swarm's settings and folders.
//
// A flag beats the environment, which beats the repository's swarm.toml, which
// beats the user's config file. The repository's file comes with a clone and
// is untrusted: it holds only the keys of repoFile, and can lower a cap but
// not raise it.
package config

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// Settings is everything that a user can set. The tags are the keys of the user's file.
type Settings struct {
	Project
	Limits
	Commits
	Budget       float64 `toml:"budget"`
	AgentReserve float64 `toml:"agent_reserve"`
	ReviewModel  string  `toml:"review_model"` // for agents' asks

	Allow     []string `toml:"allow"`
	Auto      bool     `toml:"auto"`
	NoSandbox bool     `toml:"no_sandbox"`
	NoLand    bool     `toml:"no_land"`
	Dirty     bool     `toml:"-"`

	// PassEnv names the user's variables, and Read the user's folders, that commands may see.
	PassEnv []string `toml:"pass_env"`
	Read    []string `toml:"read"`

	// Prices overrides what is known about a model, by its name.
	Prices map[string]Price `toml:"prices"`

	// Agents are the user's own outside agents, by name.
	Agents map[string]Agent `toml:"agents"`

	// UserAgent is the agent that the user named, which Agent is not if swarm.toml chose it.
	UserAgent string `toml:"-"`
	// Notices are settings that were passed over, in words for the user.
	Notices []string `toml:"-"`
}

// Project are the settings that a repository may choose freely.
type Project struct {
	Model       string `toml:"model"`
	SubModel    string `toml:"sub_model"`    // for queries
	ThreadModel string `toml:"thread_model"` // for agents
	RepairModel string `toml:"repair_model"` // for a thread's last try; "" means the thread's own
	Effort      string `toml:"effort"`       // "" means the model's own
	Agent       string `toml:"agent"`
	Verify      string `toml:"verify"`
	Setup       string `toml:"setup"`
	NoRepair    bool   `toml:"no_repair"`
	Squash      bool   `toml:"squash"`

	// Protect holds globs of the files that no thread may change.
	Protect []string `toml:"protect"`
	// Regenerate maps a glob to the command that makes those files anew, in place of merging them.
	Regenerate map[string]string `toml:"regenerate"`
	// Env holds variables for commands.
	Env map[string]string `toml:"env"`
}

// Limits are the settings that a repository may only lower, as it may the budget.
type Limits struct {
	Jobs            int      `toml:"jobs"`
	LLMJobs         int      `toml:"llm_jobs"`
	MaxTokens       int64    `toml:"max_tokens"`
	MaxOutputTokens int64    `toml:"max_output_tokens"`
	MaxThreads      int      `toml:"max_threads"`
	MaxSteps        int      `toml:"max_steps"`
	MaxIterations   int      `toml:"max_iterations"`
	MaxDepth        int      `toml:"max_depth"`
	PlanCPU         Duration `toml:"plan_cpu"`
	VerifyTimeout   Duration `toml:"verify_timeout"`
}

// Verifies reports whether there is a verify command.
func (s *Settings) Verifies() bool { return strings.TrimSpace(s.Verify) != "" }

// Price is in dollars for a million tokens. One that is left out is not zero, but unknown.
type Price struct {
	Input       *float64 `toml:"input"`
	Output      *float64 `toml:"output"`
	CachedInput *float64 `toml:"cached_input"`
	// Window is the model's context window in tokens, if set.
	Window int `toml:"window"`
}

// Defaults returns the settings of someone who has set nothing.
func Defaults() Settings {
	return Settings{
		Project: Project{Agent: "builtin"}, Budget: 10, AgentReserve: 1,
		Limits: Limits{
			Jobs: 8, LLMJobs: 32, MaxTokens: 20_000_000, MaxOutputTokens: 25_000,
			MaxThreads: 1000, MaxSteps: 200, MaxIterations: 30, MaxDepth: 2,
			PlanCPU: Duration{5 * time.Minute}, VerifyTimeout: Duration{30 * time.Minute},
		},
	}
}

// Duration is a time.Duration that is written like "90s" in a file.
type Duration struct{ time.Duration }

// UnmarshalText implements encoding.TextUnmarshaler.
func (d *Duration) UnmarshalText(text []byte) (err error) {
	d.Duration, err = time.ParseDuration(string(text))
	return err
}

func (s *Settings) validate() error {
	for _, c := range []struct {
		name         string
		value, least int64
	}{
		{"jobs", int64(s.Jobs), 1},
		{"llm-jobs", int64(s.LLMJobs), 1},
		{"max-tokens", s.MaxTokens, 1},
		{"max-output-tokens", s.MaxOutputTokens, 1},
		{"max-threads", int64(s.MaxThreads), 0},
		{"max-steps", int64(s.MaxSteps), 1},
		{"max-iterations", int64(s.MaxIterations), 1},
		{"max-depth", int64(s.MaxDepth), 0},
	} {
		if c.value < c.least {
			return fmt.Errorf("%s is %d, and must be at least %d", c.name, c.value, c.least)
		}
	}
	if s.PlanCPU.Duration <= 0 || s.VerifyTimeout.Duration <= 0 {
		return fmt.Errorf("plan-cpu (%s) and verify-timeout (%s) must be above zero", s.PlanCPU, s.VerifyTimeout)
	}
	if !isAmount(s.Budget) {
		return fmt.Errorf("budget is %v, and must be a number of dollars, 0 or more", s.Budget)
	}
	for model, p := range s.Prices {
		for _, usd := range []*float64{p.Input, p.Output, p.CachedInput} {
			if usd != nil && !isAmount(*usd) {
				return fmt.Errorf("the prices of %s must be numbers of dollars, 0 or more", model)
			}
			if usd != nil && (p.Input == nil || p.Output == nil) {
				return fmt.Errorf("the prices of %s need both input and output", model)
			}
		}
	}
	return cmp.Or(s.validateGlobs(), s.validateAccess(), s.validateAgents())
}

func (s *Settings) validateAccess() error {
	for _, name := range slices.AppendSeq(slices.Clone(s.PassEnv), maps.Keys(s.Env)) {
		if name == "" || strings.Contains(name, "=") || strings.Contains(name+s.Env[name], "\x00") {
			return fmt.Errorf("%q, in pass_env or [env], cannot be a variable", name)
		}
	}
	for _, path := range s.Read {
		if !filepath.IsAbs(path) && !strings.HasPrefix(path, "~/") {
			return fmt.Errorf("%q, in read, must start with / or ~/", path)
		}
	}
	return nil
}

func isAmount(usd float64) bool { return usd >= 0 && !math.IsInf(usd, 0) }
