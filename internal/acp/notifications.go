package acp

import (
	"cmp"
	"crypto/rand"
	"encoding/json"

	sdk "github.com/coder/acp-go-sdk"

	"swarm/protocol/event"
)

// The notifications in which Claude's adapter, and what swarm adds to OpenCode and to Gemini, report each model call.
const (
	methodClaudeMessage = "_claude/sdkMessage"
	methodPaidCall      = "_swarm/call"
	methodReplyPiece    = "_swarm/piece"
)

// notified takes a notification. It passes over one that it cannot read.
func (c *connection) notified(method string, params json.RawMessage) {
	var spent bool
	switch method {
	case sdk.ClientMethodSessionUpdate:
		spent = c.update(params)
	case methodClaudeMessage:
		spent = c.claudeMessage(params)
	case methodPaidCall:
		var call struct {
			ID    string
			Usage event.Usage
		}
		if spent = json.Unmarshal(params, &call) == nil && call.Usage.CostUSD >= 0; spent {
			c.ledger.count(func(t *tally) { t.paidCall(call.ID, call.Usage) })
		}
	case methodReplyPiece:
		c.replyPiece(params)
	}
	switch {
	case !spent:
	case c.transcript.isConcluding(): // a pause now could only spoil the end of the turn
		c.ledger.checkCap()
	default:
		c.goOn()
	}
}

// update takes a session/update, and reports whether it was a sign of spending.
func (c *connection) update(params json.RawMessage) (spent bool) {
	var message struct {
		SessionID sdk.SessionId   `json:"sessionId"`
		Update    json.RawMessage `json:"update"`
	}
	var update sdk.SessionUpdate
	if json.Unmarshal(params, &message) != nil || json.Unmarshal(message.Update, &update) != nil {
		return false
	}
	switch {
	case update.AgentMessageChunk != nil:
		c.ledger.count(func(t *tally) { t.wrote(sizeOf(update.AgentMessageChunk.Content)) })
		c.transcript.say(update.AgentMessageChunk.Content, false)
	case update.AgentThoughtChunk != nil:
		c.ledger.count(func(t *tally) { t.wrote(sizeOf(update.AgentThoughtChunk.Content)) })
		c.transcript.say(update.AgentThoughtChunk.Content, true)
		if update.AgentThoughtChunk.Meta["retry"] != nil {
			c.transcript.retried()
		}
	case update.ToolCall != nil, update.ToolCallUpdate != nil:
		var change toolCall
		if json.Unmarshal(message.Update, &change) == nil {
			call, isNew := c.transcript.track(message.SessionID, change)
			if spent = isNew; isNew {
				c.stepped()
			}
			if call.finished() {
				spent = true
				c.ledger.count(func(t *tally) { t.wrote(len(call.RawInput)); t.read(call.resultSize()) })
			}
		}
	case update.UsageUpdate != nil:
		if cost := update.UsageUpdate.Cost; cost != nil && cost.Currency == "USD" && cost.Amount >= 0 {
			c.ledger.count(func(t *tally) { t.total(message.SessionID, cost.Amount) })
		} else if size := update.UsageUpdate.Used; size > 0 {
			c.login.Worked()
			c.transcript.sized()
			c.ledger.count(func(t *tally) { t.size(size) })
		}
		return true
	case update.CurrentModeUpdate != nil:
		c.inMode(message.SessionID, string(update.CurrentModeUpdate.CurrentModeId))
	case update.ConfigOptionUpdate != nil:
		c.hasOptions(message.SessionID, update.ConfigOptionUpdate.ConfigOptions)
	}
	return spent
}

func sizeOf(content sdk.ContentBlock) (size int) {
	if content.Text != nil {
		size = len(content.Text.Text)
	}
	return size
}

// replyPiece takes a piece of a reply as Gemini's model sent it. Gemini's own updates on that piece follow.
func (c *connection) replyPiece(params json.RawMessage) {
	var piece struct {
		ID, Finish string
		Usage      event.Usage
	}
	if json.Unmarshal(params, &piece) != nil {
		return
	}
	c.transcript.received(piece.Finish)
	if piece.Finish != "" && piece.Usage.InputTokens > 0 {
		c.ledger.count(func(t *tally) { t.call(cmp.Or(piece.ID, rand.Text()), piece.Usage.Model, piece.Usage) })
	}
}

// claudeMessage takes one of Claude Code's own messages, and reports whether it counted a reply that is under way.
func (c *connection) claudeMessage(params json.RawMessage) bool {
	type tokens struct {
		Input   int64 `json:"input_tokens"`
		Output  int64 `json:"output_tokens"`
		Read    int64 `json:"cache_read_input_tokens"`
		Written int64 `json:"cache_creation_input_tokens"`
	}
	type reply struct {
		ID, Model string
		Usage     tokens
	}
	var raw struct {
		Message struct {
			Subagent string `json:"parent_tool_use_id"`
			Message  reply
			Event    struct {
				Message reply
				Usage   tokens // of the reply that this agent or subagent began last
			}
		}
	}
	if json.Unmarshal(params, &raw) != nil {
		return false
	}
	m := raw.Message
	r := cmp.Or(m.Message, m.Event.Message, reply{Usage: m.Event.Usage})
	u := r.Usage
	if u == (tokens{}) {
		return false
	}
	id := cmp.Or(r.ID, c.replies[m.Subagent])
	c.replies[m.Subagent] = id
	c.ledger.count(func(t *tally) {
		t.call(id, r.Model, event.Usage{InputTokens: u.Input + u.Read + u.Written, OutputTokens: u.Output, CachedTokens: u.Read, CacheWriteTokens: u.Written})
	})
	// A reply that has only begun may be the turn's last.
	return m.Event.Message.ID == ""
}
