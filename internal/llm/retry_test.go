package llm

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/sync/errgroup"

	"swarm/internal/budget"
	"swarm/internal/llm/llmtest"
	"swarm/protocol/event"
)

func TestRetryAfterIsObeyed(t *testing.T) {
	for _, status := range []int{429, 503} {
		c, _ := serve(t, "m", replies(llmtest.Reply{Status: status, Header: http.Header{"Retry-After-Ms": {"200"}}}, llmtest.Reply{Text: "ok"}))
		start := time.Now()
		if complete(t, c, ask("m")); time.Since(start) < 200*time.Millisecond {
			t.Errorf("a %d was retried after %s", status, time.Since(start))
		}
	}
	for value, want := range map[string]time.Duration{"2": 2 * time.Second, "0.5": time.Second / 2, "soon": 0, "Mon, 02 Jan 2006 15:04:05 GMT": 0} {
		if got := retryAfter(http.Header{"Retry-After": {value}}); got != want {
			t.Errorf("Retry-After: %s is %s", value, got)
		}
	}
}

func TestRateLimitPausesOtherCallers(t *testing.T) {
	c, s := serve(t, "m", replies(llmtest.Reply{Status: 429, Header: http.Header{"Retry-After": {"300"}}}, llmtest.Reply{Text: "ok"}))
	e, err := c.endpoint("m")
	if err != nil {
		t.Fatal(err)
	}
	limited := call{endpoint: e, req: ask("m"), failures: map[Kind]int{}}
	_, err = limited.attempt(t.Context(), 0)
	wantFailure(t, err, KindRateLimit, "429")

	ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
	defer cancel()
	if _, err := c.Complete(ctx, ask("another-model")); !errors.Is(err, context.DeadlineExceeded) || len(s.Requests()) != 1 {
		t.Errorf("a call during the pause: %v, after %d requests", err, len(s.Requests()))
	}
}

func TestThrottleHalvesCallsAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		th := newThrottle()
		th.running = 8
		for range 8 {
			th.pause(time.Second)
			th.leave(false)
		}
		for range 8 {
			go th.enter(t.Context()) //nolint:errcheck // those still waiting end with the test
		}
		time.Sleep(2 * time.Second)
		if synctest.Wait(); th.running != 4 {
			t.Errorf("%d calls run at once, want 4", th.running)
		}
	})
}

func TestSilentStreamTimesOut(t *testing.T) {
	s := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprint(w, sse(says("a")))
		for r.Context().Err() == nil {
			fmt.Fprint(w, ": still here\n\n")
			w.(http.Flusher).Flush()
			time.Sleep(time.Millisecond)
		}
	}))
	defer s.Close()
	defer s.CloseClientConnections()
	c := New(Options{Getenv: getenv("SWARM_BASE_URL="+s.URL, "SWARM_IDLE_TIMEOUT=50ms"), Backoff: time.Millisecond})
	_, err := c.Complete(t.Context(), ask("m"))
	wantFailure(t, err, KindSilent, "nothing for 50ms")
}

func TestBrokenCallsAreCharged(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	c, _ := serve(t, "gpt-4o", func(r llmtest.Request) llmtest.Reply {
		switch r.N {
		case 1:
			return llmtest.Reply{Status: 500}
		case 2:
			return llmtest.Reply{Text: strings.Repeat("text", 500), Cut: true}
		}
		cancel()
		return llmtest.Reply{Delay: time.Hour}
	})
	meter := budget.New(budget.Caps{USD: 10}, event.Usage{})
	_, err := c.Query(ctx, Query{Model: "gpt-4o", Context: strings.Repeat("text", 1000), Meter: meter})
	u := meter.Spent()
	if !errors.Is(err, context.Canceled) || !u.Estimated || u.InputTokens/100 != 20 || u.OutputTokens/100 != 5 || u.CostUSD < 0.01 {
		t.Errorf("%v, %+v; want the input twice and the cut reply once", err, u)
	}
}

func TestQuotaStopsTheBudget(t *testing.T) {
	c, s := serve(t, "m", replies(llmtest.QuotaReply(), llmtest.Reply{Text: "ok"}))
	q := Query{Model: "m", Instruction: "hi", Meter: budget.New(budget.Caps{USD: 10}, event.Usage{})}
	for range 2 {
		if _, err := c.Query(t.Context(), q); !errors.As(err, new(*budget.ExceededError)) || !strings.Contains(err.Error(), "quota") {
			t.Error(err)
		}
	}
	if n := len(s.Requests()); n != 1 {
		t.Errorf("%d requests", n)
	}
}

// Each wave is answered only once all of it has arrived, and each body ends a little after [DONE].
func TestWavesOf256RunAtOnceAndReuseConnections(t *testing.T) {
	const calls, waves = 256, 4
	var arrived sync.WaitGroup
	var connections sync.Map
	s := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		connections.Store(r.RemoteAddr, true)
		arrived.Done()
		arrived.Wait()
		fmt.Fprint(w, sse(says("a"), stop, done))
		w.(http.Flusher).Flush()
		time.Sleep(5 * time.Millisecond)
	}))
	defer s.Close()
	c := New(Options{Getenv: getenv("SWARM_BASE_URL=" + s.URL)})
	defer c.Close()
	for range waves {
		arrived.Add(calls)
		var g errgroup.Group
		for range calls {
			g.Go(func() error {
				_, err := c.Complete(t.Context(), ask("m"))
				return err
			})
		}
		if err := g.Wait(); err != nil {
			t.Fatal(err)
		}
	}
	opened := 0
	connections.Range(func(_, _ any) bool { opened++; return true })
	if opened > 3*calls { // 256 when idle; a starved server can miss drainTime
		t.Errorf("%d connections for %d waves of %d", opened, waves, calls)
	}
}

func BenchmarkQuery(b *testing.B) {
	s := llmtest.Start(replies(llmtest.Reply{Text: "ok"}))
	defer s.Close()
	c := New(Options{Getenv: s.Getenv})
	b.SetParallelism(16)
	b.RunParallel(func(pb *testing.PB) {
		for pb.Next() {
			if _, err := c.Query(b.Context(), Query{Model: "m", Instruction: "hi"}); err != nil {
				b.Error(err)
			}
		}
	})
	b.ReportMetric(float64(s.Connections()), "connections")
}
