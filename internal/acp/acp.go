// Package acp runs outside coding agents as threads: those that speak the Agent
// Client Protocol, and plain programs that take a prompt.
//
// An agent runs in the thread's worktree, inside the sandbox, with the network,
// its own login and a home that is otherwise empty. presets.go knows how to
// start each well-known one so that it asks before it acts, whatever the
// repository's files say. Each ask goes to the policy's gate (asks.go).
//
// Nothing that an agent says about its work is believed. A turn that may have
// failed (turn.go) fails its thread. Only after a crash may a verify command
// vouch for what it left (session.go). What it costs is worked out as it goes (tally.go), and held
// to the run's budget (ledger.go). Package login keeps its tokens safe (logins.go).
package acp

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/semaphore"

	"swarm/internal/config"
	"swarm/internal/llm"
	"swarm/internal/login"
	"swarm/internal/policy"
	"swarm/internal/sandbox"
	"swarm/internal/suggest"
)

// Options are what the outside agents of one run share.
type Options struct {
	Settings config.Settings
	Models   *llm.Client // for prices, and for reviewing asks
	Sandbox  *sandbox.Sandbox
	AuditLog string
}

// Agents are the outside agents that a run can use.
type Agents struct {
	Options
	// memory holds a unit for each of megabytes that running agents may take.
	memory    *semaphore.Weighted
	megabytes int64
	keeper    func() (*login.Keeper, error)

	mu    sync.Mutex
	spent float64
}

// spend adds to what the agents have cost, and returns that.
func (a *Agents) spend(usd float64) float64 {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.spent += usd
	return a.spent
}

// New returns the presets and the user's own agents. It starts nothing.
func New(options Options) *Agents {
	megabytes := max(freeMemory()>>20*3/4, 1) // the rest is for their builds
	return &Agents{Options: options, memory: semaphore.NewWeighted(megabytes), megabytes: megabytes, keeper: sync.OnceValues(newKeeper)}
}

// Names lists the outside agents.
func (a *Agents) Names() []string {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(
		slices.Collect(maps.Keys(presets())), slices.Collect(maps.Keys(a.Settings.Agents))))))
}

// Acquire returns an agent for one thread, once there is memory for it. One always runs. Call Release.
//
// The error is a *policy.BlockedError unless the user has named this agent: with
// --agent, in their config file or in a grant. A plan or a repository cannot.
func (a *Agents) Acquire(ctx context.Context, name string, gate *policy.Gate) (*Program, error) {
	if !slices.Contains(a.Names(), name) {
		return nil, fmt.Errorf("there is no agent %q%s", name, suggest.Hint(name, append(a.Names(), "builtin", "direct-llm")))
	}
	if _, configured := a.Settings.Agents[name]; !configured && name != a.Settings.UserAgent {
		reason := fmt.Sprintf("the agent %s gets the network and your login to it", name)
		if err := gate.Require(ctx, policy.Call{Tool: "agent", Detail: name}, policy.Agent(name), reason); err != nil {
			return nil, err
		}
	}
	p, err := a.Find(name)
	if err != nil {
		return nil, err
	}
	return p, a.memory.Acquire(ctx, p.megabytes)
}

// Release gives the agent's memory back.
func (p *Program) Release() { p.agents.memory.Release(p.megabytes) }

// Program is an outside agent that is installed. It is the agent.Agent of one Thread.
type Program struct {
	preset
	Thread
	agents *Agents
	// Name is the agent's, and Path the file that starts it.
	Name, Path string
	user       config.Agent
}

// Find returns the named agent, or says how to install it.
func (a *Agents) Find(name string) (*Program, error) {
	p := &Program{preset: presets()[name], agents: a, Name: name, user: a.Settings.Agents[name]}
	switch {
	case len(p.user.Command) > 0:
		p.preset = preset{argv: p.user.Command, plain: true, variables: p.variables}
	case len(p.user.ACP) > 0:
		p.argv, p.install = p.user.ACP, ""
	case len(p.argv) == 0:
		return nil, fmt.Errorf("[agents.%s] in your config file needs acp = [...] or command = [...]", name)
	}
	p.mode = cmp.Or(p.user.Mode, p.mode)
	p.subagentsAsk = p.subagentsAsk || p.user.SubagentsAsk
	p.megabytes = min(cmp.Or(int64(p.user.MemoryMB), p.megabytes, 500), a.megabytes)

	// Only an absolute path is sure not to be a file of the repository's.
	path, err := exec.LookPath(expandHome(p.argv[0]))
	if err != nil || !filepath.IsAbs(path) {
		return nil, &NotInstalledError{name, p.argv[0], p.install}
	}
	p.Path = path
	return p, nil
}

// NotInstalledError means that an agent's program is not on this machine.
type NotInstalledError struct {
	Agent, Program string
	Install        string // the command that installs it, or ""
}

func (e *NotInstalledError) Error() string {
	fix := "Install it with: " + e.Install
	if e.Install == "" {
		fix = fmt.Sprintf("Install it, or give its absolute path under [agents.%s] in your config file", e.Agent)
	}
	return fmt.Sprintf("the agent %s is not installed: %s was not found. %s", e.Agent, e.Program, fix)
}

func expandHome(path string) string {
	if rest, ok := strings.CutPrefix(path, "~/"); ok {
		return filepath.Join(os.Getenv("HOME"), rest)
	}
	return path
}
