package budget

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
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

func TestTokenCapHoldsAModelPricedAtNothing(t *testing.T) {
	b := New(Caps{USD: 10, Tokens: 1000}, event.Usage{})
	reserve(t, b, Estimate{Tokens: 600}).Settle(event.Usage{InputTokens: 500})
	wantExceeded(t, b, Estimate{Tokens: 600})
}

// admitted starts n calls that never settle, and returns a count of those that have been let through.
func admitted(t *testing.T, m Meter, n int, worst Estimate) func() int {
	var count atomic.Int64
	for range n {
		go func() {
			if _, err := m.Reserve(t.Context(), worst); err == nil {
				count.Add(1)
			}
		}()
	}
	return func() int {
		synctest.Wait()
		return int(count.Load())
	}
}

func TestFirstCallsAreDearUntilAReplyShowsThePrice(t *testing.T) {
	tokens := event.Usage{InputTokens: 100_000} // $1.50 at the dear price
	for name, c := range map[string]struct {
		local, unpriced, estimated bool
		cost                       float64
		want                       int
	}{
		"a local server names no cost": {local: true, unpriced: true, want: 50},
		"a local reply breaks off":     {local: true, unpriced: true, estimated: true, want: 5},
		"a local gateway names a cost": {local: true, cost: 1.5, want: 4},
		"a hosted model is cheap":      {cost: 0.075, want: 4},
		"a hosted model names no cost": {cost: 1.5, estimated: true, want: 4},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				b, worst := New(Caps{USD: 10}, event.Usage{}), Estimate{Model: "m", USD: 2, Guessed: true, Unpriced: c.local}
				first := reserve(t, b, worst)
				count := admitted(t, b, 50, worst)
				if n := count(); n != 4 {
					t.Fatalf("%d more calls before any reply", n)
				}
				used := tokens
				used.CostUSD, used.Unpriced, used.Estimated = c.cost, c.unpriced, c.estimated
				first.Settle(used)
				if n := count(); n != c.want {
					t.Errorf("%d calls after the reply", n)
				}
			})
		})
	}
}

func TestACheapReplyDoesNotOpenTheBudget(t *testing.T) {
	for name, c := range map[string]struct {
		model        string
		cheap, later float64 // the first bill, and the estimate of the calls that follow
		bills, want  int
		cutOff       float64 // what one of those counts as if its bill never comes
	}{
		"like calls":           {"m", 0.0015, 1, 1, 9, 1},
		"far larger calls":     {"m", 0.0015, 5, 1, 1, 5},
		"a router":             {"openrouter/openrouter/auto", 0.0015, 1, 1, 9, 1},
		"a reply from a cache": {"m", 0, 1, 1, 10, 1},
		"a model that is free": {"m", 0, 1, 3, 10, 1},
	} {
		synctest.Test(t, func(t *testing.T) {
			billed := func() *Budget {
				b := New(Caps{USD: 10}, event.Usage{})
				for range c.bills {
					reserve(t, b, Estimate{Model: c.model, USD: 1, Guessed: true}).Settle(event.Usage{InputTokens: 1000, CostUSD: c.cheap})
				}
				return b
			}
			later := Estimate{Model: c.model, USD: c.later, Guessed: true}
			if n := admitted(t, billed(), 50, later)(); n != c.want {
				t.Errorf("%s: %d calls at once", name, n)
			}
			b := billed()
			reserve(t, b, later).Settle(event.Usage{Abandoned: true, Estimated: true})
			if usd := b.Spent().UncertainUSD; math.Abs(usd-c.cutOff) > slack {
				t.Errorf("%s: a call that was cut off counts as $%v", name, usd)
			}
		})
	}
}

func TestAGatewayThatTurnsDearOrDropsRepliesStaysUnderTheCap(t *testing.T) {
	for seed := range uint64(120) {
		synctest.Test(t, func(t *testing.T) {
			random := rand.New(rand.NewPCG(seed, 0))
			b, cheapCalls, drops := New(Caps{USD: 10}, event.Usage{}), int64(random.IntN(100)), seed%2 == 1
			both := drops && seed >= 60   // cheap calls that are dropped then use up the budget
			var served, bill atomic.Int64 // the bill is in millionths of a dollar
			var calls sync.WaitGroup
			for range 256 {
				used := event.Usage{InputTokens: 1000, OutputTokens: 1 + random.Int64N(16_000)}
				lasts, dropped := time.Duration(random.IntN(1000)), drops && random.IntN(3) == 0
				calls.Go(func() {
					h, err := b.Reserve(t.Context(), Estimate{Model: "m", USD: 1.215, Guessed: true, Unpriced: seed%3 == 0})
					if err != nil {
						return
					}
					if used.CostUSD = dearCost(used); served.Add(1) <= cheapCalls && (!drops || both) {
						used.CostUSD /= 100
					}
					bill.Add(int64(used.CostUSD * 1e6))
					if time.Sleep(lasts); dropped {
						used = event.Usage{InputTokens: 1000, Estimated: true, Abandoned: true}
					}
					h.Settle(used)
				})
			}
			calls.Wait()
			if usd := float64(bill.Load()) / 1e6; usd > 10 || usd < 2 && !both {
				t.Errorf("seed %d: billed $%v of $10", seed, usd)
			}
		})
	}
}

func TestCheapRepliesDoNotLetInACallThatMightNotFit(t *testing.T) {
	b, worst := New(Caps{USD: 1.5}, event.Usage{}), Estimate{Model: "m", USD: 1.2, Guessed: true}
	for range 2 {
		reserve(t, b, worst).Settle(event.Usage{InputTokens: 1_000_000, CostUSD: 0.2})
	}
	wantExceeded(t, b, worst)
}

func TestTheUserIsToldOnceThatAPriceWouldLetMoreCallsRun(t *testing.T) {
	for _, guessed := range []bool{true, false} {
		synctest.Test(t, func(t *testing.T) {
			l, worst := &log{}, Estimate{Model: "m", USD: 6, Guessed: guessed}
			m := Logged(New(Caps{USD: 10}, event.Usage{}), l)
			for range 3 {
				h := reserve(t, m, worst)
				time.AfterFunc(time.Second, func() { h.Settle(event.Usage{CostUSD: 0.1}) })
			}
			time.Sleep(2 * time.Second)
			synctest.Wait()
			notices := slices.DeleteFunc(l.events, func(e event.Event) bool { return e.Body.Type() != "notice" })
			if len(notices) > 1 || (len(notices) == 1) != guessed {
				t.Errorf("with a guessed price %v: %d notices", guessed, len(notices))
			}
		})
	}
}

func TestAFirstCallThatMightNotFitWaitsForAProbe(t *testing.T) {
	large := Estimate{Model: "m", USD: 30, Guessed: true, Unpriced: true}
	for name, c := range map[string]struct {
		bill event.Usage // of the probe: $0.0015 at the dear price
		want int
	}{
		"a free server":          {event.Usage{InputTokens: 100, Unpriced: true}, 3},
		"a server with no usage": {event.Usage{InputTokens: 100, Unpriced: true, Estimated: true}, 1},
		"a dear gateway":         {event.Usage{InputTokens: 100, CostUSD: 0.001}, 0},
		"a cheap gateway":        {event.Usage{InputTokens: 100, CostUSD: 0.00001}, 0},
	} {
		synctest.Test(t, func(t *testing.T) {
			b := New(Caps{USD: 1}, event.Usage{})
			if _, err := b.Reserve(t.Context(), large); !errors.Is(err, ErrUnknownPrice) || b.Err() != nil {
				t.Fatalf("%v, %v", err, b.Err())
			}
			reserve(t, b, Estimate{Model: "m", USD: 0.02, Guessed: true, Unpriced: true, Probe: true}).Settle(c.bill)
			if n := admitted(t, b, 3, large)(); n != c.want {
				t.Errorf("%s: %d calls at once", name, n)
			}
		})
	}
}

// A log keeps events, and knows how many are on disk.
type log struct {
	mu     sync.Mutex
	events []event.Event
	synced int
	err    error
}

func (l *log) Emit(b event.Body) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.events = append(l.events, event.Event{Body: b})
}

func (l *log) Sync() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.synced = len(l.events)
	return l.err
}

func TestOnlyCallsInFlightAreWrittenOff(t *testing.T) {
	l := &log{}
	m := Logged(New(Caps{USD: 10}, event.Usage{}), l)
	reserve(t, m, Estimate{USD: 1}).Settle(event.Usage{CostUSD: 0.1})
	reserve(t, m, Estimate{USD: 1}).Settle(event.Usage{})
	reserve(t, m, Estimate{USD: 1, Recorded: true})
	reserve(t, m, Estimate{USD: 2, Guessed: true, Unpriced: true})
	reserve(t, m, Estimate{USD: 3})
	closing := event.WriteOff(l.events[:l.synced])
	if len(closing) != 2 || closing[0].Body.(*event.Usage).CostUSD != 0 || closing[1].Body.(*event.Usage).CostUSD != 3 {
		t.Fatalf("%+v", closing)
	}
	if again := event.WriteOff(append(l.events, closing...)); again != nil {
		t.Errorf("written off twice: %+v", again)
	}
	l.err = errors.New("disk full")
	if _, err := m.Reserve(t.Context(), Estimate{USD: 1}); !errors.Is(err, l.err) {
		t.Errorf("a call that is not on disk: %v", err)
	}
}

// work runs threads of some steps, each of 10 cents, and returns those that finished.
func work(t *testing.T, b *Budget, random *rand.Rand, threads, steps int) (finished []string) {
	var mu sync.Mutex
	var all sync.WaitGroup
	for i := range threads {
		id, pace := fmt.Sprint("t", i+1), time.Second+time.Duration(random.IntN(200))*time.Millisecond
		m, thread := ForThread(Logged(b, &log{}), id)
		all.Go(func() {
			for range steps {
				h, err := m.Reserve(t.Context(), Estimate{USD: 0.4})
				if err != nil {
					thread.End(false)
					return
				}
				time.Sleep(pace)
				h.Settle(event.Usage{CostUSD: 0.1})
			}
			mu.Lock()
			defer mu.Unlock()
			finished = append(finished, id)
			thread.End(true)
		})
	}
	all.Wait()
	return finished
}

func TestTheOldestThreadsFinishWhenMoneyIsShort(t *testing.T) {
	for seed := range uint64(10) {
		synctest.Test(t, func(t *testing.T) {
			random := rand.New(rand.NewPCG(seed, 0))
			short := New(Caps{USD: 10}, event.Usage{})
			if finished := work(t, short, random, 10, 20); len(finished) < 3 || !slices.Contains(finished, "t1") || slices.Contains(finished, "t10") || short.Spent().CostUSD > 10 {
				t.Errorf("seed %d: %v finished for $%.2f", seed, finished, short.Spent().CostUSD)
			}
			if finished := work(t, New(Caps{USD: 20.5}, event.Usage{}), random, 10, 20); len(finished) != 10 {
				t.Errorf("seed %d: with just enough, %v finished", seed, finished)
			}
			began := time.Now()
			if work(t, New(Caps{USD: 90}, event.Usage{}), random, 10, 20); time.Since(began) > 24*time.Second {
				t.Errorf("seed %d: with plenty, threads waited: %s on the test's clock", seed, time.Since(began))
			}
		})
	}
}

func TestWhatCannotWaitIsNotHeldForOlderThreads(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := Logged(New(Caps{USD: 10}, event.Usage{}), &log{})
		older, _ := ForThread(m, "t1")
		younger, thread := ForThread(m, "t2")
		reserve(t, older, Estimate{USD: 4}).Settle(event.Usage{CostUSD: 4})
		if admitted(t, younger, 1, Estimate{USD: 1})() != 0 {
			t.Error("the younger thread got what the older will need")
		}
		reserve(t, younger, Estimate{USD: 1, Underway: true})
		reserve(t, m, Estimate{USD: 1})
		if !thread.End(false) {
			t.Error("its wait was not noted")
		}
	})
}

func TestReportedCostsPriceLaterCalls(t *testing.T) {
	b := New(Caps{USD: 10}, event.Usage{})
	call := Estimate{Model: "m", Unpriced: true}
	reserve(t, b, call).Settle(event.Usage{CostUSD: 4})
	reserve(t, b, call).Settle(event.Usage{CostUSD: 4})
	wantExceeded(t, b, call)
}

func TestAResumeDoesNotTakeAGatewayThatHasBilledForFree(t *testing.T) {
	call := Estimate{Model: "m", USD: 2, Tokens: 100, Guessed: true, Unpriced: true}
	for _, c := range []struct {
		spent     event.Usage
		mayBeFree bool
	}{{event.Usage{CostUSD: 9}, false}, {event.Usage{CostUSD: 9, Unpriced: true}, true}} {
		if _, err := New(Caps{USD: 10}, c.spent).Reserve(t.Context(), call); err == nil || errors.Is(err, ErrUnknownPrice) != c.mayBeFree {
			t.Errorf("after %+v: %v", c.spent, err)
		}
	}
}

func TestAReplyWithNoCostIsDearIfItsServerHasChargedAlsoOnAResume(t *testing.T) {
	paid := event.Usage{Model: "m", InputTokens: 100_000, CostUSD: 0.15}
	for earlier, want := range map[event.Usage]float64{paid: 1.5, {Model: "other", InputTokens: 100_000, CostUSD: 0.15}: 0} {
		b := New(Caps{USD: 10}, earlier)
		b.Recall([]event.Event{{Body: &earlier}})
		reserve(t, b, Estimate{Model: "m", USD: 2, Guessed: true, Unpriced: true}).Settle(event.Usage{InputTokens: 100_000, Unpriced: true})
		if usd := b.Spent().CostUSD - earlier.CostUSD; math.Abs(usd-want) > slack {
			t.Errorf("after a bill for %s: $%v", earlier.Model, usd)
		}
	}
}

func TestFirstCallsThatWereCutOffCountIfTheServerCharges(t *testing.T) {
	worst := Estimate{Model: "m", USD: 2, Guessed: true, Unpriced: true}
	paid, free := event.Usage{Model: "m", InputTokens: 100_000, CostUSD: 1.5}, event.Usage{Model: "m", InputTokens: 100_000, Unpriced: true}
	for name, c := range map[string]struct {
		before, after event.Usage // a reply before the kill, and the first one after it
		want          int         // calls at once from then on
	}{
		"a gateway":                   {after: paid, want: 1},
		"a cheap gateway":             {after: event.Usage{Model: "m", InputTokens: 100_000, CostUSD: 0.15}, want: 1},
		"a free server":               {after: free, want: 50},
		"a gateway that had answered": {before: paid, want: 1},
		"a server that had answered":  {before: free, want: 5},
	} {
		synctest.Test(t, func(t *testing.T) {
			l := &log{}
			killed := Logged(New(Caps{USD: 10}, event.Usage{}), l)
			first := reserve(t, killed, worst)
			for range 3 {
				reserve(t, killed, worst)
			}
			first.Settle(c.before)

			b := New(Caps{USD: 10}, c.before)
			b.Recall(append(l.events, event.WriteOff(l.events)...))
			var probe Hold
			if c.before == (event.Usage{}) {
				probe = reserve(t, b, worst)
			}
			count := admitted(t, b, 50, worst)
			if probe != nil {
				if n := count(); n != 0 {
					t.Errorf("%s: %d calls beside the first", name, n)
				}
				probe.Settle(c.after)
			}
			if n := count(); n != c.want {
				t.Errorf("%s: %d calls at once", name, n)
			}
		})
	}
}
