package acp

import (
	"encoding/json"
	"math"
	"testing"

	sdk "github.com/coder/acp-go-sdk"

	"swarm/protocol/event"
)

func TestEachAgentsTokensMeanTheSame(t *testing.T) {
	want := event.Usage{InputTokens: 1000, CachedTokens: 400, OutputTokens: 50, ReasoningTokens: 30}
	for agent, text := range map[string]string{
		"codex":    `{"inputTokens":600,"cachedReadTokens":400,"outputTokens":50,"thoughtTokens":30,"totalTokens":1050}`,
		"opencode": `{"inputTokens":600,"cachedReadTokens":400,"outputTokens":20,"thoughtTokens":30,"totalTokens":1050}`,
		"gemini":   `{"inputTokens":1000,"cachedReadTokens":400,"outputTokens":20,"thoughtTokens":30,"totalTokens":1020}`,
	} {
		var usage sdk.Usage
		if err := json.Unmarshal([]byte(text), &usage); err != nil {
			t.Fatal(err)
		}
		if got := tokensOf(&usage); got != want {
			t.Errorf("%s: %+v", agent, got)
		}
	}
}

func TestWhatIsBooked(t *testing.T) {
	call := event.Usage{InputTokens: 100}
	for name, c := range map[string]struct {
		report func(*tally)
		want   float64
	}{
		"the reported cost, and not the guess": {func(t *tally) { t.call("a", "m", call); t.total("s", 0.4); t.endTurn(nil) }, 0.4},
		"a call that is reported twice":        {func(t *tally) { t.call("a", "m", call); t.call("a", "", call); t.cancel(); t.endTurn(nil) }, 1},
		"a cost that comes after the turn":     {func(t *tally) { t.call("a", "m", call); t.cancel(); t.endTurn(nil); t.total("s", 1.5) }, 1.5},
		"paid calls, and then their total":     {func(t *tally) { t.paidCall("a", event.Usage{CostUSD: 2}); t.total("s", 2); t.endTurn(nil) }, 2},
		"a cost of nothing":                    {func(t *tally) { t.size(100); t.total("s", 0); t.endTurn(nil) }, 0},
		"the turn's tokens, and not its sizes": {func(t *tally) { t.size(500); t.endTurn(&sdk.Usage{InputTokens: 100}) }, 1},
		"the sizes, if there is nothing else":  {func(t *tally) { t.size(100); t.step(); t.size(100); t.cancel(); t.endTurn(nil) }, 2},
		"the call that a cancel cuts off":      {func(t *tally) { t.step(); t.size(100); t.cancel(); t.endTurn(nil) }, 2},
		"the text, if there are no sizes":      {func(t *tally) { t.read(300); t.step(); t.read(3000); t.wrote(600); t.endTurn(nil) }, 101 + 2 + 113},
		"a call that is reported after it":     {func(t *tally) { t.step(); t.size(100); t.cancel(); t.size(100); t.endTurn(nil) }, 2},
	} {
		tally := &tally{totals: map[sdk.SessionId]float64{}, charge: func(_ string, u event.Usage) event.Usage {
			u.CostUSD = float64(u.InputTokens+u.OutputTokens) / 100
			return u
		}}
		if c.report(tally); math.Abs(tally.due.CostUSD-c.want) > 1e-9 {
			t.Errorf("%s: $%g, want $%g", name, tally.due.CostUSD, c.want)
		}
	}
}
