package doctor

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"swarm/internal/acp"
	"swarm/internal/budget"
	"swarm/internal/config"
	"swarm/internal/llm"
	"swarm/internal/suggest"
	"swarm/internal/thread"
)

func checkModels(settings config.Settings) []Finding {
	client := llm.New(llm.OptionsFrom(settings))
	findings := []Finding{checkProviders(client), checkModel(client, "model", settings.Model)}
	if settings.SubModel != settings.Model {
		findings = append(findings, checkModel(client, "sub-model", settings.SubModel))
	}
	if settings.ThreadModel != settings.Model {
		findings = append(findings, checkModel(client, "thread-model", settings.ThreadModel))
	}
	return findings
}

func checkProviders(client *llm.Client) Finding {
	if _, err := client.Resolve("any"); err == nil {
		return Finding{"providers", OK, "every model goes to the server in SWARM_BASE_URL", ""}
	}
	var found []string
	for _, provider := range []string{"openai", "anthropic", "google", "openrouter"} {
		if _, err := client.Resolve(provider + "/any"); err == nil {
			found = append(found, provider)
		}
	}
	if found == nil {
		return Finding{"providers", Absent, "no key is set; ollama needs none",
			"set OPENAI_API_KEY, ANTHROPIC_API_KEY, GEMINI_API_KEY or OPENROUTER_API_KEY, or SWARM_BASE_URL for another server"}
	}
	return Finding{"providers", OK, "a key is set for " + strings.Join(found, ", "), ""}
}

func checkModel(client *llm.Client, role, name string) Finding {
	if name == "" {
		return Finding{role, Absent, "none is set, so only Command threads can run", "export SWARM_MODEL=provider/model"}
	}
	model, err := client.Resolve(name)
	switch {
	case err != nil:
		return Finding{role, Broken, name + " cannot be called", err.Error()}
	case model.Price == nil && model.Local:
		return Finding{role, OK, name + ": on this machine, so --max-tokens caps a run unless the server reports a cost", ""}
	case model.Price == nil:
		return Finding{role, Weak, fmt.Sprintf("%s: its price is unknown, so swarm assumes $%d in and $%d out, a million tokens", name, budget.DearInput, budget.DearOutput),
			fmt.Sprintf("in your config file, under [prices.%q], set input and output in dollars a million tokens", name)}
	}
	return Finding{role, OK, fmt.Sprintf("%s: $%.4g in and $%.4g out, a million tokens", name, model.Price.Input, model.Price.Output), ""}
}

// checkAgents only looks for the programs, and starts none.
func checkAgents(settings config.Settings) []Finding {
	agents := acp.New(acp.Options{Settings: settings})
	findings := []Finding{{"agent " + thread.Builtin, OK, "part of swarm; it needs a model", ""}}
	for _, name := range agents.Names() {
		program, err := agents.Find(name)
		switch _, configured := settings.Agents[name]; {
		case err == nil:
			findings = append(findings, Finding{"agent " + name, OK, program.Path, ""})
		case configured || name == settings.Agent:
			findings = append(findings, Finding{"agent " + name, Broken, "not found", fixIn(err)})
		default:
			findings = append(findings, Finding{"agent " + name, Absent, "not found", fixIn(err)})
		}
	}
	if err := KnownAgent(settings); err != nil {
		findings = append(findings, Finding{"agent", Broken, err.Error(), "correct --agent, or agent in your settings"})
	}
	return findings
}

// AgentNames lists the agents that a task can name, installed or not.
func AgentNames(settings config.Settings) []string {
	return append(acp.New(acp.Options{Settings: settings}).Names(), thread.Builtin, thread.DirectLLM)
}

// KnownAgent returns an error if the settings name an agent that there is none of.
func KnownAgent(settings config.Settings) error {
	known := AgentNames(settings)
	if slices.Contains(known, settings.Agent) {
		return nil
	}
	return fmt.Errorf("there is no agent %q%s. The agents are %s", settings.Agent, suggest.Hint(settings.Agent, known), strings.Join(known, ", "))
}

// fixIn returns the command that installs a missing agent, or else all of the error.
func fixIn(err error) string {
	if missing, ok := errors.AsType[*acp.NotInstalledError](err); ok && missing.Install != "" {
		return missing.Install
	}
	return err.Error()
}
