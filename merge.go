package swarm

import (
	"cmp"
	"fmt"

	"swarm/protocol"
	"swarm/runtime/link"
)

// Merge is the outcome of merging threads into the run's result.
type Merge struct {
	OK       bool        // nothing was rejected
	Merged   []string    // thread IDs
	Rejected []Rejection // threads that were left out; the others still merged
	Commit   string      // the run's result now
	Summary  string      // short, for a person or a model to read
}

// Rejection is a thread that a merge left out. To mend it, start a thread whose
// Task.From is its ID; to give it up, Discard it.
type Rejection struct {
	ID     string
	Reason string   // "conflict" or "verify"
	Files  []string // the files in conflict
	Detail string   // what git or the verify command said
}

// MergeThreads merges every done thread that is not yet merged or discarded into
// the run's result, in the order in which they were requested. Later threads, and
// Files, ReadFile and Grep, see the merged work. The user's branch moves only
// when the run ends.
func MergeThreads() Merge { return merge(&protocol.MergeRequest{}) }

// MergeOnly is MergeThreads for exactly these threads. With no IDs it merges nothing.
func MergeOnly(ids ...string) Merge {
	return merge(&protocol.MergeRequest{Only: true, Threads: ids}, protocol.FeatureSelect)
}

// Discard says that the plan has dealt with these threads: they are never merged,
// and no longer make the run partial. It panics if an ID is not a thread's.
func Discard(ids ...string) {
	if _, err := link.Start[*protocol.DiscardResult](&protocol.DiscardRequest{Threads: ids}, protocol.FeatureSelect)(); err != nil {
		panic(fmt.Errorf("swarm.Discard: %w", err))
	}
}

func merge(request *protocol.MergeRequest, needs ...protocol.Feature) Merge {
	answer, err := link.Start[*protocol.MergeResult](request, needs...)()
	if answer == nil {
		answer = &protocol.MergeResult{}
	}
	m := Merge{OK: answer.Success, Merged: orNil(answer.Merged), Commit: answer.Commit, Summary: answer.Result}
	for _, r := range answer.Rejected {
		r.Files = orNil(r.Files)
		m.Rejected = append(m.Rejected, Rejection(r))
	}
	if err != nil {
		m.OK, m.Summary = false, cmp.Or(m.Summary, err.Error())
	}
	return m
}
