package state

import (
	"maps"

	"swarm/protocol/event"
)

// Verified holds the verify runs that need not be made again.
type Verified map[verifyKey]*event.VerifyFinished

type verifyKey struct{ command, tree string }

// Of returns what a verify command said of a tree, or nil.
func (v Verified) Of(command, tree string) *event.VerifyFinished { return v[verifyKey{command, tree}] }

// forgetDoubtful has the next attempt test again what may have failed for
// another cause. If no tree has ever passed, the machine is the likely one.
func (v Verified) forgetDoubtful() {
	somePassed := false
	for _, run := range v {
		somePassed = somePassed || run.OK
	}
	maps.DeleteFunc(v, func(_ verifyKey, run *event.VerifyFinished) bool { return run.TimedOut || !somePassed })
}

func (v Verified) forgetFailed() {
	maps.DeleteFunc(v, func(_ verifyKey, run *event.VerifyFinished) bool { return !run.OK })
}
