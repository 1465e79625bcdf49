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
	ID       string
	Reason   string   // "conflict" or "verify"
	Files    []string // the files in conflict
	Detail   string   // what git or the verify command said
	With     []string // the threads that it conflicts with
	Together bool     // it is left out with others, and none of them is to blame alone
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

// MergeOptions say what MergeWith merges, and how.
type MergeOptions struct {
	Only     []string // nil means every done thread, as MergeThreads
	Together bool     // all of them or none
	Message  string   // of the commit that lands them
}

// MergeWith is MergeThreads with options. Threads that pass only together, such as a
// changed API and its callers, need just to be in one merge. Set Together if a
// part of them would be worse than nothing, even though it passes.
func MergeWith(o MergeOptions) Merge {
	return merge(&protocol.MergeRequest{Only: o.Only != nil, Threads: o.Only, Together: o.Together, Message: o.Message}, protocol.FeatureGate)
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
		r.Files, r.With = orNil(r.Files), orNil(r.With)
		m.Rejected = append(m.Rejected, Rejection(r))
	}
	if err != nil {
		m.OK, m.Summary = false, cmp.Or(m.Summary, err.Error())
	}
	return m
}
