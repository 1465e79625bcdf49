package main

import (
	"encoding/json"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/rogpeppe/go-internal/testscript"
)

// result PATH=VALUE... checks that stdout is JSON lines from meta to result,
// and that the result holds each value. PATH is like threads.0.status, and
// threads.# is a length. A string is compared as it is and anything else as
// JSON; PATH~REGEXP matches instead. It sets $RUN.
func resultCommand(ts *testscript.TestScript, _ bool, args []string) {
	var events []map[string]any
	for line := range strings.Lines(ts.ReadFile("stdout")) {
		var e map[string]any
		if err := json.Unmarshal([]byte(line), &e); err != nil {
			ts.Fatalf("stdout has a line that is no event: %q", line)
		}
		events = append(events, e)
	}
	if len(events) < 2 || events[0]["type"] != "meta" || events[0]["schema"] != "swarm/1" || events[len(events)-1]["type"] != "result" {
		ts.Fatalf("stdout does not go from meta to result")
	}
	result := events[len(events)-1]
	ts.Setenv("RUN", fmt.Sprint(result["run"]))
	for _, arg := range args {
		at := strings.IndexAny(arg, "=~")
		got, want := lookUp(result, strings.Split(arg[:at], ".")), arg[at+1:]
		if arg[at] == '=' && got != want || arg[at] == '~' && !regexp.MustCompile(want).MatchString(got) {
			ts.Fatalf("result.%s is %q, want %q", arg[:at], got, want)
		}
	}
}

func lookUp(v any, path []string) string {
	if len(path) == 0 {
		if s, ok := v.(string); ok {
			return s
		}
		text, _ := json.Marshal(v) // it came from JSON
		return string(text)
	}
	switch v := v.(type) {
	case map[string]any:
		if field, ok := v[path[0]]; ok {
			return lookUp(field, path[1:])
		}
	case []any:
		if path[0] == "#" {
			return strconv.Itoa(len(v))
		}
		if i, err := strconv.Atoi(path[0]); err == nil && i < len(v) {
			return lookUp(v[i], path[1:])
		}
	}
	return "(missing)"
}
