package acp

import (
	"cmp"

	sdk "github.com/coder/acp-go-sdk"

	"swarm/protocol/event"
)

// A tally works out what one agent process has spent. It does no I/O.
//
// No well-known agent gives its cost before its turn ends, so until then the
// tally goes by the best that the agent does give: each model call's tokens,
// else the size of each call, else the text that it shows of its conversation.
type tally struct {
	// charge prices tokens.
	charge func(model string, used event.Usage) event.Usage
	model  string
	// perToken is the most that a token of a call's size is taken to cost, and share how much of the dear
	// price the text that it shows. The guesses start high, and the end of a turn corrects them.
	perToken, share         float64
	tokensKnown, shareKnown bool
	// conversation is how many tokens of text the agent has shown.
	conversation int64

	totals map[sdk.SessionId]float64 // the cost that each session has reported
	spent  float64
	due    event.Usage // spent, and not yet taken
	priced bool        // spent rests on a reported cost, or on tokens of a named model

	turn, open signs // since the turn began, and since its last reported cost
	costKnown  bool  // the turn has reported a cost
	beforeTurn float64
	// late says that the agent reports a model call when its tools have run, and has then begun
	// the next. Codex and OpenCode do. A cancel cuts that call off, and they never report it.
	late        bool
	cutOff      bool // no call has been reported since the cancel
	dearestCall float64
	lastSize    int64
}

// signs are what an agent has shown of its model calls.
type signs struct {
	calls map[string]event.Usage // by the call's ID
	// sized adds up calls of which only the size is known. What a call adds to the one before counts as output.
	sized event.Usage
	// sizedMost is the most that those cost.
	sizedMost    float64
	sizes, steps int
	// shown takes each tool call for a model call that reads the whole conversation, with no cache.
	shown event.Usage
}

func (s signs) size() int64 { return s.sized.InputTokens + s.sized.OutputTokens }

func (s *signs) put(id string, used event.Usage) {
	if s.calls == nil {
		s.calls = map[string]event.Usage{}
	}
	s.calls[id] = used
}

func (s signs) callTotal() (total event.Usage) {
	for _, used := range s.calls {
		total.Add(used)
	}
	return total
}

// total takes a session's cost so far.
func (t *tally) total(session sdk.SessionId, usd float64) {
	t.totals[session] = max(t.totals[session], usd)
	sum := 0.0
	for _, usd := range t.totals {
		sum += usd
	}
	t.spend(max(sum-t.spent, 0))
	t.open, t.costKnown, t.priced = signs{}, true, true
	if t.spent > t.beforeTurn {
		t.correctShare(t.spent - t.beforeTurn)
	}
}

// call takes the tokens of a model call. A later word on the same call may only raise them.
func (t *tally) call(id, model string, used event.Usage) {
	before := t.turn.calls[id]
	model = cmp.Or(model, before.Model, t.model)
	used = t.charge(model, event.Usage{
		InputTokens: max(used.InputTokens, before.InputTokens), OutputTokens: max(used.OutputTokens, before.OutputTokens),
		CachedTokens: max(used.CachedTokens, before.CachedTokens), CacheWriteTokens: max(used.CacheWriteTokens, before.CacheWriteTokens),
	})
	used.Model = model
	t.turn.put(id, used)
	t.open.put(id, used)
	t.dearestCall = max(t.dearestCall, used.CostUSD)
}

// paidCall takes a model call that comes with its cost.
func (t *tally) paidCall(id string, used event.Usage) {
	if _, counted := t.turn.calls[id]; !counted {
		t.turn.put(id, used)
		t.spend(used.CostUSD)
		t.open, t.dearestCall = signs{}, max(t.dearestCall, used.CostUSD)
		t.costKnown, t.late, t.priced, t.cutOff = true, true, true, false
	}
}

// size takes the size in tokens of a model call: its input and its output.
func (t *tally) size(tokens int64) {
	var output int64
	if t.lastSize > 0 {
		output = max(tokens-t.lastSize, 0)
	} else if t.turn.steps > 0 && len(t.turn.calls) == 0 {
		t.late = true
	}
	t.lastSize, t.cutOff = tokens, false
	for _, s := range []*signs{&t.turn, &t.open} {
		s.sized.Add(event.Usage{InputTokens: tokens - output, OutputTokens: output})
		s.sizedMost += t.mostFor(tokens)
		s.sizes++
	}
}

// longReply is how many of a call's tokens are taken for output until a turn has shown better.
const longReply = 20_000

func (t *tally) mostFor(size int64) float64 {
	if t.tokensKnown {
		return float64(size) * t.perToken
	}
	return t.charge(t.model, event.Usage{InputTokens: max(size-longReply, 0), OutputTokens: min(size, longReply)}).CostUSD
}

func (t *tally) cancel() { t.cutOff = t.late }

func (t *tally) step() {
	for _, s := range []*signs{&t.turn, &t.open} {
		s.steps++
		s.shown.Add(t.nextCall())
	}
}

// What is assumed of an agent that gives no sizes.
const (
	bytesPerToken = 3
	hiddenPrompt  = 10_000  // its own instructions and tools
	fullWindow    = 200_000 // where it compacts its conversation
)

// read takes the size in bytes of a text that the model was given, and wrote of one that it made.
func (t *tally) read(size int) { t.conversation += tokensIn(size) }

func (t *tally) wrote(size int) {
	t.read(size)
	t.turn.shown.OutputTokens += tokensIn(size)
	t.open.shown.OutputTokens += tokensIn(size)
}

func tokensIn(size int) int64 { return int64(size+bytesPerToken-1) / bytesPerToken }

func (t *tally) nextCall() event.Usage {
	return event.Usage{InputTokens: min(hiddenPrompt+t.conversation, fullWindow)}
}

// dear prices tokens as those of an unknown model, which leaves room for text that the agent does not show.
func (t *tally) dear(used event.Usage) float64 { return t.charge("", used).CostUSD }

func (t *tally) correctShare(cost float64) {
	if t.turn.steps > 0 {
		t.share, t.shareKnown = margin*cost/t.dear(t.turn.shown), true
	}
}

func (t *tally) spend(usd float64) {
	t.spent += usd
	t.due.CostUSD += usd
}

// most returns the most that the agent may have spent beyond due, and what its next model call may cost.
// rough says that both may be many times too high.
func (t *tally) most() (usd, next float64, rough bool) {
	switch {
	case t.dearestCall > 0 || len(t.turn.calls) > 0:
		return t.open.callTotal().CostUSD, t.dearestCall, false
	case t.lastSize > 0:
		return t.open.sizedMost, t.mostFor(t.lastSize), !t.tokensKnown
	}
	share := 1.0
	if t.shareKnown {
		share = t.share
	}
	return share * t.dear(t.open.shown), share * t.dear(t.nextCall()), !t.shareKnown
}

// margin is added to a corrected rate, since calls grow.
const margin = 1.25

// endTurn takes the turn's tokens as the agent reports them, which may be nil.
func (t *tally) endTurn(reported *sdk.Usage) {
	tokens, calls := tokensOf(reported), t.turn.callTotal()
	if calls.InputTokens > tokens.InputTokens { // OpenCode reports its last call only, and Claude leaves out subagents
		tokens = calls
	}
	counted := tokens.InputTokens+tokens.OutputTokens > 0
	if !counted {
		tokens = t.turn.sized
	}
	var guess float64
	switch {
	case len(t.turn.calls) > 0:
		guess, t.priced = t.open.callTotal().CostUSD, true
	case t.costKnown:
		guess = t.charge(t.model, t.open.sized).CostUSD
	case counted || t.turn.size() > 0:
		guess, t.priced = t.charge(t.model, tokens).CostUSD, t.priced || t.model != ""
	default:
		if t.turn.shown != (event.Usage{}) {
			t.turn.shown.Add(t.nextCall()) // the one that ended the turn, or was cut off
		}
		tokens = t.turn.shown
		guess = t.charge(t.model, tokens).CostUSD
	}
	cost := t.spent + guess - t.beforeTurn
	if t.turn.sizes > 0 {
		t.perToken, t.tokensKnown = margin*cost/float64(t.turn.size()), true
	}
	t.correctShare(cost)
	switch {
	case t.cutOff && len(t.turn.calls) > 0:
		guess += cost / float64(len(t.turn.calls))
	case t.cutOff && !t.costKnown && t.turn.sizes > 0 && tokens.InputTokens+tokens.OutputTokens <= t.turn.size():
		guess += cost / float64(t.turn.sizes)
	}
	t.spend(guess)
	tokens.CostUSD, tokens.Estimated = 0, guess > 0
	t.due.Add(tokens)
	t.turn, t.open, t.costKnown, t.cutOff, t.beforeTurn = signs{}, signs{}, false, false, t.spent
}

// tokensOf puts an agent's counts in swarm's terms. Agents differ in whether
// the input includes cached tokens and the output reasoning, and the total tells which.
func tokensOf(u *sdk.Usage) event.Usage {
	if u == nil {
		return event.Usage{}
	}
	count := func(n *int64) int64 { return max(*cmp.Or(n, new(int64)), 0) }
	used := event.Usage{
		InputTokens: count(&u.InputTokens), OutputTokens: count(&u.OutputTokens),
		CachedTokens: count(u.CachedReadTokens), CacheWriteTokens: count(u.CachedWriteTokens), ReasoningTokens: count(u.ThoughtTokens),
	}
	cache := used.CachedTokens + used.CacheWriteTokens
	if cache > used.InputTokens || u.TotalTokens == 0 || u.TotalTokens >= used.InputTokens+cache+used.OutputTokens {
		used.InputTokens += cache
	}
	if used.ReasoningTokens > used.OutputTokens || u.TotalTokens >= used.InputTokens+used.OutputTokens+used.ReasoningTokens {
		used.OutputTokens += used.ReasoningTokens
	}
	return used
}
