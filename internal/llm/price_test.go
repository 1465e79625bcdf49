package llm

import (
	"encoding/json"
	"math"
	"strings"
	"testing"

	"swarm/internal/budget"
	"swarm/internal/config"
	"swarm/internal/llm/llmtest"
	"swarm/protocol/event"
)

func resolve(t *testing.T, host, model string) Model {
	t.Helper()
	m, err := New(Options{Getenv: getenv("SWARM_BASE_URL=http://" + host), Prices: map[string]config.Price{
		"mine": {Input: new(1.0), Output: new(2.0)}, "claude-mine": {Input: new(4.0), Output: new(2.0)},
		"window-only": {Window: 8000}, "free": {Input: new(0.0), Output: new(0.0)},
	}}).Resolve(model)
	if err != nil {
		t.Fatal(err)
	}
	return m
}

func TestPrices(t *testing.T) {
	const (
		here, elsewhere = "127.0.0.1", "models.invalid" // neither is called
		cachedHalf      = `{"prompt_tokens":200000,"completion_tokens":100000,"prompt_tokens_details":{"cached_tokens":100000}}`
		written         = `{"input_tokens":100000,"input_tokens_details":{"cache_write_tokens":100000}}`
		dear            = 1.5 + 0.15 + 7.5
		unknown         = -1
	)
	for _, c := range []struct {
		host, model, usage string
		want               float64
	}{
		{here, "openai/gpt-5.5", cachedHalf, 0.5 + 0.05 + 3},
		{here, "anthropic/claude-sonnet-4-5", cachedHalf, 0.3 + 0.03 + 1.5},
		{here, "claude-opus-5-5", cachedHalf, 0.4 + 0.02 + 2},
		{here, "gpt-6-astra-2026-09-03", cachedHalf, 1 + 0.1 + 5},
		{here, "gemini-2.5-pro", `{"prompt_tokens":100000,"completion_tokens":1,"total_tokens":200000}`, 0.125 + 1},
		{here, "gpt-5.6-sol", written, 0.625},
		{here, "claude-mine", written, 0.5},
		{here, "gpt-5.6-sol", `{"input_tokens":272000,"output_tokens":2000}`, 1.36 + 0.06},
		{here, "gpt-5.6-sol", `{"input_tokens":400000,"output_tokens":2000}`, 4 + 0.09},
		{here, "gemini-2.5-pro", `{"prompt_tokens":400000,"completion_tokens":2000}`, 1 + 0.03},
		{here, "claude-opus-5", `{"prompt_tokens":400000,"completion_tokens":2000}`, 2 + 0.05},
		{here, "mine", cachedHalf, 0.2 + 0.2},
		{here, "mine", `{"completion_tokens":1000000,"completion_tokens_details":{"reasoning_tokens":900000}}`, 2},
		{here, "mine", `{"prompt_tokens":5,"cost":0.25}`, 0.25},
		{here, "other", `{"prompt_tokens":5,"cost":0.25,"is_byok":true,"cost_details":{"upstream_inference_cost":1}}`, 1.25},
		{elsewhere, "free", cachedHalf, 0},
		{elsewhere, "other", cachedHalf, dear},
		{here, "claude-next", cachedHalf, dear},
		{here, "us.anthropic.claude-next-v1:0", cachedHalf, dear},
		{here, "openrouter/vendor/next", cachedHalf, dear},
		{here, "qwen3-coder:480b-cloud", cachedHalf, dear},
		{here, "other", cachedHalf, unknown},
		{"localhost:8000", "openai/gpt-oss-120b", cachedHalf, unknown},
		{"[::1]", "someone/qwen3-claude-distilled", cachedHalf, unknown},
		{here, "window-only", cachedHalf, unknown},
	} {
		got := answer{finished: true}
		if err := json.Unmarshal([]byte(c.usage), &got.usage); err != nil {
			t.Fatal(err)
		}
		u := resolve(t, c.host, c.model).bill(Request{}, got)
		if u.Unpriced != (c.want == unknown) || u.Estimated != (c.want == dear) || math.Abs(u.CostUSD-max(c.want, 0)) > 1e-9 {
			t.Errorf("%s, %s: %+v, want $%v", c.model, c.usage, u, c.want)
		}
	}
}

func TestAConversationStaysBelowTheSurcharge(t *testing.T) {
	if m := resolve(t, "localhost", "gpt-5.6-sol"); m.Window != 272_000 || m.inputLimit < 1_000_000 {
		t.Errorf("%+v", m)
	}
}

func TestTotalsAreChargedWithNoKeyAndNoSurcharge(t *testing.T) {
	u := New(Options{Getenv: getenv()}).Charge("gpt-5.5", event.Usage{InputTokens: 2_000_000, CachedTokens: 1_000_000})
	if u.CostUSD != 5.5 || !u.Estimated {
		t.Errorf("%+v", u)
	}
}

func TestReservations(t *testing.T) {
	prose := strings.Repeat("word ", 80_000)
	counted := Message{Role: RoleAssistant, Content: "a", Vendor: Vendor{Model: "gpt-5.5", Tokens: 100_000}}
	for name, c := range map[string]struct {
		messages    []Message
		least, most float64
	}{
		"a token a byte":                {[]Message{User(prose)}, 2.75, 2.8},
		"dense text may be surcharged":  {[]Message{User(strings.Repeat("8F", 200_000))}, 5.1, 5.2},
		"what the provider has counted": {[]Message{User(prose), counted, User("on")}, 1.25, 1.3},
	} {
		client, _ := serve(t, "gpt-5.5", replies(llmtest.Reply{Text: "ok"}))
		for _, limit := range []float64{c.least, c.most} {
			_, err := client.Complete(t.Context(), Request{Model: "gpt-5.5", Messages: c.messages, Meter: budget.New(budget.Caps{USD: limit}, event.Usage{})})
			if (err == nil) != (limit == c.most) {
				t.Errorf("%s, within $%g: %v", name, limit, err)
			}
		}
	}
}
