package acp

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	sdk "github.com/coder/acp-go-sdk"

	"swarm/internal/policy"
)

// cancelGrace is how long an agent has to end a cancelled turn, and say what it spent, before it is killed.
const cancelGrace = 3 * time.Second

// errPaused is a turn that was cancelled to wait for the budget.
var errPaused = errors.New("paused")

// turn is a prompt that has not been answered yet.
type turn struct {
	// cancel sends session/cancel, once, and returns when that is out.
	cancel            func()
	cancelled, paused atomic.Bool
	stepsSinceCancel  atomic.Int32
}

// prompt runs one turn, and returns the agent's last message and what it was refused.
func (c *connection) prompt(text string) (string, []*policy.RefusedError, error) {
	over, end := context.WithCancel(c.alive)
	defer end()
	t := &turn{}
	t.cancel = sync.OnceFunc(func() {
		t.cancelled.Store(true)
		killer := time.AfterFunc(cancelGrace, c.kill)
		context.AfterFunc(over, func() { killer.Stop() })
		c.ledger.count((*tally).cancel)
		_ = c.rpc.SendNotification(over, sdk.AgentMethodSessionCancel, sdk.CancelNotification{SessionId: c.id}) // or else it is killed
		c.asks.withdraw()
	})
	c.prompted = true
	c.ledger.count(func(t *tally) { t.read(len(text)) })
	c.login.Prompted()
	c.current.Store(t)
	c.asks.beginTurn()
	defer context.AfterFunc(c.ctx, t.cancel)()
	response, err := sdk.SendRequest[sdk.PromptResponse](c.rpc, context.Background(), sdk.AgentMethodSessionPrompt,
		sdk.PromptRequest{SessionId: c.id, Prompt: []sdk.ContentBlock{sdk.TextBlock(text)}})
	end()
	c.current.Store(nil)
	refusals := c.asks.finishTurn()
	ending := c.transcript.endTurn()
	c.ledger.count(func(t *tally) { t.endTurn(response.Usage) })
	if t.paused.Load() {
		return ending.answer, refusals, errPaused
	}
	c.ledger.checkCap()
	return ending.answer, refusals, c.failure(response, err, ending)
}

// goOn reports whether the agent may make another model call, and pauses its turn if the budget says no.
func (c *connection) goOn() bool {
	t := c.current.Load()
	if t == nil {
		return false
	}
	if c.ctx.Err() == nil && !t.cancelled.Load() && !c.ledger.covers() {
		t.paused.Store(true)
	}
	if c.ctx.Err() != nil || t.paused.Load() {
		t.cancel()
	}
	return !t.cancelled.Load()
}

// stepped takes the start of a tool call. One more may have been on its way
// when the turn was cancelled, and an agent that starts a second has not listened.
func (c *connection) stepped() {
	c.login.Worked()
	c.ledger.count((*tally).step)
	if t := c.current.Load(); t != nil && t.cancelled.Load() && t.stepsSinceCancel.Add(1) > 1 {
		c.kill()
	}
}

// failure returns why a turn may not have ended well, or nil.
func (c *connection) failure(response sdk.PromptResponse, err error, ending ending) error {
	died := func(format string, args ...any) error {
		return &turnError{text: c.Name + " " + fmt.Sprintf(format, args...), died: true}
	}
	switch typed := typedFailure(response.Meta); {
	case err != nil:
		return &turnError{text: c.Name + " failed: " + c.explain(err), died: true, exited: c.endedBy(err)}
	case typed != "":
		return died("failed: %s", typed)
	case response.StopReason != sdk.StopReasonEndTurn:
		return &turnError{text: fmt.Sprintf("%s stopped early (%s)", c.Name, response.StopReason)}
	case c.reportsUsage && response.Usage == nil && !ending.acted:
		return died("got no answer from its model: %s", ending.answer)
	case ending.cut != "":
		return died("ended its turn on a reply that its model did not finish (%s)", ending.cut)
	case c.hidesFailure && (!ending.concluded || ending.retries > 1):
		return died("ended its turn with no whole last message, as it does when its model's reply is blocked or malformed")
	}
	return nil
}

// codex-acp reports an error as text in a turn that ends well, unless the client names this extension.
const (
	failureExtension  = "jetbrains"
	failureCapability = `{"air":{"version":1,"capabilities":["sessionFailure"]}}`
)

// typedFailure returns the error that the extension puts in a turn's answer, or "".
func typedFailure(meta sdk.Meta) string {
	var extension struct {
		Air struct {
			SessionFailure *struct{ Severity, Category, Title string }
		}
	}
	_ = meta.Get(failureExtension, &extension) // most answers have none
	if f := extension.Air.SessionFailure; f != nil && f.Severity != "warning" {
		return fmt.Sprintf("%s (%s)", f.Title, f.Category)
	}
	return ""
}
