package loop

import (
	"context"

	"swarm/internal/agent"
	"swarm/internal/budget"
	"swarm/internal/llm"
	"swarm/protocol/event"
)

const (
	replyBytes = 14_000 // of a reply, as the model sees it again
	opening    = 2      // messages that are never compacted
)

// A Conversation is what a loop's model has been told, and has replied.
type Conversation struct {
	Client *llm.Client
	Model  string
	Meter  budget.Meter
	Events event.Sink

	history []llm.Message
	window  *agent.Window
}

// Begin sets the system prompt.
func (c *Conversation) Begin(system string) { c.history = []llm.Message{llm.System(system)} }

// Recall adds a turn that was taken before.
func (c *Conversation) Recall(told, reply string, heard ...*event.Message) {
	c.tell(told, heard)
	c.history = append(c.history, said(reply))
}

// tell keeps the user's words apart from a report, in which a cell's output could pass for them.
func (c *Conversation) tell(told string, heard []*event.Message) {
	if c.history = append(c.history, llm.User(told)); len(heard) > 0 {
		c.history = append(c.history, agent.FromUser(heard))
	}
}

// Ask tells the model something and returns its reply, first compacting the history if it must.
func (c *Conversation) Ask(ctx context.Context, told string, heard ...*event.Message) (text string, truncated bool, err error) {
	if c.window == nil {
		model, err := c.Client.Resolve(c.Model)
		if err != nil {
			return "", false, err
		}
		c.window = agent.NewWindow(model, opening)
	}
	c.tell(told, heard)
	reply, err := c.window.Complete(ctx, c.Client, llm.Request{Model: c.Model, Messages: c.history, Meter: c.Meter},
		func(shorter []llm.Message, compacted *event.Compacted) error {
			c.history = shorter
			c.Events.Emit(compacted)
			return nil
		})
	if err != nil {
		return "", false, err
	}
	kept := said(reply.Message.Content)
	kept.Vendor.Model, kept.Vendor.Tokens = reply.Message.Vendor.Model, reply.Message.Vendor.Tokens // by which the next request is reserved
	c.history = append(c.history, kept)
	return reply.Message.Content, reply.Truncated, nil
}

// said is a reply without its reasoning, which only a conversation with tools must send back.
func said(reply string) llm.Message {
	if reply == "" {
		reply = "[nothing]" // providers refuse an empty message
	}
	return llm.Message{Role: llm.RoleAssistant, Content: wireSize(replyBytes).clip(reply)}
}
