package state

import (
	"maps"
	"slices"

	"swarm/protocol/event"
)

// Verified holds the verify runs that have been made, by their keys.
type Verified map[string]*verifyRuns

type verifyRuns struct {
	runs   []*event.VerifyFinished // those that need not be made again, in order
	failed bool                    // in any attempt
}

// Of returns the runs with this key that stand, and whether one has ever failed.
func (v Verified) Of(key string) (runs []*event.VerifyFinished, failed bool) {
	if known := v[key]; known != nil {
		return slices.Clone(known.runs), known.failed
	}
	return nil, false
}

func (v Verified) add(run *event.VerifyFinished) {
	if v[run.Key] == nil {
		v[run.Key] = &verifyRuns{}
	}
	known := v[run.Key]
	known.runs, known.failed = append(known.runs, run), known.failed || !run.OK && !run.SetupFailed && run.Missing == ""
}

// forgetFailed has the next attempt test again what has failed.
func (v Verified) forgetFailed() {
	for known := range maps.Values(v) {
		known.runs = slices.DeleteFunc(known.runs, func(run *event.VerifyFinished) bool { return !run.OK })
	}
}
