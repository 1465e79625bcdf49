package llm

import (
	"context"
	"math"
	"net/http"
	"testing"
	"time"

	"swarm/internal/budget"
	"swarm/internal/llm/llmtest"
)

func TestACallWhoseBillNeverCameCountsAsItsReservation(t *testing.T) {
	const word = `data: {"choices":[{"delta":{"content":"Half"}}]}` + "\n\n"
	const failure = `data: {"error":{"code":502,"message":"upstream failed"}}` + "\n\n"
	for name, c := range map[string]struct {
		first   llmtest.Reply
		counted bool
	}{
		"a dropped connection":       {llmtest.Reply{Text: "Half a reply", Cut: true}, true},
		"a stream that ends early":   {llmtest.Reply{Raw: word}, true},
		"a stream cut in mid-line":   {llmtest.Reply{Raw: word + `data: {"cho`}, true},
		"an error in mid-reply":      {llmtest.Reply{Raw: word + failure}, true},
		"a proxy that stops waiting": {llmtest.Reply{Status: http.StatusGatewayTimeout}, true},
		"an error before any reply":  {llmtest.Reply{Raw: failure}, false},
		"a refusal":                  {llmtest.Reply{Status: http.StatusServiceUnavailable}, false},
	} {
		client, _ := serve(t, "claude-unlisted", replies(c.first, llmtest.Reply{Text: "ok"}))
		_, used := metered(t, client, ask("claude-unlisted"))
		const reserved = DefaultMaxOutputTokens * budget.DearOutput / 1e6
		if used.CostUSD > 0.01 || c.counted != (used.UncertainUSD > 0) || c.counted && used.UncertainUSD < reserved {
			t.Errorf("%s: %+v", name, used)
		}
	}
}

func TestAStreamThatStopsCountsTheReasoningThatItHadTimeFor(t *testing.T) {
	e := &endpoint{Model: Model{Price: flatPrice(0, 100)}, stopsOnHangUp: true}
	for _, c := range []struct {
		err       error
		took      time.Duration
		usd       float64
		abandoned bool
	}{
		{context.Canceled, 10 * time.Second, 0.3, false},
		{context.Canceled, time.Hour, 1, false},
		{&Error{Kind: KindOverloaded}, 10 * time.Second, 0.3, false},
		{&Error{Kind: KindUnavailable, lost: true}, 10 * time.Second, 0, true}, // the server may not have noticed
	} {
		attempt := call{endpoint: e, req: ask("m"), sent: outgoing{maxOutput: 10_000}}
		used := attempt.charge(answer{message: Message{Content: "Half"}}, c.err, c.took)
		if math.Abs(used.UncertainUSD-c.usd) > 0.01 || used.Abandoned != c.abandoned {
			t.Errorf("%v after %s: %+v", c.err, c.took, used)
		}
	}
}
