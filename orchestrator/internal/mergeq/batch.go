package mergeq

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"swarm/internal/failure"
	"swarm/orchestrator/internal/gate"
	"swarm/orchestrator/state"
	"swarm/protocol"
	"swarm/protocol/event"
	"swarm/worktree"
)

// Why a thread is rejected.
const (
	reasonConflict = "conflict"
	reasonVerify   = "verify"
)

// detailLines is how much of a failure a plan is given.
const detailLines = 60

// batch is the threads of one request on their way through the gate. It is the gate's Bench.
type batch struct {
	*Queue
	ctx     context.Context
	threads map[string]state.Thread
	parts   []*gate.Part // in merge order

	// stale holds, for a commit, the globs whose files were merged in it and must be made anew.
	stale map[string][]string
	// applied holds the patches that a commit has.
	applied map[string][]*gate.Patch
	repairs []state.Thread
	merged  []string // in order
}

func (q *Queue) newBatch(ctx context.Context, threads []state.Thread, files map[string][]string) *batch {
	b := &batch{Queue: q, ctx: ctx, threads: map[string]state.Thread{}, stale: map[string][]string{}, applied: map[string][]*gate.Patch{}}
	for _, t := range threads {
		b.threads[t.ID] = t
		b.parts = append(b.parts, &gate.Part{ID: t.ID, Files: files[t.ID], Rerun: t.Task.Rerun, Repairable: q.Repairs && t.ByAgent() && t.Repair == nil})
	}
	return b
}

func (b *batch) message(p *gate.Part) string {
	t := b.threads[p.ID]
	return fmt.Sprintf("Merge %s: %s", t.ID, t.Title())
}

// Combine implements gate.Bench.
func (b *batch) Combine(head string, parts []*gate.Part) (c gate.Combined, err error) {
	c = gate.Combined{Commit: head, Conflicts: map[*gate.Part]*gate.Conflict{}}
	resolved := func(p *gate.Part) bool { return p.Patch != nil && p.Patch.Resolves != nil }
	if err := b.mergeAll(&c, slices.DeleteFunc(slices.Clone(parts), resolved)); err != nil {
		return c, err
	}
	applied := slices.Clone(b.applied[head])
	for _, conflicts := range []bool{true, false} {
		for _, p := range parts {
			if p.Patch == nil || resolved(p) != conflicts || slices.Contains(applied, p.Patch) || c.Conflicts[p] != nil {
				continue
			}
			if used, err := b.apply(&c, p, parts); err != nil {
				return c, err
			} else if used {
				applied = append(applied, p.Patch)
			}
		}
	}
	b.applied[c.Commit] = applied
	if c.Tree, err = b.Repo.Objects.Tree(b.ctx, c.Commit); err != nil {
		return c, err
	}
	return c, b.noteStale(c, parts)
}

func (b *batch) mergeAll(c *gate.Combined, parts []*gate.Part) error {
	requests := make([]worktree.MergeRequest, len(parts))
	for i, p := range parts {
		requests[i] = worktree.MergeRequest{Commit: b.threads[p.ID].Commit, Message: b.message(p), Resolve: func(conflict *worktree.Conflict) (string, error) {
			if err := b.settle(conflict); err != nil {
				return "", err
			}
			return b.Repo.Merger.ConflictCommit(b.ctx, conflict, b.message(p))
		}}
	}
	chain, err := b.Repo.Merger.MergeAll(b.ctx, c.Commit, requests)
	for i, link := range chain {
		if c.Commit = link.Commit; link.Conflict != nil {
			c.Conflicts[parts[i]] = &gate.Conflict{Files: link.Conflict.Files, Hunks: link.Conflict.Hunks}
		}
	}
	return err
}

// settle returns the conflict, less the files that need no repair, or nil if no other is left.
func (b *batch) settle(conflict *worktree.Conflict) error {
	if err := b.Repo.Merger.Settle(b.ctx, conflict, func(file string) bool { return b.Settings.Regenerates(file) != "" }); err != nil || len(conflict.Files) == 0 {
		return err
	}
	return conflict
}

// apply adds a part's patch to c, and reports whether it did. A patch that resolves conflicts is
// used only if they are still there, and all of its parts are wanted. Otherwise they merge as they are.
func (b *batch) apply(c *gate.Combined, p *gate.Part, wanted []*gate.Part) (bool, error) {
	patch, parents, message := p.Patch, []string{c.Commit}, "Mend "+p.ID
	plain := gate.Combined{Commit: c.Commit, Conflicts: map[*gate.Part]*gate.Conflict{}}
	members := slices.DeleteFunc(slices.Clone(patch.Resolves), func(m *gate.Part) bool { return !slices.Contains(wanted, m) })
	if err := b.mergeAll(&plain, members); err != nil {
		return false, err
	}
	if patch.Resolves == nil || len(plain.Conflicts) > 0 && len(members) == len(patch.Resolves) {
		tree, err := b.Repo.Merger.Replay(b.ctx, patch.From, patch.To, c.Commit)
		if conflict, ok := errors.AsType[*worktree.Conflict](err); ok {
			err = b.settle(conflict)
			tree = conflict.Tree
		}
		if !errors.As(err, new(*worktree.Conflict)) {
			// The repair becomes the merge itself, so that no commit with markers enters the history.
			for _, m := range members {
				parents, message = append(parents, b.threads[m.ID].Commit), b.message(p)
			}
			if err == nil {
				c.Commit, err = b.Repo.Objects.Commit(b.ctx, tree, parents, message+"\n\nRepaired by "+cmp.Or(patch.By, "hand")+".\n")
			}
			return true, err
		}
	}
	c.Commit = plain.Commit
	maps.Copy(c.Conflicts, plain.Conflicts)
	return false, nil
}

// noteStale finds the files of [regenerate] that are not as the thread that changed them left them.
func (b *batch) noteStale(c gate.Combined, parts []*gate.Part) error {
	var globs []string
	for _, p := range parts {
		for _, file := range p.Files {
			glob := b.Settings.Regenerates(file)
			if glob == "" || c.Conflicts[p] != nil || slices.Contains(globs, glob) {
				continue
			}
			if same, err := b.Repo.Diffs.SameIn(b.ctx, b.threads[p.ID].Commit, c.Commit, []string{file}); err != nil {
				return err
			} else if !same {
				globs = append(globs, glob)
			}
		}
	}
	if globs != nil {
		b.stale[c.Commit] = slices.Sorted(slices.Values(globs))
	}
	return nil
}

// regenerate makes a commit's stale files anew. If that fails, the check says why.
func (b *batch) regenerate(commit string, n int) (check gate.Check, err error) {
	check = gate.Check{OK: true, Commit: commit}
	for _, glob := range b.stale[commit] {
		if check, err = b.Verifier.Regenerate(b.ctx, check.Commit, glob, n); !check.OK {
			break
		}
	}
	b.applied[check.Commit] = b.applied[commit]
	return check, err
}

// Verify implements gate.Bench.
func (b *batch) Verify(commit string, n int) (gate.Check, error) {
	check, err := b.regenerate(commit, n)
	if check.OK {
		check, err = b.Verifier.Check(b.ctx, check.Commit, n)
		b.applied[check.Commit] = b.applied[commit]
	}
	return check, err
}

// finish describes what the gate has made of the batch. untried are the parts that it did not get.
func (b *batch) finish(out gate.Outcome, untried []*gate.Part) (*event.MergeFinished, error) {
	f := &event.MergeFinished{Commit: out.Head, Merged: b.merged, Failing: out.Failing}
	for _, commit := range []*string{&f.Commit, &f.Failing} {
		check, err := b.regenerate(*commit, 0)
		if err != nil {
			return nil, err
		}
		*commit = check.Commit
	}
	for _, p := range b.parts {
		switch {
		case p.Merged:
		case slices.Contains(untried, p):
			f.Rejected, f.Untried = append(f.Rejected, *b.threads[p.ID].Rejection), append(f.Untried, p.ID)
		default:
			f.Rejected = append(f.Rejected, b.rejection(p, slices.Contains(out.Together, p)))
		}
	}
	for _, repair := range b.repairs {
		if !slices.ContainsFunc(b.applied[out.Head], func(patch *gate.Patch) bool { return patch.By == repair.ID }) {
			f.Unused = append(f.Unused, repair.ID)
		} else if err := b.Repo.Refs.SetBranch(b.ctx, repair.Branch, f.Commit); err != nil { // so that it goes with the merged ones
			return nil, err
		}
	}
	return f, nil
}

func (b *batch) rejection(p *gate.Part, together bool) protocol.Rejection {
	r := protocol.Rejection{ID: p.ID, Reason: reasonVerify, Files: p.Files, Detail: failure.Excerpt(p.Failure, detailLines), Together: together}
	if p.Conflict != nil {
		r = protocol.Rejection{ID: p.ID, Reason: reasonConflict, Files: p.Conflict.Files, Detail: p.Conflict.Hunks, With: state.IDs(b.rivals(p, p.Conflict.Files))}
	} else if i := slices.IndexFunc(b.parts, func(other *gate.Part) bool { return other.Conflict != nil }); i >= 0 && p.Failure == "" {
		r = protocol.Rejection{ID: p.ID, Reason: reasonConflict, Detail: b.parts[i].ID + " conflicts, and they were to merge together", Together: true}
	}
	if p.RepairProblem != "" {
		r.Detail += "\n\nThe repair did not work: " + p.RepairProblem
	}
	return r
}

// rivals returns the threads before a part, merged or in its batch, that have changed any of the files.
func (b *batch) rivals(p *gate.Part, files []string) (rivals []*state.Thread) {
	place := slices.Index(b.parts, p)
	b.Recorder.View(func(run *state.Run) {
		for _, t := range run.Current {
			i := slices.IndexFunc(b.parts, func(other *gate.Part) bool { return other.ID == t.ID })
			before := t.Merged && t.Repairs == nil || i >= 0 && (b.parts[i].Merged || i < place && b.parts[i].Conflict == nil)
			if before && slices.ContainsFunc(t.FilesChanged, func(file string) bool { return slices.Contains(files, file) }) {
				rivals = append(rivals, new(*t))
			}
		}
	})
	return rivals
}
