package protocol

import (
	"reflect"
	"slices"
	"strings"
	"testing"
)

// These come from logs of format swarm/1. If one changes, every stored run pays again.
func TestReleasedKeys(t *testing.T) {
	for want, got := range map[string]string{
		"fd4a9fc952c9d7ae428f5a3f9cdf02bc": Task{
			Name: "first", Prompt: "Write one.", Context: "In a.txt.", Files: []string{"a.txt", "b.txt"},
			Agent: "builtin", Model: "scripted", Verify: "true", TimeoutMS: 60000,
		}.Key(),
		"9e903e03d86f548676c74c5e66ccfbb1": Task{Prompt: "Only look.", ReadOnly: true, Files: []string{}}.Key(),
		"a1a5d48a7503a4484e093c97a21ffd4f": Task{Command: "cp b.txt c.txt", From: "t4"}.Key(),
		"e78af4374de1f880e64add3d64850f9a": (&LLMQuery{SubContext: "a text", Instruction: "Say something."}).Key(),
		"49d8dbe3947215573a57826858f8d1e1": (&RLMQuery{SubContext: "just three words", Task: "Count the words."}).Key(),
	} {
		if got != want {
			t.Errorf("the key %s is now %s", want, got)
		}
	}
}

func TestEveryFieldOfATaskJoinsItsKeyOnlyWhenSet(t *testing.T) {
	base := []string{"Prompt", "Context", "Agent", "Model", "Files"}
	seen := map[string]string{Task{}.Key(): "no field"}
	for field := range reflect.TypeFor[Task]().Fields() {
		if !slices.Contains(base, field.Name) && !strings.Contains(field.Tag.Get("json"), ",omit") {
			t.Errorf("%s needs the tag omitzero, or omitempty for a list", field.Name)
		}
		var task Task
		switch value := reflect.ValueOf(&task).Elem().FieldByIndex(field.Index); value.Kind() {
		case reflect.String:
			value.SetString("x")
		case reflect.Bool:
			value.SetBool(true)
		case reflect.Slice:
			value.Set(reflect.MakeSlice(field.Type, 1, 1))
		default:
			value.SetInt(1)
		}
		if other := seen[task.Key()]; (other != "") != (field.Name == "Message") {
			t.Errorf("setting %s gives the key of %q", field.Name, other)
		}
		seen[task.Key()] = field.Name
	}
}
