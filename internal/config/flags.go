package config

import (
	"io"

	"github.com/spf13/pflag"
)

func (s *Settings) flagSet() *pflag.FlagSet {
	f := pflag.NewFlagSet("settings", pflag.ContinueOnError)
	f.SetOutput(io.Discard)
	f.StringVar(&s.Model, "model", s.Model, "the model, as `provider/model` (or SWARM_MODEL)")
	f.StringVar(&s.SubModel, "sub-model", s.SubModel, "the `model` for queries (default: --model)")
	f.StringVar(&s.ThreadModel, "thread-model", s.ThreadModel, "the `model` for agents (default: --model)")
	f.StringVar(&s.RepairModel, "repair-model", s.RepairModel, "the `model` for a thread's last try, and for repairs (default: the thread's own)")
	f.StringVar(&s.Effort, "effort", s.Effort, "how hard models reason: a `level` from none, minimal, low, medium, high, xhigh to max")
	f.StringVar(&s.Agent, "agent", s.Agent, "the `agent` for tasks that name none")
	f.StringVar(&s.Verify, "verify", s.Verify, "a `command` that must pass before work merges or lands")
	f.IntVarP(&s.Jobs, "jobs", "j", s.Jobs, "threads at once")
	f.IntVar(&s.LLMJobs, "llm-jobs", s.LLMJobs, "queries at once")
	f.Float64Var(&s.Budget, "budget", s.Budget, "the most that the run may spend, in `USD`")
	f.Int64Var(&s.MaxTokens, "max-tokens", s.MaxTokens, "the most tokens that the run may use; by default only local and free models count")
	f.Int64Var(&s.MaxOutputTokens, "max-output-tokens", s.MaxOutputTokens, "the most tokens in one reply")
	f.IntVar(&s.MaxThreads, "max-threads", s.MaxThreads, "the most threads in the run")
	f.IntVar(&s.MaxSteps, "max-steps", s.MaxSteps, "the most steps for one agent")
	f.IntVar(&s.MaxIterations, "max-iterations", s.MaxIterations, "the most turns for a model that writes cells")
	f.IntVar(&s.MaxDepth, "max-depth", s.MaxDepth, "the depth at which RLMQuery becomes a plain query")
	f.DurationVar(&s.PlanCPU.Duration, "plan-cpu", s.PlanCPU.Duration, "the most CPU time for the plan's own code")
	f.DurationVar(&s.VerifyTimeout.Duration, "verify-timeout", s.VerifyTimeout.Duration, "the longest that one run of --verify may take")
	f.StringSliceVar(&s.Allow, "allow", nil, "give a `grant`: network, install, push, secrets, delete, tool:NAME or agent:NAME")
	f.BoolVar(&s.Auto, "auto", s.Auto, "have a model review the built-in agent's asks before you are asked")
	f.Float64Var(&s.AgentReserve, "agent-reserve", s.AgentReserve, "what a thread of an outside agent reserves of the budget, in `USD`")
	f.BoolVar(&s.NoSandbox, "no-sandbox", s.NoSandbox, "run commands with all of your own access")
	f.BoolVar(&s.NoRepair, "no-repair", s.NoRepair, "reject a thread that conflicts or breaks verify, without a repair thread")
	f.BoolVar(&s.NoLand, "no-land", s.NoLand, "leave the result on its branch")
	s.addCommitFlags(f)
	f.BoolVar(&s.Dirty, "dirty", s.Dirty, "start from your uncommitted changes, and land as uncommitted edits")
	f.String(folderFlag, "", "") // Load has read it, and no command takes it
	return f
}

// AddFlags adds the named settings to a command's flags. Given reads them back.
func AddFlags(to *pflag.FlagSet, names ...string) {
	defaults := Defaults()
	all := defaults.flagSet()
	for _, name := range names {
		to.AddFlag(all.Lookup(name))
	}
}

// Given returns the settings that were set among parsed flags, each as
// "--name=value". That is the form that Load takes and a run's log keeps.
func Given(parsed *pflag.FlagSet) []string {
	all := new(Settings).flagSet()
	var given []string
	parsed.Visit(func(f *pflag.Flag) {
		if all.Lookup(f.Name) == nil {
			return
		}
		values := []string{f.Value.String()}
		if list, ok := f.Value.(pflag.SliceValue); ok {
			values = list.GetSlice()
		}
		for _, v := range values {
			given = append(given, "--"+f.Name+"="+v)
		}
	})
	return given
}
