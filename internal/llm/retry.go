package llm

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"math/bits"
	mathrand "math/rand/v2"
	"net/http"
	"strings"
	"time"

	"swarm/protocol/event"
)

// attemptsFor is how often a call may fail in one way before it fails for good.
func attemptsFor(kind Kind) int {
	switch kind {
	case KindRateLimit:
		return 7
	case KindUnavailable:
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
	call := call{endpoint: e, req: req, backoff: c.opts.Backoff, failures: map[Kind]int{}}
	for {
		quirks := quirk(e.learned.Load()) | call.quirks
		got, err := call.attempt(ctx, quirks)
		if err == nil {
			input := max(got.usage.Prompt, got.usage.Input)
			return Reply{Message: got.message, InputTokens: input, Truncated: got.truncated, maxOutput: e.MaxOutput}, nil
		}
		if failure, ok := errors.AsType[*Error](err); ok {
			err = call.prepareRetry(ctx, failure, quirks)
		}
		if err != nil {
			return Reply{}, err
		}
	}
}

// A call is one request on its way through its attempts.
type call struct {
	*endpoint
	req      Request
	backoff  time.Duration
	quirks   quirk // for this call alone
	failures map[Kind]int
	served   int64 // the throttle's count at the last rate limit
}

// attempt sends the request once, within the throttle and the budget.
func (c *call) attempt(ctx context.Context, quirks quirk) (got answer, err error) {
	dialect := c.provider.dialectFor(quirks)
	path, payload := dialect.Encode(c.prepare(c.req, quirks))
	body, err := json.Marshal(payload)
	if err != nil {
		return got, fmt.Errorf("encoding a request to %s: %w", c.Name, err)
	}
	if err := c.throttle.enter(ctx); err != nil {
		return got, err
	}
	defer func() { c.throttle.leave(err == nil) }()

	var used event.Usage
	if c.req.Meter != nil {
		hold, err := c.req.Meter.Reserve(ctx, c.worstCase(len(body)))
		if err != nil {
			return got, err
		}
		defer func() { hold.Settle(used) }()
	}
	dec := dialect.NewDecoder()
	billable, err := c.post(ctx, path, body, !quirks.has(noStreaming), dec)
	got = dec.answer()
	failure, failed := errors.AsType[*Error](err)
	if failed && (failure.Kind == KindRateLimit || failure.Kind == KindQuota) && got.blank() {
		billable = false // a refusal, though it came inside a 200
	}
	if billable {
		used = c.bill(c.req, got)
	}
	if err == nil {
		failure = c.accept(&got, used)
	}
	if failure != nil {
		c.react(failure) // before the deferred calls let others go
		return got, failure
	}
	return got, err
}

// accept checks that a reply is whole, and makes it fit to be sent back.
func (c *call) accept(got *answer, used event.Usage) *Error {
	m := &got.message
	switch {
	case got.refusal != "":
		return &Error{Kind: KindRefused, Message: "the model declined to answer: " + got.refusal}
	case got.blank() && !got.truncated:
		return &Error{Kind: KindUnfinished, Message: "the reply was empty"}
	case !got.finished:
		return &Error{Kind: KindUnfinished, Message: "the reply broke off before its end"}
	case c.provider.name == "ollama" && !used.Estimated && inputWasCut(c.req.inputTokens(), used.InputTokens):
		return &Error{Kind: KindTooLarge, Message: fmt.Sprintf(
			"Ollama read only %d tokens of about %d, the limit of its context. Start it with a larger OLLAMA_CONTEXT_LENGTH",
			used.InputTokens, c.req.inputTokens())}
	}
	m.Role, m.Vendor.Model = RoleAssistant, c.Name
	seen := map[string]bool{"": true}
	for i := range m.ToolCalls {
		if seen[m.ToolCalls[i].ID] {
			m.ToolCalls[i].ID = "call_" + rand.Text()
			m.Vendor.Items = nil // they hold the old ID
		}
		seen[m.ToolCalls[i].ID] = true
	}
	return nil
}

// inputWasCut tells from the token count that a server dropped input without
// saying so: it read far less than was sent, or just filled a usual context size.
func inputWasCut(sent, read int64) bool {
	nextPowerOfTwo := int64(1) << bits.Len64(uint64(read-1))
	return read > 2000 && (sent > 2*read || sent > read+read/8 && nextPowerOfTwo-read < 8)
}

// react completes a failure's message and tells the other callers what concerns them.
func (c *call) react(failure *Error) {
	failure.Model = c.Name
	if len(c.key) >= 8 { // some servers quote the key that they refuse
		failure.Message = strings.ReplaceAll(failure.Message, c.key, "[redacted]")
	}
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
func (c *call) prepareRetry(ctx context.Context, failure *Error, tried quirk) error {
	if q := c.provider.quirkBehind(failure, c.req, tried); q != 0 {
		c.quirks |= q
		if q != noStructuredOutput { // the fault may lie in this one schema
			c.learned.Or(uint32(q))
		}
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

func (c *call) delay(failure *Error) time.Duration {
	backoff := c.backoff << c.failures[failure.Kind]
	return cmp.Or(failure.retryAfter, backoff-mathrand.N(backoff/4+1))
}
