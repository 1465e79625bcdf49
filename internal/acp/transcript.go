package acp

import (
	"cmp"
	"fmt"
	"strings"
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

	mu       sync.Mutex
	calls    map[callKey]*toolCall
	block    *text.Buffer
	thinking bool
	ending
}

// ending is how a turn stands, or how it ended.
type ending struct {
	answer string
	acted  bool
	// concluded says that a message has followed the last tool call, and retries how often the model was asked again since that call.
	concluded bool
	retries   int
}

type callKey struct {
	session sdk.SessionId
	call    string
}

func newTranscript(s *session) *transcript {
	return &transcript{session: s, calls: map[callKey]*toolCall{}, block: &text.Buffer{Head: maxMessage}}
}

func (t *transcript) say(content sdk.ContentBlock, thinking bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if thinking != t.thinking {
		t.flush()
		t.thinking = thinking
	}
	if content.Text != nil {
		_, _ = t.block.Write([]byte(content.Text.Text))
		t.concluded = t.concluded || !thinking && strings.TrimSpace(content.Text.Text) != ""
	}
}

func (t *transcript) retried() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.concluded = false
	t.retries++
}

func (t *transcript) isConcluding() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.concluded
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

// track adds to what is known of a call, and returns all of that, and whether the call is new.
func (t *transcript) track(id sdk.SessionId, change toolCall) (toolCall, bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	key := callKey{id, change.ID}
	call, known := t.calls[key]
	if !known {
		t.flush()
		call, t.ending = &toolCall{}, ending{answer: t.answer, acted: true}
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
	return *call, !known
}

func (t *transcript) endTurn() ending {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.flush()
	ended := t.ending
	t.ending = ending{}
	return ended
}
