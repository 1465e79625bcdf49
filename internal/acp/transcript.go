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
	// latestCut is what the latest piece from the model would make of ending.cut.
	// It counts only once the agent passes the piece on, since it also asks its model things aside.
	latestCut string
	ending
}

// ending is how a turn stands, or how it ended.
type ending struct {
	answer string
	acted  bool
	// concluded says that a message has followed the last tool call, and retries how often the model was asked again since that call.
	concluded bool
	retries   int
	// cut says why the model's last reply is not whole, if that is known.
	cut string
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
	if t.cut = t.latestCut; content.Text != nil {
		_, _ = t.block.Write([]byte(content.Text.Text))
		t.concluded = t.concluded || !thinking && strings.TrimSpace(content.Text.Text) != ""
	}
}

// received takes the finish reason in a piece of a reply from Google's API.
func (t *transcript) received(finish string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.latestCut = cmp.Or(finish, "it broke off"); finish == "STOP" {
		t.latestCut = ""
	}
}

// sized takes the agent's word on the size of a reply, which comes at its end.
func (t *transcript) sized() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.cut = t.latestCut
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
	finished := call.finished()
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
