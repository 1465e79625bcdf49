package llm

import (
	"net"
	"regexp"
	"strings"

	"charm.land/catwalk/pkg/catwalk"
	"charm.land/catwalk/pkg/embedded"
)

// A catalog is catwalk's list, by "provider/model".
type catalog map[string]catwalk.Model

// newerModels are those of catwalk v0.52.86, which needs a later Go than swarm does.
func newerModels() catalog {
	model := func(input, output, write, read float64, window int64) catwalk.Model {
		return catwalk.Model{
			ID: "newer", CostPer1MIn: input, CostPer1MOut: output, CostPer1MInCached: write, CostPer1MOutCached: read,
			ContextWindow: window, CanReason: true,
		}
	}
	return catalog{
		"anthropic/claude-fable-5-1":  model(10, 50, 12.5, 0.25, 1_000_000),
		"anthropic/claude-mythos-5-1": model(10, 50, 12.5, 0.25, 1_000_000),
		"anthropic/claude-opus-5-5":   model(4, 20, 5, 0.2, 1_000_000),
		"anthropic/claude-sonnet-5-5": model(2, 10, 2.5, 0.1, 1_000_000),
		"openai/gpt-6-astra":          model(10, 50, 12.5, 1, 1_050_000),
		"openai/gpt-6-sol":            model(2, 10, 2.5, 0.2, 1_050_000),
		"openai/gpt-6-luna":           model(0.1, 0.5, 0.125, 0.01, 1_050_000),
		"openai/gpt-6.1-sol":          model(2, 10, 2.5, 0.1, 1_050_000),
		"openai/gpt-6.1-terra":        model(1, 5, 1.25, 0.05, 1_050_000),
		"google/gemini-4-argon":       model(2, 10, 0, 0.1, 1_048_576),
		"google/gemini-3.8-flash":     model(0.75, 3.75, 0, 0.075, 1_048_576),
	}
}

// undated takes a snapshot's date off its name. Snapshots from before 2025 have prices of their own.
func undated() func(string) string {
	date := regexp.MustCompile(`-20(2[5-9]|[3-9]\d)-?\d\d-?\d\d$`)
	return func(name string) string { return date.ReplaceAllString(name, "") }
}

func loadCatalog() catalog {
	prefixes := map[catwalk.InferenceProvider]string{}
	for _, p := range providers() {
		prefixes[p.listedAs] = p.name + "/"
	}
	c, undated := newerModels(), undated()
	for _, p := range embedded.GetAll() {
		prefix, ok := prefixes[p.ID]
		if !ok {
			continue
		}
		for _, m := range p.Models {
			c[prefix+m.ID] = m
			if alias := prefix + undated(m.ID); c[alias].ID == "" { // claude-haiku-4-5 stands for claude-haiku-4-5-20251001
				c[alias] = m
			}
		}
	}
	return c
}

// find also knows dated snapshots, and the names that gateways use: "gpt-5", "deepseek/deepseek-chat".
func (c catalog) find(name string) catwalk.Model {
	for _, name := range []string{name, undated()(name)} {
		if m, ok := c[name]; ok {
			return m
		}
		for _, p := range providers() {
			if m, ok := c[p.name+"/"+name]; ok {
				return m
			}
		}
	}
	return catwalk.Model{}
}

// A family is the maker of a model that only its maker and their resellers serve.
type family int

const (
	unknownFamily family = iota // its weights may be open
	claude
	gpt
	gemini
	otherHosted
)

// familyOf goes by the name alone, since a gateway on this machine may pass a call on to anyone.
func familyOf(name string) family {
	for _, f := range []struct {
		family  family
		pattern string
	}{
		{claude, `(^|[/.])claude[^/]*$|(^|/)(opus|sonnet|haiku|fable|mythos)(-\d[^/]*)?$`},
		{gpt, `(^|/)(gpt-\d|chatgpt|codex|o\d(-|$))[^/]*$`},
		{gemini, `(^|/)gemini[^/]*$`},
		{otherHosted, `^(openrouter|anthropic|azure|bedrock|vertex_ai|groq|xai|together_ai|fireworks_ai)/|[:-]cloud$|` +
			`(^|[/.])(grok|nova-|sonar|deepseek-(chat|reasoner)|qwen[\d.]*-(max|plus)|mistral-(large|medium))[^/]*$`},
	} {
		if regexp.MustCompile(f.pattern).MatchString(strings.ToLower(name)) {
			return f.family
		}
	}
	return unknownFamily
}

func onThisMachine(host string) bool {
	ip := net.ParseIP(host)
	return ip.IsLoopback() || ip.IsUnspecified() || strings.HasSuffix("."+strings.ToLower(host), ".localhost")
}
