package budget

import (
	"context"
	"errors"
	"math/rand/v2"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"swarm/protocol/event"
)

func reserve(t *testing.T, m Meter, worst Estimate) Hold {
	t.Helper()
	h, err := m.Reserve(t.Context(), worst)
	if err != nil {
		t.Fatal(err)
	}
	return h
}

func wantExceeded(t *testing.T, m Meter, worst Estimate) {
	t.Helper()
	if _, err := m.Reserve(t.Context(), worst); !errors.As(err, new(*ExceededError)) {
		t.Fatalf("Reserve(%+v) = %v, want a refusal", worst, err)
	}
}

func TestManyCallsAtOnceNeverOvershoot(t *testing.T) {
	for seed := range uint64(30) {
		synctest.Test(t, func(t *testing.T) {
			random := rand.New(rand.NewPCG(seed, 0))
			b := New(Caps{USD: 1}, event.Usage{})
			var calls sync.WaitGroup
			for range 256 {
				worst := random.Float64() / 5
				cost, lasts := worst*random.Float64(), time.Duration(random.IntN(1000))
				patience := time.Duration(random.IntN(20000))
				calls.Go(func() {
					ctx, cancel := context.WithTimeout(t.Context(), patience)
					defer cancel()
					if h, err := b.Reserve(ctx, Estimate{USD: worst}); err == nil {
						time.Sleep(lasts)
						h.Settle(event.Usage{CostUSD: cost})
					}
				})
			}
			calls.Wait()
			if spent := b.Spent().CostUSD; spent > 1 || spent < 0.8 || b.Err() == nil {
				t.Errorf("seed %d: spent $%v of $1, and stopped with %v", seed, spent, b.Err())
			}
		})
	}
}

func TestCallWaitsForOthersToSettle(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := New(Caps{USD: 1}, event.Usage{})
		first := reserve(t, b, Estimate{USD: 0.7})
		admitted := false
		go func() {
			_, err := b.Reserve(t.Context(), Estimate{USD: 0.7})
			admitted = err == nil
		}()
		if synctest.Wait(); admitted {
			t.Fatal("two calls of $0.70 were admitted at once")
		}
		first.Settle(event.Usage{CostUSD: 0.1})
		if synctest.Wait(); !admitted {
			t.Fatal("the second call was not admitted once it fitted")
		}
	})
}

func TestNothingStartsAfterARefusal(t *testing.T) {
	b := New(Caps{USD: 1}, event.Usage{CostUSD: 0.9})
	wantExceeded(t, b, Estimate{USD: 0.2})
	wantExceeded(t, b, Estimate{USD: 0.001})
}

func TestStopRefusesThoseWaiting(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := New(Caps{USD: 1}, event.Usage{})
		reserve(t, b, Estimate{USD: 1})
		time.AfterFunc(time.Second, func() { b.Stop("no credit") })
		wantExceeded(t, b, Estimate{USD: 1})
		if b.Err().Error() != "no credit" {
			t.Error(b.Err())
		}
	})
}

func TestTokenCapStandsInForAnUnknownPrice(t *testing.T) {
	b := New(Caps{USD: 10, Tokens: 1000}, event.Usage{})
	reserve(t, b, Estimate{USD: 1, Tokens: 5000}).Settle(event.Usage{CostUSD: 1, InputTokens: 5000})
	reserve(t, b, Estimate{Unpriced: true, Tokens: 600}).Settle(event.Usage{Unpriced: true, InputTokens: 500})
	wantExceeded(t, b, Estimate{Unpriced: true, Tokens: 600})

	wantExceeded(t, New(Caps{USD: 10, Tokens: 1000, TokensExplicit: true}, event.Usage{}), Estimate{USD: 1, Tokens: 5000})
}

func TestChosenBudgetRefusesAnUnknownPrice(t *testing.T) {
	_, err := New(Caps{USD: 1, USDExplicit: true}, event.Usage{}).Reserve(t.Context(), Estimate{Model: "m", Unpriced: true})
	if !errors.As(err, new(*UnpricedError)) {
		t.Fatal(err)
	}
}

func TestReportedCostsPriceLaterCalls(t *testing.T) {
	b := New(Caps{USD: 10}, event.Usage{})
	call := Estimate{Model: "m", Unpriced: true}
	reserve(t, b, call).Settle(event.Usage{CostUSD: 4})
	reserve(t, b, call).Settle(event.Usage{CostUSD: 4})
	wantExceeded(t, b, call)
}
