package llm

import (
	"encoding/json"
	"math"
	"strings"
	"testing"

	"swarm/internal/config"
	"swarm/internal/llm/llmtest"
)

func TestResolveSaysWhatIsWrong(t *testing.T) {
	for _, c := range []struct{ model, env, want string }{
		{"", "", "no model is configured"},
		{"gpt-5", "", "not provider/model"},
		{"opnai/gpt-5", "", `unknown provider "opnai" (did you mean "openai"?)`},
		{"anthropic/claude", "OPENAI_API_KEY=k", "set ANTHROPIC_API_KEY"},
		{"m", "SWARM_BASE_URL=localhost:8080", "SWARM_BASE_URL is not a URL"},
		{"ollama/m", "SWARM_IDLE_TIMEOUT=5", "not a duration"},
	} {
		if _, err := New(Options{Getenv: getenv(c.env)}).Resolve(c.model); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%q with %s: %v, want %s", c.model, c.env, err, c.want)
		}
	}
}

func TestAKeyGoesOnlyToItsOwnProvider(t *testing.T) {
	s := llmtest.Start(replies(llmtest.Reply{Text: "ok"}))
	defer s.Close()
	host := strings.TrimSuffix(s.URL, "/v1")
	for _, name := range []string{"OPENAI_API_KEY", "OPENAI_ADMIN_KEY", "OPENAI_ORG_ID", "ANTHROPIC_API_KEY", "GEMINI_API_KEY", "OPENROUTER_API_KEY"} {
		t.Setenv(name, name+"\n")
	}
	t.Setenv("OPENAI_ORG_ID", "org")
	t.Setenv("OPENAI_CUSTOM_HEADERS", "X-Secret: s")
	t.Setenv("SWARM_BASE_URL", "")
	t.Setenv("SWARM_API_KEY", "")
	t.Setenv("OLLAMA_API_KEY", "")
	for i, c := range []struct{ model, variable, url, want string }{
		{"openai/a", "OPENAI_BASE_URL", s.URL + "/", "a /v1/responses OPENAI_API_KEY org"},
		{"anthropic/a", "ANTHROPIC_BASE_URL", host, "a /v1/chat/completions ANTHROPIC_API_KEY"},
		{"google/a", "GOOGLE_GEMINI_BASE_URL", host, "a /v1beta/openai/chat/completions GEMINI_API_KEY"},
		{"openrouter/a/b", "OPENROUTER_BASE_URL", s.URL, "a/b /v1/chat/completions OPENROUTER_API_KEY"},
		{"ollama/a:7b", "OLLAMA_HOST", strings.TrimPrefix(host, "http://"), "a:7b /v1/chat/completions"},
		{"openai/a", "SWARM_BASE_URL", s.URL + "/chat/completions", "openai/a /v1/chat/completions"},
	} {
		t.Setenv(c.variable, c.url)
		complete(t, New(Options{}), ask(c.model))
		r := s.Requests()[i]
		got := strings.Join([]string{r.Model, r.Path, r.Auth, r.Header.Get("OpenAI-Organization"), r.Header.Get("X-Secret")}, " ")
		if strings.TrimSpace(got) != c.want {
			t.Errorf("%s: sent %q, want %q", c.model, got, c.want)
		}
	}
}

func TestPrices(t *testing.T) {
	c := New(Options{Getenv: getenv("SWARM_BASE_URL=http://127.0.0.1"), Prices: map[string]config.Price{
		"mine": {Input: new(1.0), Output: new(2.0)}, "window-only": {Window: 8000}, "free": {Input: new(0.0), Output: new(0.0)},
	}})
	const cachedHalf = `{"prompt_tokens":2000000,"completion_tokens":1000000,"prompt_tokens_details":{"cached_tokens":1000000}}`
	const unknown = -1
	for _, tc := range []struct {
		model, usage string
		want         float64
	}{
		{"openai/gpt-5.5", cachedHalf, 5 + 0.5 + 30},
		{"anthropic/claude-sonnet-4-5", cachedHalf, 3 + 0.3 + 15},
		{"gemini-2.5-pro", `{"prompt_tokens":1000000,"completion_tokens":1,"total_tokens":2000000}`, 1.25 + 10},
		{"gpt-5.6-sol", `{"input_tokens":1000000,"input_tokens_details":{"cache_write_tokens":1000000}}`, 6.25},
		{"mine", cachedHalf, 2 + 2},
		{"mine", `{"completion_tokens":1000000,"completion_tokens_details":{"reasoning_tokens":900000}}`, 2},
		{"mine", `{"prompt_tokens":5,"cost":0.25}`, 0.25},
		{"other", `{"prompt_tokens":5,"cost":0.25,"is_byok":true,"cost_details":{"upstream_inference_cost":1}}`, 1.25},
		{"free", cachedHalf, 0},
		{"other", cachedHalf, unknown},
		{"window-only", cachedHalf, unknown},
	} {
		var got answer
		m, err := c.Resolve(tc.model)
		if err != nil || json.Unmarshal([]byte(tc.usage), &got.usage) != nil {
			t.Fatal(tc, err)
		}
		if u := m.bill(Request{}, got); u.Unpriced != (tc.want == unknown) || math.Abs(u.CostUSD-max(tc.want, 0)) > 1e-9 {
			t.Errorf("%s, %s: %+v, want $%v", tc.model, tc.usage, u, tc.want)
		}
	}
}
