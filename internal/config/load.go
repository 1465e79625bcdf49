package config

import (
	"cmp"
	"fmt"
	"math"
	"path/filepath"
	"slices"
)

// RepoFile is the name of a repository's settings, at its root.
const RepoFile = "swarm.toml"

// Sources are where settings come from.
type Sources struct {
	UserFile string // Dirs.Config
	RepoRoot string // "" outside a repository
	Getenv   func(string) string
	Flags    []string // from Given; later ones win, and grants add up
}

// repoFile is all that a repository may set.
type repoFile struct {
	Model       *string `toml:"model"`
	SubModel    *string `toml:"sub_model"`
	ThreadModel *string `toml:"thread_model"`
	Agent       *string `toml:"agent"`
	Verify      *string `toml:"verify"`
	Setup       *string `toml:"setup"`
	NoRepair    *bool   `toml:"no_repair"`
	Squash      *bool   `toml:"squash"`

	Jobs            *int      `toml:"jobs"`
	LLMJobs         *int      `toml:"llm_jobs"`
	Budget          *float64  `toml:"budget"`
	MaxTokens       *int64    `toml:"max_tokens"`
	MaxOutputTokens *int64    `toml:"max_output_tokens"`
	MaxThreads      *int      `toml:"max_threads"`
	MaxSteps        *int      `toml:"max_steps"`
	MaxIterations   *int      `toml:"max_iterations"`
	MaxDepth        *int      `toml:"max_depth"`
	PlanCPU         *Duration `toml:"plan_cpu"`
	VerifyTimeout   *Duration `toml:"verify_timeout"`
}

// Load resolves the settings.
func Load(src Sources) (Settings, error) {
	s := Defaults()
	defaultBudget := s.Budget
	s.Budget = math.Inf(-1) // no file can mean this
	if err := readUserFile(src.UserFile, &s); err != nil {
		return Settings{}, err
	}
	if s.BudgetSet = !math.IsInf(s.Budget, -1); !s.BudgetSet {
		s.Budget = defaultBudget
	}
	s.UserAgent = s.Agent

	if src.RepoRoot != "" {
		var repo repoFile
		if err := readRepoFile(filepath.Join(src.RepoRoot, RepoFile), &repo); err != nil {
			return Settings{}, err
		}
		s.applyRepo(repo)
	}

	s.Model = cmp.Or(src.Getenv("SWARM_MODEL"), s.Model)

	granted := s.Allow
	flags := s.flagSet()
	if err := flags.Parse(src.Flags); err != nil {
		return Settings{}, err
	}
	s.Allow = slices.Compact(slices.Sorted(slices.Values(slices.Concat(granted, s.Allow))))
	s.BudgetSet = s.BudgetSet || flags.Changed("budget")
	if flags.Changed("agent") {
		s.UserAgent = s.Agent
	}
	s.SubModel, s.ThreadModel = cmp.Or(s.SubModel, s.Model), cmp.Or(s.ThreadModel, s.Model)
	return s, s.validate()
}

func (s *Settings) applyRepo(repo repoFile) {
	set(&s.Model, repo.Model)
	set(&s.SubModel, repo.SubModel)
	set(&s.ThreadModel, repo.ThreadModel)
	set(&s.Agent, repo.Agent)
	set(&s.Verify, repo.Verify)
	set(&s.Setup, repo.Setup)
	set(&s.NoRepair, repo.NoRepair)
	set(&s.Squash, repo.Squash)

	s.BudgetSet = lower(s, "budget", &s.Budget, repo.Budget) || s.BudgetSet
	lower(s, "jobs", &s.Jobs, repo.Jobs)
	lower(s, "llm_jobs", &s.LLMJobs, repo.LLMJobs)
	lower(s, "max_tokens", &s.MaxTokens, repo.MaxTokens)
	lower(s, "max_output_tokens", &s.MaxOutputTokens, repo.MaxOutputTokens)
	lower(s, "max_threads", &s.MaxThreads, repo.MaxThreads)
	lower(s, "max_steps", &s.MaxSteps, repo.MaxSteps)
	lower(s, "max_iterations", &s.MaxIterations, repo.MaxIterations)
	lower(s, "max_depth", &s.MaxDepth, repo.MaxDepth)
	if repo.PlanCPU != nil {
		lower(s, "plan_cpu", &s.PlanCPU.Duration, &repo.PlanCPU.Duration)
	}
	if repo.VerifyTimeout != nil {
		lower(s, "verify_timeout", &s.VerifyTimeout.Duration, &repo.VerifyTimeout.Duration)
	}
}

func set[T any](setting, value *T) {
	if value != nil {
		*setting = *value
	}
}

// lower applies a repository's value for a cap, unless that would raise it.
func lower[T cmp.Ordered](s *Settings, key string, limit, value *T) (applied bool) {
	if value == nil {
		return false
	}
	if *value > *limit {
		s.Notices = append(s.Notices, fmt.Sprintf("%s cannot raise %s from %v to %v: only a flag or your own config file can", RepoFile, key, *limit, *value))
		return false
	}
	*limit = *value
	return true
}
