package llm

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"time"

	"swarm/internal/budget"
	"swarm/protocol/event"
)

// attemptsFor is how often a call may fail in one way before it fails for good.
func attemptsFor(kind Kind) int {
	switch kind {
	case KindOverloaded:
		return 24 // some eight minutes
	case KindRateLimit:
		return 9 // over a minute, which is what most limits are counted in
	case KindUnavailable, KindBadCall:
		return 4
	case KindSilent, KindUnfinished:
		return 2
	default:
		return 1
	}
}

// Complete returns the model's next message. It fails with an *Error, an error
// from Resolve or the Meter, or the context's error.
func (c *Client) Complete(ctx context.Context, req Request) (Reply, error) {
	e, err := c.endpoint(req.Model)
	if err != nil {
		return Reply{}, err
	}
	if size := req.inputTokens(); size > e.inputLimit {
		return Reply{}, &Error{Kind: KindTooLarge, Model: e.Name, Message: fmt.Sprintf(
			"the input is about %d tokens, and the model's limit is %d tokens (about %d bytes). Nothing was sent; split it into smaller parts",
			size, e.inputLimit, e.inputLimit*bytesPerToken)}
	}
	req.Effort = cmp.Or(req.Effort, c.opts.Effort)
	call := call{endpoint: e, req: req, backoff: c.opts.Backoff, maxOutput: e.MaxOutput, failures: map[Kind]int{}}
	call.afterTools = len(req.Messages) > 0 && req.Messages[len(req.Messages)-1].Role == RoleTool
	for {
		quirks := quirk(e.learned.Load()) | call.quirks
		got, err := call.attempt(ctx, quirks)
		if err == nil {
			input := max(got.usage.Prompt, got.usage.Input)
			return Reply{Message: got.message, InputTokens: input, Truncated: got.truncated, maxOutput: call.sent.maxOutput}, nil
		}
		if errors.Is(err, budget.ErrUnknownPrice) {
			err = call.learnPrice(ctx, quirks)
		}
		if failure, ok := errors.AsType[*Error](err); ok {
			err = call.prepareRetry(ctx, failure)
		}
		if err != nil {
			return Reply{}, err
		}
	}
}

// A call is one request on its way through its attempts.
type call struct {
	*endpoint
	req        Request
	backoff    time.Duration
	quirks     quirk // for this call alone, as is maxOutput
	maxOutput  int64
	sent       outgoing // by the last attempt
	afterTools bool     // the caller's history ends in tool results
	reminded   bool     // req has messages that the caller's history lacks
	failures   map[Kind]int
	served     int64 // the throttle's count at the last rate limit
	probe      bool  // it only asks whether the server charges
	billed     bool  // the last attempt has used tokens, and was not cut off
}

// attempt sends the request once. It waits for the budget first, since that
// wait may be long, and older threads must not need anything that it holds.
func (c *call) attempt(ctx context.Context, quirks quirk) (got answer, err error) {
	dialect := c.provider.dialectFor(quirks)
	c.sent = c.prepare(c.req, min(c.maxOutput, c.outputCap.Load()), quirks)
	path, payload := dialect.Encode(c.sent)
	body, err := json.Marshal(payload)
	if err != nil {
		return got, fmt.Errorf("encoding a request to %s: %w", c.Name, err)
	}
	var used event.Usage
	if c.req.Meter != nil {
		worst := c.worstCase(c.sent, body)
		if c.probe {
			worst = c.asProbe(worst)
		}
		hold, err := c.req.Meter.Reserve(ctx, worst)
		if err != nil {
			return got, err
		}
		defer func() { hold.Settle(used) }()
	}
	warmed := c.awaitWarmCache(ctx, c.req)
	defer func() { warmed(false) }()
	if err := c.throttle.enter(ctx); err != nil {
		return got, err
	}
	defer func() { c.throttle.leave(err == nil) }()

	dec, began := dialect.NewDecoder(), time.Now()
	billable, err := c.post(ctx, dialect, path, body, !quirks.has(noStreaming), dec, func() { warmed(true) })
	got = dec.answer()
	used = c.charge(got, billable, err, time.Since(began))
	c.billed = used != event.Usage{} && !used.Abandoned
	failure, _ := errors.AsType[*Error](err)
	if err == nil {
		failure = c.accept(ctx, &got, used)
	}
	if failure != nil {
		c.react(failure) // before the deferred calls let others go
		return got, failure
	}
	return got, err
}

// react completes a failure's message and tells the other callers what concerns them.
func (c *call) react(failure *Error) {
	failure.Model = c.Name
	failure.Message = c.redact(failure.Message)
	switch {
	case failure.Kind == KindQuota && c.req.Meter != nil:
		c.req.Meter.Stop(failure.Error())
	case failure.Kind == KindRateLimit:
		if served := c.throttle.served.Load(); served != c.served { // others get through, so this call will too
			c.served, c.failures[KindRateLimit] = served, 0
		}
		c.throttle.pause(c.delay(failure))
	case failure.Status == http.StatusUnauthorized:
		failure.Message += " (check " + c.keyVar + ")"
	}
}

// prepareRetry returns nil once the call may be tried again.
func (c *call) prepareRetry(ctx context.Context, failure *Error) error {
	if c.adapt(failure) {
		return nil
	}
	delay := c.delay(failure)
	c.failures[failure.Kind]++
	if c.failures[failure.Kind] >= attemptsFor(failure.Kind) || delay > longestWait {
		return failure
	}
	switch failure.Kind {
	case KindUnfinished:
		c.quirks |= noStreaming
		return nil
	case KindBadCall:
		if len(c.req.Tools) > 0 && !c.reminded {
			c.remind(badCallNote)
		}
		return nil
	case KindRateLimit:
		return nil // the throttle waits
	}
	select {
	case <-time.After(delay):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// adapt changes the request to suit a server that refused it, and reports whether it could.
func (c *call) adapt(failure *Error) bool {
	if limit, always := lowerCap(failure, c.sent); limit > 0 {
		if c.maxOutput = limit; always {
			c.outputCap.Store(limit)
		}
		return true
	}
	if q := c.provider.quirkBehind(failure, c.req, c.sent.quirks); q != 0 {
		c.quirks |= q
		c.learned.Or(uint32(q &^ ofOneCall))
		return true
	}
	return c.refusesEffort(failure, c.sent.Effort)
}

func (c *call) delay(failure *Error) time.Duration {
	backoff := min(c.backoff<<c.failures[failure.Kind], 60*c.backoff)
	return cmp.Or(failure.retryAfter, backoff-rand.N(backoff/4+1))
}
