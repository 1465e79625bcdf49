package forge

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"
	"strconv"
	"sync"
	"time"
)

const (
	answerPatience = time.Minute
	// GitHub asks for a second between writes, and for a minute's rest after a limit that names no wait.
	githubPace, restAfterLimit = time.Second, time.Minute
	longestWait                = 65 * time.Minute
	mostTries                  = 6
)

// transport keeps a forge's client to that forge, and to its rate limits.
type transport struct {
	next http.RoundTripper
	host string
	pace time.Duration
	say  func(format string, args ...any)
}

// nextWrite holds, for each host, when it may be written to. A forge limits its user, whichever repository they write to.
var nextWrite = struct {
	sync.Mutex
	at map[string]time.Time
}{at: map[string]time.Time{}}

// connections are shared by all the repositories of a set.
var connections = sync.OnceValue(func() *http.Transport {
	shared := http.DefaultTransport.(*http.Transport).Clone()
	shared.ResponseHeaderTimeout, shared.MaxIdleConnsPerHost = answerPatience, 16
	return shared
})

func newClient(s Site, say func(string, ...any)) *http.Client {
	t := &transport{next: connections(), host: s.host(), say: say}
	if s.Kind == GitHub {
		t.pace = githubPace
	}
	return &http.Client{Transport: t, CheckRedirect: func(req *http.Request, via []*http.Request) error {
		switch first := via[0]; {
		case req.URL.Host != first.URL.Host || req.URL.Scheme != first.URL.Scheme || len(via) > 5:
			return errors.New("the forge sends swarm to another address, where its token may not go. Correct the remote")
		case req.Method != first.Method: // a write that has become a read would seem to have worked
			return errors.New("the repository has moved. Correct the remote")
		}
		return nil
	}}
}

func (t *transport) RoundTrip(req *http.Request) (*http.Response, error) {
	for try := 1; ; try++ {
		if err := sleep(req.Context(), t.turn(req)); err != nil {
			return nil, err
		}
		resp, err := t.next.RoundTrip(req)
		wait, limited := time.Duration(try)*time.Second, false
		if err == nil {
			if named, is := limitOf(resp); is {
				wait, limited = named, true
			}
		}
		// A POST that has failed may yet have made something, so only its caller can repeat it.
		passing := req.Method != http.MethodPost && (err != nil || resp.StatusCode >= 500) && try < mostTries/2
		if !limited && !passing || try == mostTries || wait > longestWait || req.Context().Err() != nil {
			return resp, err
		}
		if resp != nil {
			_ = resp.Body.Close() // nothing more is wanted of it
		}
		if limited {
			t.say("%s limits how fast swarm may go: waiting %s", t.host, wait.Round(time.Second))
		}
		if err := sleep(req.Context(), wait); err != nil {
			return nil, err
		}
		if req = req.Clone(req.Context()); req.GetBody != nil {
			if req.Body, err = req.GetBody(); err != nil {
				return nil, err
			}
		}
	}
}

// turn returns how long a request must wait for the writes before it.
func (t *transport) turn(req *http.Request) time.Duration {
	if req.Method == http.MethodGet || t.pace == 0 {
		return 0
	}
	nextWrite.Lock()
	defer nextWrite.Unlock()
	wait := max(time.Until(nextWrite.at[t.host]), 0)
	nextWrite.at[t.host] = time.Now().Add(wait + t.pace)
	return wait
}

// limitOf reports whether an answer is a rate limit, and how long that lasts.
func limitOf(resp *http.Response) (time.Duration, bool) {
	if resp.StatusCode != http.StatusForbidden && resp.StatusCode != http.StatusTooManyRequests {
		return 0, false
	}
	if seconds, err := strconv.Atoi(resp.Header.Get("Retry-After")); err == nil {
		return time.Duration(seconds) * time.Second, true
	}
	for _, prefix := range []string{"X-RateLimit-", "RateLimit-"} {
		if reset, err := strconv.ParseInt(resp.Header.Get(prefix+"Reset"), 10, 64); err == nil && resp.Header.Get(prefix+"Remaining") == "0" {
			return max(time.Until(time.Unix(reset, 0)), 0) + time.Second, true
		}
	}
	body, _ := io.ReadAll(io.LimitReader(resp.Body, 1<<20)) // what there is goes to the caller
	_ = resp.Body.Close()
	resp.Body = io.NopCloser(bytes.NewReader(body))
	return restAfterLimit, resp.StatusCode == http.StatusTooManyRequests || bytes.Contains(body, []byte("secondary rate limit"))
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
	return ctx.Err()
}
