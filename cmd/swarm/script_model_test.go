package main

import (
	"github.com/rogpeppe/go-internal/testscript"

	"swarm/internal/llm/llmtest"
)

// model FILE starts a model server that follows the rules in FILE (see
// llmtest.ParseRules), and points swarm at it. The model is "scripted", which
// has no price, unless $SWARM_MODEL is set. Each request becomes a line of JSON
// in $WORK/requests, which starts empty. Files that the rules name are in $WORK.
func modelCommand(ts *testscript.TestScript, _ bool, args []string) {
	work := ts.Getenv("WORK")
	handler, err := llmtest.ParseRules(ts.ReadFile(args[0]), work)
	ts.Check(err)
	server := llmtest.Start(handler)
	ts.Defer(server.Close)
	ts.Check(server.LogTo(work + "/requests"))
	ts.Setenv("SWARM_BASE_URL", server.URL)
	if ts.Getenv("SWARM_MODEL") == "" {
		ts.Setenv("SWARM_MODEL", "scripted")
	}
}
