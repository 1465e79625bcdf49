package llm

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"swarm/internal/budget"
	"swarm/internal/text"
)

// A Kind says how a call failed, and so whether to try again.
type Kind int

const (
	KindRefused     Kind = iota // the same request would fail again
	KindUnavailable             // a server's error or a broken connection
	KindRateLimit               // too many requests for now
	KindQuota                   // no credit left
	KindTooLarge                // the input does not fit the model's window
	KindSilent                  // nothing came for too long
	KindUnfinished              // the reply was empty, or ended before its end
	KindBadAnswer               // the answer met the output cap, or does not fit its schema
	KindOverloaded              // the provider has no capacity for now
	KindBadCall                 // the model's tool call came as text, or the server rejected it
)

// An Error is a failed model call. One of KindQuota is also a *budget.ExceededError.
type Error struct {
	Kind    Kind
	Model   string
	Status  int    // the HTTP status, if there was one
	Message string // in the provider's words, where it gave any

	retryAfter time.Duration
	lost       bool // the connection failed, so the server may be writing the reply still
}

func (e *Error) Error() string {
	prefix := e.Model + ": "
	if e.Kind == KindQuota {
		prefix += "the provider's quota has run out: "
	}
	if e.Status != 0 {
		prefix += fmt.Sprintf("HTTP %d: ", e.Status)
	}
	return prefix + e.Message
}

func (e *Error) Unwrap() error {
	if e.Kind != KindQuota {
		return nil
	}
	return &budget.ExceededError{Reason: e.Error()}
}

// longestWait is the longest Retry-After that is waited out. A longer one is a spent quota.
const longestWait = 10 * time.Minute

// statusOverloaded is Anthropic's.
const statusOverloaded = 529

// providerError reads an error's body. Inside a stream there is no status, which is then 0.
func providerError(status int, header http.Header, body []byte) *Error {
	message, code := errorText(body)
	if status == 0 && code >= 400 && code < 600 {
		status = code
	}
	e := &Error{
		Status: status, Message: cmp.Or(message, http.StatusText(status), "the provider gave no reason"),
		retryAfter: cmp.Or(retryAfter(header), retryDelay(body)),
	}
	has := containsAny(string(body))
	limited := status == http.StatusTooManyRequests || has("rate_limit")
	switch {
	case has("failed_generation", "tool_use_failed", "malformed_function_call", "parsing tool call", "parse tool call", "failed to parse input at"):
		e.Kind = KindBadCall // first, since the body quotes the model, which may have written anything
	case has("in_flight_budget_exhausted"): // OpenRouter holds credit for each call until it ends
		e.Kind = KindRateLimit
	case limited && has("request too large"): // it is over the limit for a whole minute by itself
		e.Kind = KindTooLarge
	case status == http.StatusPaymentRequired,
		has("insufficient_quota", "billing_hard_limit", "credit balance is too low", "insufficient credits", "insufficient balance",
			"api usage limits", "spend_limit_reached", "budget_exceeded", "key limit exceeded"),
		limited && (e.retryAfter > longestWait || has("perday", "per-day", "usage_limit_reached")):
		e.Kind = KindQuota
	case status == statusOverloaded,
		(limited || status == 0 || status >= 500) && has("overloaded", "no capacity", "high demand", "check quota", "loading model"):
		e.Kind = KindOverloaded
	// Gemini calls its limit for a minute a quota too, but then says when to come back.
	case limited && has("quota") && e.retryAfter == 0 && !has("perminute", "per minute"):
		e.Kind = KindQuota
	case limited:
		e.Kind = KindRateLimit
	case status == http.StatusRequestEntityTooLarge,
		has("context_length_exceeded", "context length", "context window", "context size", "context limit", "prompt is too long",
			"request_too_large", "maximum number of tokens allowed"):
		e.Kind = KindTooLarge
	case status >= 500, status == http.StatusRequestTimeout, status == http.StatusConflict, status == 0 && !has("invalid_"):
		e.Kind = KindUnavailable
	}
	return e
}

// containsAny returns a test for whether s holds any of some lower-case phrases.
func containsAny(s string) func(...string) bool {
	s = strings.ToLower(s)
	return func(phrases ...string) bool {
		return slices.ContainsFunc(phrases, func(p string) bool { return strings.Contains(s, p) })
	}
}

// errorText finds the message and any numeric code in the shapes that servers
// use: a string, {"message"}, and either inside {"error"}, {"detail"} or an array.
func errorText(body []byte) (message string, code int) {
	var (
		list   []json.RawMessage
		object struct {
			Error, Detail, Code json.RawMessage
			Message             string
			Metadata            struct{ Raw string } // OpenRouter quotes its upstream here
		}
	)
	switch {
	case json.Unmarshal(body, &message) == nil:
	case json.Unmarshal(body, &list) == nil && len(list) > 0:
		return errorText(list[0])
	case json.Unmarshal(body, &object) != nil:
		message = string(body)
	case object.Message != "":
		message = object.Message + " " + object.Metadata.Raw
		code, _ = strconv.Atoi(strings.Trim(string(object.Code), `"`)) // often a word instead
	case present(object.Error):
		return errorText(object.Error)
	case present(object.Detail):
		return errorText(object.Detail)
	default:
		message = string(body)
	}
	return text.Clip(strings.Join(strings.Fields(message), " "), 1000), code
}

// present reports whether a JSON field was there and not null.
func present(raw json.RawMessage) bool {
	return len(raw) > 0 && string(raw) != "null"
}

// retryDelay finds the wait that Gemini gives in an error's body.
func retryDelay(body []byte) time.Duration {
	found := regexp.MustCompile(`(?:retryDelay\W+|[Rr]etry in )([\d.]+m?s)`).FindSubmatch(body)
	if found == nil {
		return 0
	}
	d, _ := time.ParseDuration(string(found[1])) // 0 leaves it to the backoff
	return d
}

func retryAfter(h http.Header) time.Duration {
	if d, err := time.ParseDuration(h.Get("Retry-After-Ms") + "ms"); err == nil {
		return max(d, 0)
	}
	if d, err := time.ParseDuration(h.Get("Retry-After") + "s"); err == nil {
		return max(d, 0)
	}
	if at, err := http.ParseTime(h.Get("Retry-After")); err == nil {
		return max(time.Until(at), 0)
	}
	return 0
}
