package acp

import (
	"cmp"
	"encoding/json"

	sdk "github.com/coder/acp-go-sdk"

	"swarm/protocol/event"
)

// The notifications in which Claude's adapter, and swarm's plugin for OpenCode, report each model call.
const (
	methodClaudeMessage = "_claude/sdkMessage"
	methodPaidCall      = "_swarm/call"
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
		c.transcript.say(update.AgentMessageChunk.Content, false)
	case update.AgentThoughtChunk != nil:
		c.transcript.say(update.AgentThoughtChunk.Content, true)
		if update.AgentThoughtChunk.Meta["retry"] != nil {
			c.transcript.retried()
		}
	case update.ToolCall != nil, update.ToolCallUpdate != nil:
		var change toolCall
		if json.Unmarshal(message.Update, &change) == nil {
			if _, spent = c.transcript.track(message.SessionID, change); spent {
				c.stepped()
			}
		}
	case update.UsageUpdate != nil:
		if cost := update.UsageUpdate.Cost; cost != nil && cost.Currency == "USD" && cost.Amount >= 0 {
			c.ledger.count(func(t *tally) { t.total(message.SessionID, cost.Amount) })
		} else if size := update.UsageUpdate.Used; size > 0 {
			c.login.Worked()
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
