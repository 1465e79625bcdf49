package llm

import (
	"context"
	"errors"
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
		"a dropped connection":            {llmtest.Reply{Text: "Half a reply", Cut: true}, true},
		"a stream that ends early":        {llmtest.Reply{Raw: word}, true},
		"a stream cut in mid-line":        {llmtest.Reply{Raw: word + `data: {"cho`}, true},
		"a reply that ends in good order": {llmtest.Reply{Text: "Whole"}, false},
		"an error of the server's":        {llmtest.Reply{Raw: word + failure}, false},
		"a refusal":                       {llmtest.Reply{Status: http.StatusGatewayTimeout}, false},
	} {
		client, _ := serve(t, "claude-unlisted", replies(c.first, llmtest.Reply{Text: "ok"}))
		_, used := metered(t, client, ask("claude-unlisted"))
		const reserved = DefaultMaxOutputTokens * budget.DearOutput / 1e6
		if used.CostUSD > 0.01 || c.counted != (used.UncertainUSD >= reserved) {
			t.Errorf("%s: %+v", name, used)
		}
	}
}

func TestAServerThatHasStoppedCountsTheReasoningThatItHadTimeFor(t *testing.T) {
	half, long := answer{message: Message{Content: "Half"}}, 10*time.Second
	for name, c := range map[string]struct {
		got       answer
		err       error
		took      time.Duration
		usd       float64
		abandoned bool
	}{
		"Ctrl-C":                        {half, context.Canceled, long, 0.3, false},
		"Ctrl-C much later":             {half, context.Canceled, time.Hour, 1, false},
		"overloaded in mid-reply":       {half, &Error{Kind: KindOverloaded}, long, 0.3, false},
		"overloaded at once":            {answer{}, &Error{Kind: KindOverloaded}, long, 0, false},
		"a reply with no usage":         {answer{finished: true}, nil, long, 0.3, false},
		"a reply with its usage":        {answer{finished: true, usage: wireUsage{Completion: 5}}, nil, long, 0, false},
		"a broken connection":           {half, &Error{Kind: KindUnavailable, lost: true}, long, 0, true},
		"a proxy's error, after a wait": {answer{}, &Error{Kind: KindUnavailable, Status: http.StatusBadGateway}, long, 0, true},
	} {
		e := &endpoint{Model: Model{Price: flatPrice(0, 100)}, stopsOnHangUp: true}
		attempt := call{endpoint: e, req: ask("m"), sent: outgoing{maxOutput: 10_000}}
		failure, _ := errors.AsType[*Error](c.err)
		used := attempt.charge(c.got, failure == nil || failure.Status == 0, c.err, c.took)
		if math.Abs(used.UncertainUSD-c.usd) > 0.01 || used.Abandoned != c.abandoned {
			t.Errorf("%s: %+v", name, used)
		}
	}
}
