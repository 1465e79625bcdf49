package acp

import (
	"cmp"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"sync"

	sdk "github.com/coder/acp-go-sdk"

	"swarm/internal/budget"
	"swarm/internal/text"
	"swarm/protocol/event"
)

// transcript turns an agent's updates into events, one for each block of text
// or tool call. A command that the agent says it ran is not logged as evidence.
type transcript struct {
	*session
	process string // tells this process's sessions from an earlier one's

	mu       sync.Mutex
	calls    map[callKey]*toolCall
	block    *text.Buffer
	thinking bool
	answer   string
	acted    bool

	modeOf sdk.SessionId
	mode   string
}

type callKey struct {
	session sdk.SessionId
	call    string
}

func newTranscript(s *session) *transcript {
	return &transcript{session: s, process: rand.Text(), calls: map[callKey]*toolCall{}, block: &text.Buffer{Head: maxMessage}}
}

// update takes a session/update. It passes over one that it cannot read.
func (t *transcript) update(params json.RawMessage) {
	var message struct {
		SessionID sdk.SessionId   `json:"sessionId"`
		Update    json.RawMessage `json:"update"`
	}
	var update sdk.SessionUpdate
	if json.Unmarshal(params, &message) != nil || json.Unmarshal(message.Update, &update) != nil {
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	switch {
	case update.AgentMessageChunk != nil:
		t.say(update.AgentMessageChunk.Content, false)
	case update.AgentThoughtChunk != nil:
		t.say(update.AgentThoughtChunk.Content, true)
	case update.ToolCall != nil, update.ToolCallUpdate != nil:
		var change toolCall
		if json.Unmarshal(message.Update, &change) == nil {
			t.track(message.SessionID, change)
		}
	case update.UsageUpdate != nil:
		if cost := update.UsageUpdate.Cost; cost != nil && cost.Currency == "USD" && cost.Amount >= 0 {
			t.ledger.report(t.process+string(message.SessionID), cost.Amount)
		}
	case update.CurrentModeUpdate != nil:
		if now := string(update.CurrentModeUpdate.CurrentModeId); t.mode != "" && message.SessionID == t.modeOf && now != t.mode {
			t.stop(fmt.Errorf("%s left the mode %q, in which it asks before it acts, for %q, and was stopped", t.Name, t.mode, now))
		}
	}
}

// keepMode stops the agent if it leaves this mode from now on.
func (t *transcript) keepMode(id sdk.SessionId, mode string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.modeOf, t.mode = id, mode
}

func (t *transcript) say(content sdk.ContentBlock, thinking bool) {
	if thinking != t.thinking {
		t.flush()
		t.thinking = thinking
	}
	if content.Text != nil {
		_, _ = t.block.Write([]byte(content.Text.Text))
	}
}

func (t *transcript) flush() {
	switch block := t.block.Start(); {
	case block == "":
	case t.thinking:
		t.job.Events.Emit(&event.Thinking{Text: block})
	default:
		t.answer = block
		t.job.Events.Emit(&event.Text{Text: block})
	}
	t.block = &text.Buffer{Head: maxMessage}
}

// track adds to what is known of a call, and returns all of that.
func (t *transcript) track(id sdk.SessionId, change toolCall) toolCall {
	key := callKey{id, change.ID}
	call, known := t.calls[key]
	if !known {
		t.flush()
		call, t.acted = &toolCall{}, true
		t.calls[key] = call
		t.steps++
		if t.job.MaxSteps > 0 && t.steps > t.job.MaxSteps {
			t.stop(&budget.ExceededError{Reason: fmt.Sprintf("step cap reached: %s made %d tool calls; raise --max-steps to go on", t.Name, t.job.MaxSteps)})
		}
	}
	call.merge(change)
	finished := call.Status == sdk.ToolCallStatusCompleted || call.Status == sdk.ToolCallStatusFailed
	// A call is announced before its arguments have all arrived.
	if !call.logged && (finished || call.asked || call.Status == sdk.ToolCallStatusInProgress) {
		call.logged = true
		t.job.Events.Emit(&event.ToolStarted{Call: call.ID, Tool: call.name(), Arguments: cmp.Or(string(call.RawInput), call.Title)})
	}
	if finished {
		delete(t.calls, key)
		t.job.Events.Emit(&event.ToolFinished{Call: call.ID, Tool: call.name(), OK: call.Status == sdk.ToolCallStatusCompleted, Output: call.output()})
	}
	return *call
}

// asked returns the call that an ask is about. The ask may hold only a part of it.
func (t *transcript) asked(id sdk.SessionId, change toolCall) toolCall {
	t.mu.Lock()
	defer t.mu.Unlock()
	change.asked, change.Status = true, ""
	return t.track(id, change)
}

// endTurn returns the turn's last message, and whether it called a tool.
func (t *transcript) endTurn() (answer string, acted bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.flush()
	answer, acted, t.answer, t.acted = t.answer, t.acted, "", false
	return answer, acted
}
