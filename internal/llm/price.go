package llm

import (
	"regexp"

	"charm.land/catwalk/pkg/catwalk"
	"charm.land/catwalk/pkg/embedded"

	"swarm/internal/budget"
	"swarm/internal/config"
	"swarm/protocol/event"
)

// A Price is in dollars a million tokens.
type Price struct {
	Input, Output         float64
	CacheRead, CacheWrite float64
}

// A catalog is catwalk's list, by "provider/model".
type catalog map[string]catwalk.Model

func loadCatalog() catalog {
	prefixes := map[catwalk.InferenceProvider]string{}
	for _, p := range providers() {
		prefixes[p.listedAs] = p.name + "/"
	}
	dated := regexp.MustCompile(`-\d{8}$`) // claude-haiku-4-5 is an alias of claude-haiku-4-5-20251001
	c := catalog{}
	for _, p := range embedded.GetAll() {
		prefix, ok := prefixes[p.ID]
		if !ok {
			continue
		}
		for _, m := range p.Models {
			c[prefix+m.ID] = m
			if alias := prefix + dated.ReplaceAllString(m.ID, ""); c[alias].ID == "" {
				c[alias] = m
			}
		}
	}
	return c
}

// find also knows the names that gateways use: "gpt-5", "deepseek/deepseek-chat".
func (c catalog) find(name string) catwalk.Model {
	m := c[name]
	for _, p := range providers() {
		if m.ID == "" {
			m = c[p.name+"/"+name]
		}
	}
	return m
}

// flatPrice charges cached tokens as any others.
func flatPrice(input, output float64) *Price {
	return &Price{Input: input, Output: output, CacheRead: input, CacheWrite: input}
}

func configuredPrice(own config.Price) *Price {
	if own.Input == nil || own.Output == nil {
		return nil
	}
	p := flatPrice(*own.Input, *own.Output)
	if own.CachedInput != nil {
		p.CacheRead = *own.CachedInput
	}
	return p
}

func listedPrice(m catwalk.Model) *Price {
	if m.CostPer1MIn <= 0 || m.CostPer1MOut <= 0 {
		return nil // a router, or a gap in the list
	}
	p := flatPrice(m.CostPer1MIn, m.CostPer1MOut)
	// catwalk uses its two cache fields inconsistently, so their values say which is which.
	for _, cached := range []float64{m.CostPer1MInCached, m.CostPer1MOutCached} {
		switch {
		case cached <= 0:
		case cached < p.Input:
			p.CacheRead = cached
		case cached <= 2*p.Input && cached != p.Output:
			p.CacheWrite = cached
		}
	}
	return p
}

// framingTokens covers what a provider adds to a prompt, such as its instructions on tools.
const framingTokens = 1000

// worstCase is the most that a request of size bytes could use. No tokenizer
// makes more tokens than there are bytes.
func (m Model) worstCase(size int) budget.Estimate {
	input := min(int64(size)+framingTokens, m.inputLimit)
	worst := budget.Estimate{Model: m.Name, Tokens: input + m.MaxOutput, Unpriced: m.Price == nil}
	if p := m.Price; p != nil {
		worst.USD = (float64(input)*max(p.Input, p.CacheWrite, p.CacheRead) + float64(m.MaxOutput)*p.Output) / 1e6
	}
	return worst
}

// wireUsage is a reply's usage, under the names of Chat Completions or of Responses.
type wireUsage struct {
	Prompt            int64        `json:"prompt_tokens"`
	Completion        int64        `json:"completion_tokens"`
	PromptDetails     tokenDetails `json:"prompt_tokens_details"`
	CompletionDetails tokenDetails `json:"completion_tokens_details"`
	CacheHits         int64        `json:"prompt_cache_hit_tokens"` // DeepSeek

	Input         int64        `json:"input_tokens"`
	Output        int64        `json:"output_tokens"`
	InputDetails  tokenDetails `json:"input_tokens_details"`
	OutputDetails tokenDetails `json:"output_tokens_details"`

	Total       int64    `json:"total_tokens"`
	Cost        *float64 `json:"cost"` // OpenRouter and other gateways
	BYOK        bool     `json:"is_byok"`
	CostDetails struct {
		Upstream float64 `json:"upstream_inference_cost"`
	} `json:"cost_details"`
}

type tokenDetails struct {
	Cached     int64 `json:"cached_tokens"`
	CacheWrite int64 `json:"cache_write_tokens"`
	Reasoning  int64 `json:"reasoning_tokens"`
}

// bill prices an attempt. What the provider did not report is estimated from the text.
func (m Model) bill(req Request, got answer) event.Usage {
	w := got.usage
	u := event.Usage{Model: m.Name, InputTokens: max(w.Prompt, w.Input, 0)}
	// Gemini counts reasoning in the total alone.
	u.OutputTokens = max(w.Completion, w.Output, w.Total-u.InputTokens, 0)
	u.CachedTokens = min(max(w.PromptDetails.Cached, w.InputDetails.Cached, w.CacheHits, 0), u.InputTokens)
	u.ReasoningTokens = max(w.CompletionDetails.Reasoning, w.OutputDetails.Reasoning, 0)
	if u.ReasoningTokens > u.OutputTokens { // so it was counted apart
		u.OutputTokens += u.ReasoningTokens
	}
	if u.InputTokens+u.OutputTokens == 0 {
		u.InputTokens, u.OutputTokens, u.Estimated = req.inputTokens(), EstimateTokens(got.message), true
	}
	switch p := m.Price; {
	case w.Cost != nil && *w.Cost >= 0:
		u.CostUSD = *w.Cost
		if w.BYOK { // the gateway's fee, and then the bill to the user's own key
			u.CostUSD += w.CostDetails.Upstream
		}
	case p == nil:
		u.Unpriced = true
	default:
		written := min(max(w.PromptDetails.CacheWrite, w.InputDetails.CacheWrite, 0), u.InputTokens-u.CachedTokens)
		u.CostUSD = (float64(u.InputTokens-u.CachedTokens-written)*p.Input +
			float64(u.CachedTokens)*p.CacheRead +
			float64(written)*p.CacheWrite +
			float64(u.OutputTokens)*p.Output) / 1e6
	}
	return u
}
