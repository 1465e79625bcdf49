package llm

import (
	"errors"
	"net/http"
	"testing"
	"time"

	"swarm/internal/budget"
	"swarm/internal/llm/llmtest"
	"swarm/protocol/event"
)

func TestAProbeThatGetsNoReplyFailsItsCall(t *testing.T) {
	for kind, reply := range map[Kind]llmtest.Reply{KindSilent: {Delay: time.Hour}, KindUnavailable: {Status: http.StatusBadGateway}} {
		var settings []string
		if kind == KindSilent {
			settings = append(settings, "SWARM_IDLE_TIMEOUT=50ms")
		}
		c, s := serve(t, "m", replies(reply), settings...)
		req := ask("m")
		req.Meter = budget.New(budget.Caps{USD: 0.1}, event.Usage{})
		_, err := c.Complete(t.Context(), req)
		wantFailure(t, err, kind, "")
		for _, r := range s.Requests() {
			if r.Last == req.Messages[0].Content {
				t.Errorf("%v: the call went out with its price unknown", kind)
			}
		}
	}
}

func TestOnlyTheMakersOwnServersAreTakenToStopOnAHangUp(t *testing.T) {
	c := New(Options{Getenv: getenv("ANTHROPIC_API_KEY=k", "OPENAI_API_KEY=k", "OPENROUTER_API_KEY=k", "OPENAI_BASE_URL=http://127.0.0.1:1")})
	defer c.Close()
	for model, want := range map[string]bool{"anthropic/m": true, "openai/m": false, "openrouter/anthropic/m": false} {
		if e, err := c.endpoint(model); err != nil || e.stopsOnHangUp != want {
			t.Errorf("%s: want %v (%v)", model, want, err)
		}
	}
}

func TestAProbeMustFitUnlessItsServerNeverBills(t *testing.T) {
	for _, c := range []struct {
		model    string
		usd      float64
		requests int
	}{{"m", 0.001, 0}, {"m", 0.01, 2}, {"ollama/m", 0, 2}} {
		client, s := serve(t, c.model, replies(llmtest.Reply{Text: "ok"}))
		req := ask(c.model)
		req.Meter = budget.New(budget.Caps{USD: c.usd}, event.Usage{})
		_, err := client.Complete(t.Context(), req)
		if n := len(s.Requests()); n != c.requests || errors.As(err, new(*budget.ExceededError)) != (n == 0) {
			t.Errorf("%s under $%v: %d requests, %v", c.model, c.usd, n, err)
		}
	}
}
