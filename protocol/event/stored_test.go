package event

import (
	"bytes"
	"encoding/json"
	"os"
	"testing"
)

// testdata/swarm-1.jsonl holds lines from real logs of format swarm/1. Add to
// it, and never change a line: users have logs like these.
func TestStoredEventsOpenWhole(t *testing.T) {
	stored, err := os.ReadFile("testdata/swarm-1.jsonl")
	if err != nil {
		t.Fatal(err)
	}
	decoder := NewDecoder()
	for line := range bytes.Lines(stored) {
		e, err := decoder.Decode(line)
		if err != nil || e.Body == nil {
			t.Fatalf("cannot read %s: %v", line, err)
		}
		again, err := e.Line()
		var before, after any
		if err != nil || json.Unmarshal(line, &before) != nil || json.Unmarshal(again, &after) != nil || !holds(after, before) {
			t.Errorf("stored:  %sread as: %s%v", line, again, err)
		}
	}
}

// holds reports whether a JSON value has all that part has. It may have more fields.
func holds(whole, part any) bool {
	switch part := part.(type) {
	case map[string]any:
		fields, _ := whole.(map[string]any)
		for name, value := range part {
			if field, ok := fields[name]; !ok || !holds(field, value) {
				return false
			}
		}
		return fields != nil
	case []any:
		items, _ := whole.([]any)
		for i := range min(len(part), len(items)) {
			if !holds(items[i], part[i]) {
				return false
			}
		}
		return len(items) == len(part)
	}
	return whole == part
}
