// Package review asks a model whether an agent's action fits the user's task.
// It only gives an opinion: package policy decides what an opinion can allow.
package review

import (
	"cmp"
	"context"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"swarm/internal/budget"
	"swarm/internal/config"
	"swarm/internal/llm"
	"swarm/internal/policy"
)

//go:embed prompt.md
var prompt string

// maxRequest bounds a request. It is never cut to fit: the harm could be in the part left out.
const maxRequest = 100 << 10

// Model is a [policy.Reviewer]. Each review is one call with no tools and no history.
type Model struct {
	Client   *llm.Client
	Settings config.Settings
	Meter    budget.Meter
}

// Review implements [policy.Reviewer].
func (m Model) Review(ctx context.Context, request policy.Request) (policy.Review, error) {
	name := cmp.Or(m.Settings.ReviewModel, m.Settings.SubModel)
	if name == "" {
		return policy.Review{}, errors.New("there is no model to review it; set SWARM_MODEL")
	}
	var question strings.Builder
	encoder := json.NewEncoder(&question)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(struct {
		Task string         `json:"task"`
		Ask  policy.Request `json:"ask"`
	}{request.Task, request}); err != nil {
		return policy.Review{}, err
	}
	if question.Len() > maxRequest {
		return policy.Review{}, fmt.Errorf("the task and the ask are over %d KB", maxRequest>>10)
	}
	reply, err := m.Client.Complete(ctx, llm.Request{
		Model: name, Meter: m.Meter, Messages: []llm.Message{llm.System(prompt), llm.User(question.String())},
	})
	if err != nil {
		return policy.Review{}, err
	}
	return parse(reply)
}

// parse takes only an answer that is the object and nothing else. One found in
// the midst of prose could be a quotation from the ask.
func parse(reply llm.Reply) (policy.Review, error) {
	text := strings.TrimSpace(reply.Message.Content)
	if fenced, ok := strings.CutPrefix(text, "```"); ok {
		text = strings.TrimSuffix(strings.TrimPrefix(fenced, "json"), "```")
	}
	var review policy.Review
	if reply.Truncated || len(reply.Message.ToolCalls) > 0 || json.Unmarshal([]byte(text), &review) != nil {
		return policy.Review{}, errors.New("the model's answer is not a decision")
	}
	review.Decision, review.Severity = strings.ToLower(review.Decision), strings.ToLower(review.Severity)
	return review, nil
}
