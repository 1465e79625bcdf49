package schema

import (
	"encoding/json"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/google/jsonschema-go/jsonschema"
)

type (
	base struct {
		ID    int `json:"id,string"`
		Title int `json:"title"`
	}
	task struct {
		Title string `json:"title" jsonschema:"one line"`
		base
		Due      *time.Time      `json:"due"`
		Hours    map[int]float64 `json:"hours,omitempty"`
		Extra    json.RawMessage `json:"extra,omitzero"`
		Subtasks []task          `json:"subtasks"`
		Skipped  func()          `json:"-"`
	}
)

func TestSchemaAcceptsWhatDecodes(t *testing.T) {
	encoded, err := For(reflect.TypeFor[task]())
	if err != nil {
		t.Fatal(err)
	}
	if text := string(encoded); strings.Index(text, `"title"`) > strings.Index(text, `"due"`) || !strings.Contains(text, `"description":"one line"`) {
		t.Errorf("fields are out of order, or not described: %s", text)
	}
	var s jsonschema.Schema
	if err := json.Unmarshal(encoded, &s); err != nil {
		t.Fatal(err)
	}
	resolved, err := s.Resolve(nil)
	if err != nil {
		t.Fatal(err)
	}
	const leaf = `{"title":"b","id":"2","due":null,"subtasks":[]}`
	for answer, valid := range map[string]bool{
		`{"title":"a","id":"1","due":"2030-01-01T00:00:00Z","hours":{"1":0.5},"extra":[true],"subtasks":[` + leaf + `]}`: true,
		leaf: true,
		`{"title":"a","id":"1","due":null,"subtasks":[{"title":"b"}]}`: false,
		`{"title":1,"id":"1","due":null,"subtasks":[]}`:                false,
		`{"title":"a","id":1,"due":null,"subtasks":[]}`:                false,
		`{"title":"a","id":"1","due":null,"subtasks":[],"more":1}`:     false,
	} {
		var instance any
		if err := json.Unmarshal([]byte(answer), &instance); err != nil {
			t.Fatal(err)
		}
		if err := resolved.Validate(instance); valid != (err == nil) {
			t.Errorf("%s: %v", answer, err)
		}
		if err := json.Unmarshal([]byte(answer), new(task)); valid && err != nil {
			t.Errorf("%s is valid, but does not decode: %v", answer, err)
		}
	}
}

func TestTypesThatJSONCannotFill(t *testing.T) {
	for want, typ := range map[string]reflect.Type{
		"has no exported fields":          reflect.TypeFor[[]struct{ name string }](),
		"field Err: JSON cannot hold a e": reflect.TypeFor[struct{ Err error }](),
	} {
		if _, err := For(typ); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v", typ, err)
		}
	}
}
