package llmtest

import (
	"strings"
	"testing"
)

func TestRules(t *testing.T) {
	answer, err := ParseRules(`
when "flaky" after 1 times 1
  error 500 not now
when match "make (\\w+)" not "flaky"
  call write ${1}
then
  | made
  |   ${1}
when last "flaky" no-tools
  say fine
`, t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct {
		text string
		turn int
		want string
	}{
		{"flaky", 1, "fine"}, {"flaky", 1, "not now"}, {"make flaky", 1, "fine"},
		{"make tea", 1, "write tea"}, {"make tea", 3, "made\n  tea"}, {"hello", 1, `llmtest: no rule matches turn 1: "hello"`},
	} {
		reply := answer(Request{Turn: c.turn, Last: c.text, Messages: []Message{{"user", c.text}}})
		for _, call := range reply.Calls {
			reply.Text += call.Name + " " + call.Arguments
		}
		if reply.Text != c.want {
			t.Errorf("%q, turn %d: %q, want %q", c.text, c.turn, reply.Text, c.want)
		}
	}
	if _, err := ParseRules("when\n  sya hi", ""); err == nil || !strings.Contains(err.Error(), "line 2") {
		t.Errorf("a misspelt line: %v", err)
	}
}
