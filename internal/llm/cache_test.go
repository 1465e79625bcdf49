package llm

import (
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"swarm/internal/budget"
	"swarm/internal/llm/llmtest"
	"swarm/protocol/event"
)

func opus() *llmtest.Biller {
	return &llmtest.Biller{Input: 5, Output: 25, CacheRead: 0.5, CacheWrite: 6.25}
}

func pages(n int) string { return strings.Repeat("some words ", 400*n) }

// Each reply makes more calls than a marker looks back over.
func TestEachStepReadsAllOfTheLastFromTheCache(t *testing.T) {
	for _, model := range []string{"anthropic/claude-opus-5", "openrouter/anthropic/claude-opus-5", "claude-opus-5"} {
		biller := opus()
		calls := slices.Repeat([]llmtest.Call{{Name: "ls", Arguments: "{}"}}, 25)
		c, _ := serve(t, model, biller.Charge(replies(llmtest.Reply{Thinking: "hmm", Calls: calls})))
		req := withTool(Request{Model: model, Caching: CacheShort, Messages: []Message{System(pages(2)), {Role: RoleUser, Content: "all of us, and me", Shared: 9}}})
		var last, total event.Usage
		for range 4 {
			reply, used := metered(t, c, req)
			if used.CachedTokens != last.InputTokens || used.CachedTokens+used.CacheWriteTokens != used.InputTokens {
				t.Errorf("%s: %+v after %+v", model, used, last)
			}
			last = used
			total.Add(used)
			req.Messages = append(req.Messages, throughJSON(t, reply.Message))
			for _, call := range reply.Message.ToolCalls {
				req.Messages = append(req.Messages, Message{Role: RoleTool, ToolCallID: call.ID, Content: "a.go"})
			}
		}
		if bill := biller.Bill(); !strings.HasPrefix(model, "openrouter") && math.Abs(total.CostUSD-bill.Input-bill.Output) > 1e-9 {
			t.Errorf("%s: $%v for a bill of %+v", model, total.CostUSD, bill)
		}
	}
}

func TestTheFirstOfAFanOutWarmsTheCache(t *testing.T) {
	const model, n = "anthropic/claude-opus-5", 16
	charge := opus().Charge(replies(llmtest.Reply{Text: "ok", Delay: 20 * time.Millisecond}))
	c, _ := serve(t, model, func(r llmtest.Request) llmtest.Reply {
		if r.N == 1 { // so another must take over
			return llmtest.Reply{Status: 500}
		}
		return charge(r)
	})
	meter := budget.New(budget.Caps{USD: 100}, event.Usage{})
	var g errgroup.Group
	for i := range n {
		g.Go(func() error {
			own := Message{Role: RoleUser, Content: pages(3) + fmt.Sprint(i) + pages(1), Shared: len(pages(3))}
			_, err := c.Complete(t.Context(), Request{Model: model, Meter: meter, Messages: []Message{System(pages(2)), own}})
			return err
		})
	}
	err := g.Wait()
	shared := int64(len(pages(5)) / bytesPerToken)
	if u := meter.Spent(); err != nil || u.CacheWriteTokens/10 != shared/10 || u.CachedTokens != (n-1)*u.CacheWriteTokens {
		t.Errorf("%v, %+v; want %d tokens written once, and read by the rest", err, u, shared)
	}
}

func TestTheLongCacheCostsTwiceTheInput(t *testing.T) {
	c, s := serve(t, "anthropic/claude-opus-5", replies(llmtest.Reply{Text: "ok", Usage: llmtest.Usage{Input: 100_000, Written: 100_000}}))
	req := ask("anthropic/claude-opus-5")
	req.Caching = CacheLong
	if _, u := metered(t, c, req); u.CostUSD != 1 {
		t.Errorf("%+v", u)
	}
	wantBody(t, s.Requests()[0], `"ttl":"1h"`)
}

func TestRequestsThatBeginAlikeShareACacheKey(t *testing.T) {
	for model, field := range map[string]string{"openai/gpt-6-sol": "prompt_cache_key", "gpt-6-sol": "prompt_cache_key", "openrouter/a/b": "session_id"} {
		c, s := serve(t, model, replies(llmtest.Reply{Text: "ok"}))
		var keys []string
		for i, system := range []string{"a", "a", "b"} {
			complete(t, c, Request{Model: model, Messages: []Message{System(system), User(fmt.Sprint(i))}})
			var body map[string]json.RawMessage
			if err := json.Unmarshal(s.Requests()[i].Body, &body); err != nil {
				t.Fatal(err)
			}
			keys = append(keys, string(body[field]))
		}
		if keys[0] == "" || keys[0] != keys[1] || keys[0] == keys[2] {
			t.Errorf("%s: %q", model, keys)
		}
	}
	c, s := serve(t, "m", replies(llmtest.Reply{Text: "ok"}))
	complete(t, c, Request{Model: "m", Caching: CacheShort, Messages: []Message{System("a"), User("b")}})
	wantBody(t, s.Requests()[0], "!cache", "!session")
}
