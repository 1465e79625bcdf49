package main

import "swarm/protocol/event"

// testRename has the agent rename a tracked folder, which on an overlay needs swarm's help even in the agent's own sandbox.
func testRename(u *agentUser) {
	u.sh("mkdir -p pkg/sub && echo text > pkg/sub/file && git add pkg && git commit -qm pkg")
	// Unlike mv, Node does not copy if the call fails.
	u.model.steps = map[string][]toolUse{"TASK-0": {u.agent.shell(`node -e 'fs.renameSync("pkg", "lib")'`)}}
	if result := u.run(1, "--allow", "tool:node"); result.Status != event.Done || u.sh("git ls-files lib pkg") != "lib/sub/file" {
		u.t.Errorf("got %s, with changes to %v", result.Status, result.Evidence.FilesChanged)
	}
}
