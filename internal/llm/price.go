package llm

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"charm.land/catwalk/pkg/catwalk"

	"swarm/internal/budget"
	"swarm/internal/config"
	"swarm/protocol/event"
)

// A Price is in dollars a million tokens.
type Price struct {
	Input, Output         float64
	CacheRead, CacheWrite float64
}

// Multiples of a Price's Input, and of all its parts for a long prompt.
const (
	shortWrite = 1.25 // to write to a cache that lasts five minutes
	longWrite  = 2    // and to one that lasts an hour

	longPromptInput, longPromptOutput = 2, 1.5
)

// longPromptSize returns the size in tokens above which a model charges more for the whole request, or 0.
func longPromptSize(name string) int64 {
	switch {
	case regexp.MustCompile(`gpt-(5\.[4-9]|[6-9])`).MatchString(name):
		return 272_000
	case strings.Contains(name, "gemini") && strings.Contains(name, "-pro"):
		return 200_000
	}
	return 0
}

// flatPrice charges cached tokens as any others.
func flatPrice(input, output float64) *Price {
	return &Price{Input: input, Output: output, CacheRead: input, CacheWrite: input}
}

// configuredPrice is told whether the model charges for writing to its cache, which the config cannot say.
func configuredPrice(own config.Price, chargesWrites bool) *Price {
	if own.Input == nil || own.Output == nil {
		return nil
	}
	p := flatPrice(*own.Input, *own.Output)
	if own.CachedInput != nil {
		p.CacheRead = *own.CachedInput
	}
	if chargesWrites {
		p.CacheWrite *= shortWrite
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

// cost prices one request, at the dear price if the model's is unknown.
func (m Model) cost(u event.Usage, caching Caching) float64 {
	p := *cmp.Or(m.Price, &Price{budget.DearInput, budget.DearOutput, budget.DearCacheRead, budget.DearInput * shortWrite})
	if caching == CacheLong && m.family == claude {
		p.CacheWrite = p.Input * longWrite
	}
	input := float64(u.InputTokens-u.CachedTokens-u.CacheWriteTokens)*p.Input + float64(u.CachedTokens)*p.CacheRead + float64(u.CacheWriteTokens)*p.CacheWrite
	output := float64(u.OutputTokens) * p.Output
	if m.longPrompt > 0 && u.InputTokens > m.longPrompt {
		input, output = input*longPromptInput, output*longPromptOutput
	}
	return (input + output) / 1e6
}

// Charge puts an estimated cost on the tokens of many requests, as an outside agent reports them. It needs no key.
func (c *Client) Charge(model string, used event.Usage) event.Usage {
	m := c.describe(model, false)
	m.longPrompt = 0 // a total says nothing of any one prompt
	used.CostUSD, used.Estimated = m.cost(used, CacheShort), true
	return used
}

// framingTokens covers what a provider adds to a prompt, such as its instructions on tools.
const framingTokens = 1000

// worstCase is the most that a request with this body could use. No tokenizer makes more tokens than there are bytes.
func (m Model) worstCase(r outgoing, body []byte) budget.Estimate {
	input := min(min(int64(len(body)), r.countedSize())+framingTokens, m.inputLimit)
	dearest := func(m Model, input int64) float64 {
		u := event.Usage{InputTokens: input, OutputTokens: r.maxOutput}
		written, read := u, u
		written.CacheWriteTokens, read.CachedTokens = input, input
		return max(m.cost(u, r.Caching), m.cost(written, r.Caching), m.cost(read, r.Caching))
	}
	// At a token a byte, a prompt of $1 would not fit in $10 with a surcharge or at the
	// dear price. So those go by a closer count: small letters come two to a token at the least.
	letters := 0
	for _, b := range body {
		if 'a' <= b && b <= 'z' || b == ' ' {
			letters++
		}
	}
	worst := budget.Estimate{
		Model: m.Name, Tokens: input + r.maxOutput, Guessed: m.Price == nil, Unpriced: m.Price == nil && m.Local,
		USD: dearest(m, min(input, int64(len(body)-letters/2)+framingTokens)),
	}
	if m.longPrompt = 0; m.Price != nil {
		worst.USD = max(worst.USD, dearest(m, input))
	}
	return worst
}

// countedSize bounds the tokens of a conversation by the provider's own count up to its last reply, and the bytes since.
func (r outgoing) countedSize() (size int64) {
	for _, m := range slices.Backward(r.Messages) {
		if m.Vendor.Tokens > 0 {
			return size + m.Vendor.Tokens
		}
		size += EstimateTokens(m) * bytesPerToken
	}
	return largestWindow
}

// wireUsage is a reply's usage, under the names of Chat Completions or of Responses.
type wireUsage struct {
	Prompt            int64        `json:"prompt_tokens"`
	Completion        int64        `json:"completion_tokens"`
	PromptDetails     tokenDetails `json:"prompt_tokens_details"`
	CompletionDetails tokenDetails `json:"completion_tokens_details"`
	CacheHits         int64        `json:"prompt_cache_hit_tokens"`     // DeepSeek
	CacheWrites       int64        `json:"cache_creation_input_tokens"` // LiteLLM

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
	u.CacheWriteTokens = min(max(w.PromptDetails.CacheWrite, w.InputDetails.CacheWrite, w.CacheWrites, 0), u.InputTokens-u.CachedTokens)
	u.ReasoningTokens = max(w.CompletionDetails.Reasoning, w.OutputDetails.Reasoning, 0)
	if u.ReasoningTokens > u.OutputTokens { // so it was counted apart
		u.OutputTokens += u.ReasoningTokens
	}
	if u.InputTokens+u.OutputTokens == 0 {
		u.InputTokens, u.OutputTokens, u.Estimated = req.inputTokens(), EstimateTokens(got.message), true
	} else if !got.finished && w.Cost == nil { // the count of output is from the reply's start
		u.OutputTokens, u.Estimated = max(u.OutputTokens, EstimateTokens(got.message)), true
	}
	switch {
	case w.Cost != nil && *w.Cost >= 0:
		u.CostUSD = *w.Cost
		if w.BYOK { // the gateway's fee, and then the bill to the user's own key
			u.CostUSD += w.CostDetails.Upstream
		}
	case m.Price == nil && m.Local:
		u.Unpriced = true
	default:
		u.CostUSD, u.Estimated = m.cost(u, req.Caching), u.Estimated || m.Price == nil
	}
	return u
}
