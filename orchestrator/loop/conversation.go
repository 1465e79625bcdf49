package loop

import (
	"context"

	"swarm/internal/agent"
	"swarm/internal/budget"
	"swarm/internal/llm"
	"swarm/protocol/event"
)

// PromptLimit is the most bytes in one request of a loop, however large its
// input and however long it goes on. Only a task of many pages adds to it.
const PromptLimit = 60_000

const (
	envelopeBytes = 2_000  // of a request, beside its messages' text
	openingBytes  = 24_000 // of the first two messages; what they have beyond that is the task's
	replyBytes    = 14_000 // of a reply, as the model sees it again
	opening       = 2      // messages that are never compacted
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
func (c *Conversation) Recall(told, reply string) {
	c.history = append(c.history, llm.User(told), said(reply))
}

// Ask tells the model something and returns its reply, first compacting the history if it must.
func (c *Conversation) Ask(ctx context.Context, told string) (text string, truncated bool, err error) {
	if c.window == nil {
		model, err := c.Client.Resolve(c.Model)
		if err != nil {
			return "", false, err
		}
		c.window = agent.NewWindow(model, opening)
	}
	c.history = append(c.history, llm.User(told))

	// The window may learn a lower limit from the provider, and keeps that; ours is for this request.
	learned := c.window.Limit
	limit := min(learned, c.tokenLimit())
	c.window.Limit = limit
	reply, err := c.window.Complete(ctx, c.Client, llm.Request{Model: c.Model, Messages: c.history, Meter: c.Meter},
		func(shorter []llm.Message, compacted *event.Compacted) error {
			c.history = shorter
			c.Events.Emit(compacted)
			return nil
		})
	if c.window.Limit == limit {
		c.window.Limit = learned
	}
	if err != nil {
		return "", false, err
	}
	c.history = append(c.history, said(reply.Message.Content))
	return reply.Message.Content, reply.Truncated, nil
}

// said is a reply without its reasoning, which only a conversation with tools must send back.
func said(reply string) llm.Message {
	if reply == "" {
		reply = "[nothing]" // providers refuse an empty message
	}
	return llm.Message{Role: llm.RoleAssistant, Content: wireSize(replyBytes).clip(reply)}
}

// tokenLimit is PromptLimit in a window's measure, which knows nothing of
// escaping. Any message may be the one that stays, so the densest sets the rate.
func (c *Conversation) tokenLimit() int64 {
	head, rest := c.history[:opening], c.history[opening:]
	room := PromptLimit - envelopeBytes - min(openingBytes, wireBytes(head[0].Content+head[1].Content))
	bytesPerToken := 4.0
	for _, m := range rest {
		const framing = 32 // the role, and JSON's punctuation
		bytesPerToken = max(bytesPerToken, float64(wireBytes(m.Content)+framing)/float64(llm.EstimateTokens(m)+8))
	}
	return llm.EstimateTokens(head...) + int64(float64(room)/bytesPerToken)
}
