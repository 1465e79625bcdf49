package mergeq

import (
	"slices"
	"strings"

	"swarm/internal/failure"
	"swarm/internal/pathset"
	"swarm/orchestrator/internal/gate"
	"swarm/protocol"
	"swarm/worktree"
)

// This file decides which threads that an earlier merge rejected are worth verifying again.

// run puts the batch through the gate, and returns the parts that it did not try.
func (b *batch) run(head string, request *protocol.MergeRequest) (out gate.Outcome, untried []*gate.Part, err error) {
	if (!request.Only || b.Meta.Revision) && !request.Together {
		if untried, err = b.unaffected(head); err != nil {
			return out, nil, err
		}
	}
	open := func() []*gate.Part {
		return slices.DeleteFunc(slices.Clone(b.parts), func(p *gate.Part) bool { return p.Merged || slices.Contains(untried, p) })
	}
	if out, err = b.pass(head, open(), request.Together); err != nil || len(untried) == 0 {
		return out, untried, err
	}
	// A repair may have mended their cause, and a new failure may be for want of them.
	left, before := open(), len(untried)
	untried = slices.DeleteFunc(untried, func(p *gate.Part) bool {
		return len(b.applied[out.Head]) > 0 || slices.ContainsFunc(left, func(l *gate.Part) bool { return gate.Concerns(l.Failure, p.Files) })
	})
	if len(untried) < before {
		out, err = b.pass(out.Head, open(), false)
	}
	if len(open()) == 0 || len(untried) == 0 || err != nil {
		return out, untried, err
	}
	// Failures may name nothing, so all that have failed get one try together.
	all := slices.DeleteFunc(slices.Clone(b.parts), func(p *gate.Part) bool { return p.Merged || p.Conflict != nil })
	c, err := b.Combine(out.Head, all)
	if err != nil || len(c.Conflicts) > 0 {
		return out, untried, err
	}
	if check, err := b.Verify(c.Commit, 0); !check.OK {
		return out, untried, err
	}
	untried = nil
	out, err = b.pass(out.Head, open(), false)
	return out, nil, err
}

// unaffected returns the parts that have failed verify before, and on which nothing has a bearing that has come since.
// A request with no new thread has them all tried, unless the result is the very same.
func (b *batch) unaffected(head string) (parts []*gate.Part, err error) {
	failedBefore := func(p *gate.Part) bool {
		r := b.threads[p.ID].Rejection
		return r != nil && r.Reason == reasonVerify
	}
	fresh := slices.DeleteFunc(slices.Clone(b.parts), failedBefore)
	if len(fresh) == len(b.parts) {
		return nil, nil
	}
	next, err := b.Combine(head, fresh)
	if err != nil {
		return nil, err
	}
	words, err := b.Words(slices.DeleteFunc(slices.Clone(b.parts), func(p *gate.Part) bool { return !failedBefore(p) }))
	if err != nil {
		return nil, err
	}
	since := map[string]news{}
	for _, p := range b.parts {
		t := b.threads[p.ID]
		if !failedBefore(p) || len(fresh) == 0 && t.TriedOn != head {
			continue
		}
		if _, known := since[t.TriedOn]; !known {
			if since[t.TriedOn], err = b.newsSince(t.TriedOn, next.Commit); err != nil {
				return nil, err
			}
		}
		if !since[t.TriedOn].bearsOn(p.Files, words[p], t.Rejection.Detail) {
			parts = append(parts, p)
		}
	}
	// Those that fail together are tried together.
	if slices.ContainsFunc(b.parts, func(p *gate.Part) bool {
		return failedBefore(p) && b.threads[p.ID].Rejection.Together && !slices.Contains(parts, p)
	}) {
		parts = slices.DeleteFunc(parts, func(p *gate.Part) bool { return b.threads[p.ID].Rejection.Together })
	}
	return parts, nil
}

// news is a change: its files, and the words in the lines that it adds or removes.
type news struct {
	files []string
	words map[string]bool // nil if there are too many
}

func (b *batch) newsSince(from, to string) (n news, err error) {
	if n.files, err = b.Repo.Diffs.ChangedFiles(b.ctx, from, to); err != nil {
		return n, err
	}
	patch, more, err := b.Repo.Diffs.Diff(b.ctx, from, to, 1<<20)
	if more || err != nil {
		return n, err
	}
	n.words = pathset.Of(changedWords(patch))
	return n, nil
}

func changedWords(patch string) []string {
	var changed strings.Builder
	for line := range strings.Lines(patch) {
		if strings.ContainsAny(line[:1], "+-") && !strings.HasPrefix(line, "+++ ") && !strings.HasPrefix(line, "--- ") {
			changed.WriteString(line)
		}
	}
	return gate.Words(changed.String())
}

// Words implements gate.Bench.
func (b *batch) Words(parts []*gate.Part) (map[*gate.Part][]string, error) {
	var spans []worktree.Span
	for _, p := range parts {
		spans = append(spans, worktree.Span{From: b.threads[p.ID].Base, To: b.threads[p.ID].Commit})
	}
	patches, err := b.Repo.Diffs.Patches(b.ctx, spans, 16<<20)
	words := map[*gate.Part][]string{}
	for i, patch := range patches {
		words[parts[i]] = changedWords(patch)
	}
	return words, err
}

// bearsOn reports whether the change is to a thread's files, to a file that its failure names, or to
// a name there that the thread has changed too.
func (n news) bearsOn(files, own []string, output string) bool {
	return n.words == nil || gate.Concerns(output, n.files) ||
		slices.ContainsFunc(files, func(file string) bool { return slices.Contains(n.files, file) }) ||
		slices.ContainsFunc(gate.Words(strings.Join(failure.Lines(output), "\n")), func(word string) bool { return n.words[word] && slices.Contains(own, word) })
}

// pass is one pass through the gate.
func (b *batch) pass(head string, parts []*gate.Part, together bool) (gate.Outcome, error) {
	out, err := gate.Run(b, head, parts, together)
	for _, p := range out.Merged {
		b.merged = append(b.merged, p.ID)
	}
	return out, err
}
