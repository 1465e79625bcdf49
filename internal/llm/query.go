package llm

import (
	"context"
	"encoding/json"
	"fmt"

	"swarm/internal/budget"
)

// schemaTries is how many answers a model may give before one must fit the schema.
const schemaTries = 3

// A Query is one question about a piece of text, with no tools and no history.
type Query struct {
	Model       string
	Context     string
	Instruction string
	// Schema, if set, is a JSON Schema. The answer is then JSON that fits it.
	Schema json.RawMessage
	Effort string // as in a Request
	Meter  budget.Meter
}

// Query returns the model's whole answer, which is never empty or cut short.
// It fails as Complete does.
func (c *Client) Query(ctx context.Context, q Query) (string, error) {
	req := Request{Model: q.Model, Effort: q.Effort, Meter: q.Meter}
	instruction := q.Instruction
	var shape *answerSchema
	if present(q.Schema) {
		var err error
		if shape, err = compileSchema(q.Schema); err != nil {
			return "", fmt.Errorf("reading the answer's schema: %w", err)
		}
		req.Schema = shape.offered
		// Some servers ignore structured output, so the prompt says it too.
		instruction += "\n\nAnswer with only JSON that fits this JSON Schema:\n" + string(q.Schema)
	}
	switch {
	case q.Context == "":
		req.Messages = []Message{User(instruction)}
	case instruction == "":
		req.Messages = []Message{User(q.Context)}
	default: // the instruction, which many queries share, comes first so that providers can cache it
		req.Messages = []Message{System(instruction), User(q.Context)}
	}

	badAnswer := func(format string, args ...any) error {
		return &Error{Kind: KindBadAnswer, Model: q.Model, Message: fmt.Sprintf(format, args...)}
	}
	for try := 1; ; try++ {
		reply, err := c.Complete(ctx, req)
		switch {
		case err != nil:
			return "", err
		case reply.Truncated:
			return "", badAnswer("the answer was cut off at the output limit of %d tokens. Ask for less, or raise --max-output-tokens", reply.maxOutput)
		case len(reply.Message.ToolCalls) > 0:
			return "", badAnswer("the model called a tool, though it was offered none")
		case shape == nil:
			return reply.Message.Content, nil
		}
		value, err := shape.extract(reply.Message.Content)
		if err == nil {
			return value, nil
		}
		if try == schemaTries {
			return "", badAnswer("%d answers in a row did not fit the schema; the last: %v", try, err)
		}
		req.Messages = append(req.Messages, reply.Message,
			User(fmt.Sprintf("That answer is not valid: %v\nAnswer again, with only JSON that fits the schema.", err)))
	}
}
