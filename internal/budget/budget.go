// Package budget keeps a run's spend under its caps.
//
// Before a model call, the caller reserves the most that the call could cost.
// Afterwards it settles for what the call did cost. The invariant is
//
//	spent + reserved <= cap
//
// so any number of calls at once cannot overshoot. A call that fits only once
// others have settled waits for them. A call that would not fit even then is
// refused, and so is every call after it: a run that has met its cap starts
// nothing more, and can be resumed with a higher one.
//
// A reservation is in the log before its call is made (meter.go). When money is
// short the oldest threads get it (thread.go). A model with no known price is
// reserved at a dear one, unless it is local and names no cost (guess.go).
package budget

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"swarm/internal/config"
	"swarm/protocol/event"
)

// A Meter admits model calls. Its arguments are plain data, so that it can be
// relayed between machines.
type Meter interface {
	// Reserve blocks until the call may start. It fails with an *ExceededError,
	// ErrUnknownPrice, the log's error or the context's.
	Reserve(ctx context.Context, worst Estimate) (Hold, error)
	// Stop refuses every later call, as when a provider's quota has run out.
	Stop(reason string)
}

// A Hold is one admitted call: the function that settles it.
type Hold func(used event.Usage)

// Settle records what the call used and frees its reservation. Call it
// once, with a zero Usage if the call never happened.
func (h Hold) Settle(used event.Usage) { h(used) }

// An Estimate is the most that one call could use.
type Estimate struct {
	Model  string  `json:"model"`
	USD    float64 `json:"usd"`
	Tokens int64   `json:"tokens"`
	// Guessed says that the model has no known price, so USD is at the dear one.
	Guessed bool `json:"guessed,omitempty"`
	// Unpriced says that the model is on this machine, and costs nothing unless its replies say so.
	Unpriced bool `json:"unpriced,omitempty"`
	// Probe says that the call is of a few tokens, to learn whether the server charges.
	Probe bool `json:"probe,omitempty"`
	// Underway says that the spending cannot be paused, so it does not wait for older threads.
	Underway bool `json:"underway,omitempty"`
	// Recorded says that the caller logs the reservation itself.
	Recorded bool `json:"-"`
}

// Usage is what the call counts as if it is never settled.
func (e Estimate) Usage() event.Usage {
	u := event.Usage{Model: e.Model, CostUSD: e.USD, InputTokens: e.Tokens, Unpriced: e.Unpriced, Estimated: true}
	if e.Unpriced {
		u.CostUSD = 0
	}
	return u
}

// Caps are a run's limits.
type Caps struct {
	USD float64
	// Tokens stands in for USD on calls that cost nothing. Zero is no cap.
	Tokens int64
	// TokensExplicit says that the user chose Tokens. It then covers every call.
	TokensExplicit bool
}

// CapsFrom returns the caps that the settings ask for.
func CapsFrom(s config.Settings) Caps {
	return Caps{USD: s.Budget, Tokens: s.MaxTokens, TokensExplicit: s.MaxTokens != config.Defaults().MaxTokens}
}

// An ExceededError refuses a call because a cap or a quota has been met.
type ExceededError struct {
	Reason string
	// Raise is a flag that gives the cap more room, if it is one of the whole run's and not on money.
	Raise string
	// CallUSD is what the call could have cost, if the cap is on money.
	CallUSD float64
}

func (e *ExceededError) Error() string { return e.Reason }

// slack absorbs floating-point error, so that ten calls of $0.10 fit in $1.
const slack = 1e-9

// A Budget is the Meter of one run. It is safe for concurrent use.
type Budget struct {
	caps   Caps
	logged atomic.Int64 // numbers the reservations in the log
	// allPaid is set if earlier attempts made calls, and none was free.
	allPaid bool
	// advised has the models whose missing price the user has been told of.
	advised sync.Map

	mu       sync.Mutex
	usage    event.Usage
	spent    amount
	cutOff   float64 // the part of spent.usd that no bill stands behind
	held     amount
	queue    []*hold // by age
	refusal  *ExceededError
	bills    map[string]bills // by model
	threads  []*Thread        // those under way
	finished Forecast

	largestCall float64
	cutOffBy    string // the last failure that cut a call off
}

// An amount is money and the tokens that count against the token cap.
type amount struct {
	usd    float64
	tokens int64
}

func (a amount) plus(b amount) amount  { return amount{a.usd + b.usd, a.tokens + b.tokens} }
func (a amount) minus(b amount) amount { return amount{a.usd - b.usd, a.tokens - b.tokens} }

// A hold is a call that has asked to be admitted.
type hold struct {
	worst   Estimate
	thread  *Thread // nil for a query, or a planner's turn
	verdict chan error
	// admitted is worst in the light of earlier bills, and reserved what that takes from the caps.
	admitted Estimate
	reserved amount
	waited   bool // for others to settle
}

// charge returns what a call counts as. One that was abandoned may have used its whole reservation,
// and a local server that has charged before is not free because a reply names no cost.
func (b *Budget) charge(h *hold, used event.Usage) event.Usage {
	b.mu.Lock()
	defer b.mu.Unlock()
	if worst := h.admitted.Usage(); used.Abandoned {
		used.UncertainUSD, used.Unpriced = max(worst.CostUSD-used.CostUSD, 0), worst.Unpriced
	} else if used.Unpriced && b.bills[h.worst.Model].charges {
		used.CostUSD, used.Unpriced, used.Estimated = dearCost(used), false, true
	}
	return used
}

// New returns a budget of which spent has been used already.
func New(caps Caps, spent event.Usage) *Budget {
	b := &Budget{caps: caps, allPaid: spent.CostUSD > 0 && !spent.Unpriced, bills: map[string]bills{}}
	b.count(spent)
	return b
}

func (b *Budget) count(used event.Usage) {
	b.usage.Add(used)
	b.spent = b.spent.plus(b.amountOf(used.CostUSD+used.UncertainUSD, used.InputTokens+used.OutputTokens, used.Unpriced))
	b.cutOff, b.cutOffBy = b.cutOff+used.UncertainUSD, cmp.Or(used.CutOffBy, b.cutOffBy)
}

// Reserve implements Meter.
func (b *Budget) Reserve(ctx context.Context, worst Estimate) (Hold, error) {
	h, err := b.reserve(ctx, worst, nil)
	if err != nil {
		return nil, err
	}
	return func(used event.Usage) { b.settle(h, b.charge(h, used)) }, nil
}

func (b *Budget) reserve(ctx context.Context, worst Estimate, thread *Thread) (*hold, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	h := &hold{worst: worst, thread: thread, verdict: make(chan error, 1)}
	b.mu.Lock()
	at := len(b.queue)
	for at > 0 && h.place().before(b.queue[at-1].place()) {
		at--
	}
	b.queue = slices.Insert(b.queue, at, h)
	b.admit()
	b.mu.Unlock()

	select {
	case err := <-h.verdict:
		return h, err
	case <-ctx.Done():
		b.mu.Lock()
		b.queue = slices.DeleteFunc(b.queue, func(q *hold) bool { return q == h })
		b.mu.Unlock()
		b.settle(h, event.Usage{}) // it may have been admitted just now
		return nil, ctx.Err()
	}
}

func (b *Budget) settle(h *hold, used event.Usage) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.held = b.held.minus(h.reserved)
	b.count(used)
	bills := b.bills[h.worst.Model].with(h.worst, used)
	if used.Abandoned && used.Unpriced {
		bills.doubt += h.ifPaid()
	}
	b.bills[h.worst.Model] = b.resolveDoubt(bills)
	if t := h.thread; t != nil {
		t.spent, t.reserved = t.spent+used.CostUSD, t.reserved-h.reserved.usd
	}
	h.reserved = amount{}
	b.admit()
}

// Stop implements Meter.
func (b *Budget) Stop(reason string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.refusal == nil {
		b.refusal = &ExceededError{Reason: reason}
	}
	b.admit()
}

// Err returns the *ExceededError that stopped the budget, or nil.
func (b *Budget) Err() error {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.refusal == nil {
		return nil
	}
	return b.refusal
}

// Spent returns all that has been settled, with what New was given.
func (b *Budget) Spent() event.Usage {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.usage
}

// Used returns the dollars that count against the cap, which include what calls that were cut off may have cost,
// and the most that one call was admitted for.
func (b *Budget) Used() (usd, largestCall float64) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.spent.usd, b.largestCall
}

// admit answers waiting calls in order, up to the first that must go on waiting.
func (b *Budget) admit() {
	for ; len(b.queue) > 0; b.queue = b.queue[1:] {
		h := b.queue[0]
		worst, bills, left := h.worst, b.bills[h.worst.Model], b.caps.USD-b.spent.usd
		if b.allPaid && !bills.silent { // the server may be the gateway that billed them
			worst.Unpriced = false
		}
		if b.refusal == nil && bills.needsProbe(worst, left) {
			h.verdict <- ErrUnknownPrice
			continue
		}
		worst = bills.correct(worst, left)
		need := b.amountOf(worst.USD, worst.Tokens, worst.Unpriced)
		claimed, olderAtWork := b.claimedBefore(h.place())
		if b.refusal == nil && !olderAtWork && !b.fits(b.spent.plus(need)) {
			b.refusal = b.explain(worst)
		}
		if b.refusal != nil {
			h.verdict <- b.refusal
			continue
		}
		if total := b.spent.plus(b.held).plus(need); !b.fits(total.plus(amount{usd: claimed})) {
			for _, waiting := range b.queue {
				if waiting.thread != nil && olderAtWork {
					waiting.thread.heldBack = true
				}
			}
			h.waited = true
			return
		}
		h.admitted, h.reserved = worst, need
		b.held = b.held.plus(need)
		if !worst.Unpriced {
			b.largestCall = max(b.largestCall, need.usd)
		}
		if h.thread != nil {
			h.thread.reserved += need.usd
		}
		h.verdict <- nil
	}
}

func (b *Budget) amountOf(usd float64, tokens int64, unpriced bool) amount {
	if usd > 0 && !unpriced && !b.caps.TokensExplicit {
		tokens = 0
	}
	return amount{usd, tokens}
}

func (b *Budget) fits(a amount) bool {
	return a.usd <= b.caps.USD+slack && (b.caps.Tokens == 0 || a.tokens <= b.caps.Tokens)
}

func (b *Budget) explain(worst Estimate) *ExceededError {
	if b.spent.usd+worst.USD <= b.caps.USD+slack {
		return &ExceededError{
			Reason: fmt.Sprintf("token cap reached: %d of %d tokens are used, and the next call could use %d; raise --max-tokens to go on", b.spent.tokens, b.caps.Tokens, worst.Tokens),
			Raise:  fmt.Sprint("--max-tokens ", 2*(b.spent.tokens+worst.Tokens)),
		}
	}
	reason := fmt.Sprintf("budget reached: $%.4f of $%g is spent, and the next call could cost $%.4f; raise --budget to go on",
		b.spent.usd, b.caps.USD, worst.USD)
	if b.cutOff >= 0.005 {
		reason += fmt.Sprintf(". That counts $%.2f for calls whose bill never came", b.cutOff)
	}
	if b.cutOffBy != "" {
		reason += " (the last failure: " + b.cutOffBy + ")"
	}
	var spent []float64
	for _, t := range b.threads {
		if t.spent > 0 {
			spent = append(spent, t.spent)
		}
	}
	if len(spent) > 0 {
		reason += fmt.Sprintf(". The threads under way need about $%.2f more", b.finished.Total(spent))
	}
	if worst.Guessed {
		reason += ". " + noPrice(worst.Model)
	}
	return &ExceededError{Reason: reason, CallUSD: worst.USD}
}
