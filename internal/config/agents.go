package config

import (
	"fmt"
	"maps"
	"slices"
)

// Agent is an outside agent in the user's config file. Under a preset's name it
// adds to that preset.
type Agent struct {
	// ACP is a program that speaks the Agent Client Protocol, and Command a plain one.
	ACP     []string `toml:"acp"`
	Command []string `toml:"command"`
	// Env lists variables for it: NAME to pass one on, or NAME=value.
	Env []string `toml:"env"`
	// Read and State list the files and folders that it may read, and also write.
	Read  []string `toml:"read"`
	State []string `toml:"state"`
	// Mode is the ACP session mode in which it asks before it acts.
	Mode string `toml:"mode"`
	// SubagentsAsk says that what its subagents do is asked about too.
	SubagentsAsk bool `toml:"subagents_ask"`
	MemoryMB     int  `toml:"memory_mb"`
}

func (s *Settings) validateAgents() error {
	if !isAmount(s.AgentReserve) || s.AgentReserve == 0 {
		return fmt.Errorf("agent-reserve is %v, and must be a number of dollars above 0", s.AgentReserve)
	}
	for _, name := range slices.Sorted(maps.Keys(s.Agents)) {
		switch a := s.Agents[name]; {
		case name == "builtin" || name == "direct-llm":
			return fmt.Errorf("[agents.%s] in your config file: that agent is part of swarm; choose another name", name)
		case len(a.ACP) > 0 && len(a.Command) > 0:
			return fmt.Errorf("[agents.%s] in your config file sets both acp and command; keep one", name)
		case a.MemoryMB < 0:
			return fmt.Errorf("[agents.%s] in your config file: memory_mb cannot be negative", name)
		}
	}
	return nil
}
