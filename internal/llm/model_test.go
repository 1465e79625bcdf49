package llm

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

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
	t.Setenv("SWARM_CUSTOM_HEADERS", "")
	t.Setenv("ANTHROPIC_CUSTOM_HEADERS", "")
	t.Setenv("OLLAMA_API_KEY", "")
	for i, c := range []struct{ model, variable, url, want string }{
		{"openai/a", "OPENAI_BASE_URL", s.URL + "/", "a /v1/responses OPENAI_API_KEY org s"},
		{"anthropic/a", "ANTHROPIC_BASE_URL", host, "a /v1/messages ANTHROPIC_API_KEY"},
		{"anthropic/a", "ANTHROPIC_BASE_URL", host + "/gateway", "a /gateway/v1/messages ANTHROPIC_API_KEY"},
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

func TestGatewaysGetTheirQueryAndHeaders(t *testing.T) {
	var sent *http.Request
	s := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		sent = r
		http.Error(w, "bad key: secret-of-the-gateway", http.StatusUnauthorized)
	}))
	defer s.Close()
	for _, c := range []struct {
		model, uri, header, value string
		env                       []string
	}{
		{"openai/m", "/openai/responses?api-version=preview", "Api-Key", "secret-of-the-gateway",
			[]string{"OPENAI_BASE_URL=" + s.URL + "/openai?api-version=preview", "OPENAI_CUSTOM_HEADERS=api-key: secret-of-the-gateway"}},
		{"m", "/d/chat/completions?api-version=1", "Authorization", "Bearer secret-of-the-gateway",
			[]string{"SWARM_BASE_URL=" + s.URL + "/d/chat/completions?api-version=1", "SWARM_API_KEY=k", "SWARM_CUSTOM_HEADERS=A: b\nAuthorization: Bearer secret-of-the-gateway\n"}},
		{"anthropic/m", "/v1/messages", "Authorization", "Bearer secret-of-the-gateway",
			[]string{"ANTHROPIC_BASE_URL=" + s.URL, "ANTHROPIC_AUTH_TOKEN=secret-of-the-gateway"}},
	} {
		_, err := New(Options{Getenv: getenv(c.env...)}).Complete(t.Context(), ask(c.model))
		wantFailure(t, err, KindRefused, "bad key: [redacted]")
		if sent.RequestURI != c.uri || sent.Header.Get(c.header) != c.value || sent.Header.Get("X-Api-Key") != "" {
			t.Errorf("%s: sent to %s with %v", c.model, sent.RequestURI, sent.Header)
		}
	}
}
