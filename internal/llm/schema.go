package llm

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"
)

// A namedSchema is how both APIs take a schema for structured output.
type namedSchema struct {
	Name   string          `json:"name"`
	Schema json.RawMessage `json:"schema"`
	Strict bool            `json:"strict"`
}

func nameSchema(raw json.RawMessage) namedSchema {
	var s jsonschema.Schema
	return namedSchema{Name: "answer", Schema: raw, Strict: json.Unmarshal(raw, &s) == nil && closed(&s)}
}

// closed reports whether OpenAI's strict mode takes s: every value has a type,
// and every object requires all of its properties and allows no others.
func closed(s *jsonschema.Schema) bool {
	if s.Type == "" && len(s.Types) == 0 {
		return false
	}
	if s.Type == "object" || s.Properties != nil || s.AdditionalProperties != nil {
		if s.AdditionalProperties == nil || s.AdditionalProperties.Not == nil || len(s.Required) != len(s.Properties) {
			return false
		}
	}
	for _, p := range s.Properties {
		if !closed(p) {
			return false
		}
	}
	return s.Items == nil || closed(s.Items)
}

// An answerSchema checks a model's answers.
type answerSchema struct {
	resolved *jsonschema.Resolved
	offered  json.RawMessage // for structured output; nil if it cannot be expressed
	wrapped  bool            // offered as {"value": ...}, since providers take only an object
}

func compileSchema(raw json.RawMessage) (*answerSchema, error) {
	var s jsonschema.Schema
	if err := json.Unmarshal(raw, &s); err != nil {
		return nil, err
	}
	resolved, err := s.Resolve(nil)
	if err != nil {
		return nil, err
	}
	a := &answerSchema{resolved: resolved}
	switch {
	case s.Type == "object":
		a.offered = raw
	case !bytes.Contains(raw, []byte(`"$ref"`)): // wrapping would move what a reference points at
		a.offered = fmt.Appendf(nil, `{"type":"object","properties":{"value":%s},"required":["value"],"additionalProperties":false}`, raw)
		a.wrapped = true
	}
	return a, nil
}

// extract returns the JSON in an answer, if it fits.
func (a *answerSchema) extract(text string) (string, error) {
	text = strings.TrimSpace(text)
	if first, last := strings.Index(text, "```"), strings.LastIndex(text, "```"); first < last && !json.Valid([]byte(text)) {
		text = strings.TrimSpace(strings.TrimPrefix(text[first:last], "```json"))
		text = strings.TrimSpace(strings.TrimLeft(text, "`"))
	}
	var wrapper map[string]json.RawMessage
	if a.wrapped && json.Unmarshal([]byte(text), &wrapper) == nil && len(wrapper) == 1 && a.validate(wrapper["value"]) == nil {
		return string(wrapper["value"]), nil
	}
	return text, a.validate([]byte(text))
}

func (a *answerSchema) validate(data []byte) error {
	var value any
	if err := json.Unmarshal(data, &value); err != nil {
		return fmt.Errorf("not JSON: %w", err)
	}
	return a.resolved.Validate(value)
}
