// Package budget keeps a run's spend under its caps.
//
// Before a model call, the caller reserves the most that the call could cost.
// Afterwards it settles for what the call did cost. The invariant is
//
//	spent + reserved <= cap
//
// so any number of calls at once cannot overshoot. A call that fits only once
// others have settled waits for them, first come first served. A call that
// would not fit even then is refused, and so is every call after it: a run
// that has met its cap starts nothing more, and can be resumed with a higher one.
package budget

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"swarm/internal/config"
	"swarm/protocol/event"
)

// A Meter admits model calls. Its arguments are plain data, so that it can be
// relayed between machines.
type Meter interface {
	// Reserve blocks until the call may start. It fails with an
	// *ExceededError, an *UnpricedError or the context's error.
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
	Model    string  `json:"model"`
	USD      float64 `json:"usd"`
	Tokens   int64   `json:"tokens"`
	Unpriced bool    `json:"unpriced,omitempty"` // USD says nothing
}

// Caps are a run's limits.
type Caps struct {
	USD float64
	// USDExplicit says that the user chose USD. A model with no known price is
	// then refused, since the cap could not be kept.
	USDExplicit bool
	// Tokens stands in for USD on calls with no known price. Zero is no cap.
	Tokens int64
	// TokensExplicit says that the user chose Tokens. It then covers every call.
	TokensExplicit bool
}

// CapsFrom returns the caps that the settings ask for.
func CapsFrom(s config.Settings) Caps {
	return Caps{USD: s.Budget, USDExplicit: s.BudgetSet, Tokens: s.MaxTokens, TokensExplicit: s.MaxTokens != config.Defaults().MaxTokens}
}

// An ExceededError refuses a call because a cap or a quota has been met.
type ExceededError struct {
	Reason string
}

func (e *ExceededError) Error() string { return e.Reason }

// An UnpricedError refuses a model whose cost could not be held to a cap that the user chose.
type UnpricedError struct {
	Model string
}

func (e *UnpricedError) Error() string {
	return fmt.Sprintf("cannot keep to --budget: the price of %s is unknown, so it was not called.\n"+
		"Cap tokens with --max-tokens instead, or set its price, in dollars a million tokens, in your config file (~/.config/swarm/config.toml):\n\n"+
		"    [prices.%q]\n    input = 3.00\n    output = 15.00", e.Model, e.Model)
}

// slack absorbs floating-point error, so that ten calls of $0.10 fit in $1.
const slack = 1e-9

// A Budget is the Meter of one run. It is safe for concurrent use.
type Budget struct {
	caps Caps

	mu      sync.Mutex
	usage   event.Usage
	spent   amount
	held    amount
	queue   []*hold
	refusal *ExceededError
	// dearest is, for each model, the largest bill that passed its estimate.
	// It prices models that only the provider's replies put a cost on.
	dearest map[string]float64
}

// An amount is money and the tokens that count against the token cap.
type amount struct {
	usd    float64
	tokens int64
}

func (a amount) plus(b amount) amount  { return amount{a.usd + b.usd, a.tokens + b.tokens} }
func (a amount) minus(b amount) amount { return amount{a.usd - b.usd, a.tokens - b.tokens} }

// New returns a budget of which spent has been used already.
func New(caps Caps, spent event.Usage) *Budget {
	b := &Budget{caps: caps, usage: spent, dearest: map[string]float64{}}
	b.spent = b.amountOf(spent.CostUSD, spent.InputTokens+spent.OutputTokens, spent.Unpriced)
	return b
}

// Reserve implements Meter.
func (b *Budget) Reserve(ctx context.Context, worst Estimate) (Hold, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	if worst.Unpriced && b.caps.USDExplicit {
		return nil, &UnpricedError{Model: worst.Model}
	}
	h := &hold{budget: b, worst: worst, verdict: make(chan error, 1)}
	b.mu.Lock()
	b.queue = append(b.queue, h)
	b.admit()
	b.mu.Unlock()

	select {
	case err := <-h.verdict:
		if err != nil {
			return nil, err
		}
		return h.settle, nil
	case <-ctx.Done():
		b.mu.Lock()
		defer b.mu.Unlock()
		b.queue = slices.DeleteFunc(b.queue, func(q *hold) bool { return q == h })
		b.held = b.held.minus(h.reserved) // nothing, unless it was admitted just now
		b.admit()
		return nil, ctx.Err()
	}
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

// admit answers waiting calls in order, up to the first that must go on waiting.
func (b *Budget) admit() {
	for len(b.queue) > 0 {
		h := b.queue[0]
		need := b.amountOf(max(h.worst.USD, b.dearest[h.worst.Model]), h.worst.Tokens, h.worst.Unpriced)
		if b.refusal == nil && !b.fits(b.spent.plus(need)) {
			b.refusal = b.explain(need)
		}
		switch {
		case b.refusal != nil:
			h.verdict <- b.refusal
		case b.fits(b.spent.plus(b.held).plus(need)):
			h.reserved = need
			b.held = b.held.plus(need)
			h.verdict <- nil
		default:
			return
		}
		b.queue = b.queue[1:]
	}
}

func (b *Budget) amountOf(usd float64, tokens int64, unpriced bool) amount {
	if !unpriced && !b.caps.TokensExplicit {
		tokens = 0
	}
	return amount{usd, tokens}
}

func (b *Budget) fits(a amount) bool {
	return a.usd <= b.caps.USD+slack && (b.caps.Tokens == 0 || a.tokens <= b.caps.Tokens)
}

func (b *Budget) explain(need amount) *ExceededError {
	if b.spent.usd+need.usd > b.caps.USD+slack {
		return &ExceededError{fmt.Sprintf("budget reached: $%.4f of $%g is spent, and the next call could cost $%.4f; raise --budget to go on",
			b.spent.usd, b.caps.USD, need.usd)}
	}
	return &ExceededError{fmt.Sprintf("token cap reached: %d of %d tokens are used, and the next call could use %d; raise --max-tokens to go on",
		b.spent.tokens, b.caps.Tokens, need.tokens)}
}

type hold struct {
	budget   *Budget
	worst    Estimate
	verdict  chan error
	reserved amount
}

func (h *hold) settle(used event.Usage) {
	b := h.budget
	b.mu.Lock()
	defer b.mu.Unlock()
	b.held = b.held.minus(h.reserved)
	h.reserved = amount{}
	b.spent = b.spent.plus(b.amountOf(used.CostUSD, used.InputTokens+used.OutputTokens, used.Unpriced))
	b.usage.Add(used)
	if used.CostUSD > h.worst.USD {
		b.dearest[h.worst.Model] = max(b.dearest[h.worst.Model], used.CostUSD)
	}
	b.admit()
}

// LogOnly returns a Hold that reserves nothing, and emits an event.Usage to sink if anything was used.
func LogOnly(sink event.Sink) Hold {
	return func(used event.Usage) {
		if used != (event.Usage{}) {
			sink.Emit(&used)
		}
	}
}

// Logged returns a meter that logs each call as LogOnly does.
func Logged(meter Meter, sink event.Sink) Meter { return loggedMeter{meter, sink} }

type loggedMeter struct {
	Meter
	sink event.Sink
}

func (m loggedMeter) Reserve(ctx context.Context, worst Estimate) (Hold, error) {
	h, err := m.Meter.Reserve(ctx, worst)
	if err != nil {
		return nil, err
	}
	return func(used event.Usage) {
		LogOnly(m.sink).Settle(used)
		h.Settle(used)
	}, nil
}
