package worktree

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"swarm/worktree/internal/gitcmd"
	"swarm/worktree/internal/object"
)

// Merger merges commits, and touches no checkout and no branch. Changes that
// provably do not meet are combined in process, and the rest by `git merge-tree`.
type Merger struct {
	git     *gitcmd.Repo
	objects *object.Store
}

// MergeRequest is a commit to merge, and the message for the merge commit.
type MergeRequest struct {
	Commit, Message string
	// Resolve, if set, gets a conflict, and returns the merge commit or a [*Conflict].
	Resolve func(*Conflict) (string, error)
}

// Merged is the outcome of one [MergeRequest].
type Merged struct {
	Commit   string    // the result so far; unchanged by a conflict
	Conflict *Conflict // nil if it merged
}

// Merge merges theirs into ours and returns the result. If one already holds
// the other, that one is the result. A conflict is a [*Conflict].
func (m *Merger) Merge(ctx context.Context, ours, theirs, message string) (string, error) {
	merged, err := m.MergeAll(ctx, ours, []MergeRequest{{Commit: theirs, Message: message}})
	if err != nil {
		return "", err
	}
	if merged[0].Conflict != nil {
		return "", merged[0].Conflict
	}
	return merged[0].Commit, nil
}

// MergeAll merges the commits one after another, leaving out those that
// conflict, and returns an outcome for each. Changes to separate files cost no
// git process, so this is far faster than calling Merge in a loop.
func (m *Merger) MergeAll(ctx context.Context, onto string, requests []MergeRequest) ([]Merged, error) {
	if len(requests) == 0 {
		return nil, nil
	}
	pending, err := m.unmerged(ctx, onto, requests)
	if err != nil {
		return nil, err
	}
	outcomes := make([]Merged, len(requests))
	for i, request := range requests {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		commits, bases := pending.above(request.Commit)
		next, err := m.mergeOne(ctx, onto, request, commits, bases)
		if conflict, ok := errors.AsType[*Conflict](err); ok && request.Resolve != nil {
			next, err = request.Resolve(conflict)
		}
		if err != nil && !errors.As(err, &outcomes[i].Conflict) {
			return nil, err
		}
		if err == nil {
			onto = next
			for _, commit := range commits {
				delete(pending, commit)
			}
		}
		outcomes[i].Commit = onto
	}
	return outcomes, nil
}

// history maps commits that are not merged yet to their parents.
type history map[string][]string

func (m *Merger) unmerged(ctx context.Context, onto string, requests []MergeRequest) (history, error) {
	revisions, pending := []string{"^" + onto}, history{}
	for _, request := range requests {
		if len(request.Commit) != len(onto) {
			return nil, fmt.Errorf("cannot merge %q into %q: both must be full commit IDs", request.Commit, onto)
		}
		revisions = append(revisions, request.Commit)
	}
	if len(requests) == 1 {
		if line, straight := m.objects.Line(ctx, requests[0].Commit, onto); straight {
			for _, c := range line {
				pending[c.ID] = []string{c.Parent}
			}
			return pending, nil
		}
	}
	out, err := m.git.Command("rev-list", "--parents", "--stdin").Feed(revisions, "\n").Text(ctx)
	for line := range strings.Lines(out) {
		ids := strings.Fields(line)
		pending[ids[0]] = ids[1:]
	}
	return pending, err
}

// above returns the unmerged commits that tip leads to, and the merged ones they rest on.
func (h history) above(tip string) (commits, bases []string) {
	seen := map[string]bool{}
	for queue := []string{tip}; len(queue) > 0; queue = queue[1:] {
		commit := queue[0]
		if seen[commit] {
			continue
		}
		seen[commit] = true
		if parents, unmerged := h[commit]; unmerged {
			commits, queue = append(commits, commit), append(queue, parents...)
		} else {
			bases = append(bases, commit)
		}
	}
	return commits, bases
}

func (m *Merger) mergeOne(ctx context.Context, ours string, request MergeRequest, commits, bases []string) (string, error) {
	theirs := request.Commit
	switch {
	case len(commits) == 0:
		return ours, nil
	case slices.Contains(bases, ours):
		return theirs, nil
	}
	var tree string
	var err error
	if len(bases) == 1 {
		tree, err = m.objects.MergeIndependent(ctx, bases[0], ours, theirs)
	}
	if tree == "" && err == nil {
		tree, err = m.mergeTree(ctx, ours, theirs)
	}
	if err != nil {
		return "", err
	}
	return m.objects.Commit(ctx, tree, []string{ours, theirs}, request.Message)
}

// Transplant makes the change from oldBase to commit again on newBase, as one
// commit with the same message. A conflict is a [*Conflict].
func (m *Merger) Transplant(ctx context.Context, commit, oldBase, newBase string) (string, error) {
	if oldBase == newBase {
		return commit, nil
	}
	tree, err := m.Replay(ctx, oldBase, commit, newBase)
	if err != nil {
		return "", err
	}
	if unchanged, err := m.objects.Tree(ctx, newBase); err != nil || unchanged == tree {
		return newBase, err
	}
	message, err := m.objects.Message(ctx, commit)
	if err != nil {
		return "", err
	}
	return m.objects.Commit(ctx, tree, []string{newBase}, message)
}

// Replay returns the tree of onto with the change between two other commits or trees made to it.
// A conflict is a [*Conflict].
func (m *Merger) Replay(ctx context.Context, from, to, onto string) (string, error) {
	if tree, err := m.objects.MergeIndependent(ctx, from, onto, to); tree != "" || err != nil {
		return tree, err
	}
	// Before git 2.40 merge-tree takes no base, so make a history that has only this one.
	commits := []string{from, onto, to}
	for i, commit := range commits {
		tree, err := m.objects.StoredTree(ctx, commit)
		if err != nil {
			return "", err
		}
		if commits[i], err = m.objects.CommitUnsigned(ctx, tree, commits[:min(i, 1)], fmt.Sprint("side ", i)); err != nil {
			return "", err
		}
	}
	tree, err := m.mergeTree(ctx, commits[1], commits[2])
	if conflict, ok := errors.AsType[*Conflict](err); ok {
		conflict.base, conflict.ours, conflict.theirs = from, onto, to
	}
	return tree, err
}

// Holds reports whether a commit has the change between two others: those very commits, or what a
// rebase, an amend or a squash has made of them. from is "" for a change that began a history.
func (m *Merger) Holds(ctx context.Context, commit, from, to string) (bool, error) {
	if err := m.git.Command("merge-base", "--is-ancestor", to, commit).Do(ctx); !gitcmd.Exited(err, 1) {
		return err == nil, err
	}
	if from == "" {
		return false, nil
	}
	tree, err := m.Replay(ctx, from, to, commit)
	if err == nil {
		now, err := m.objects.Tree(ctx, commit)
		return tree == now, err
	} else if !errors.As(err, new(*Conflict)) {
		return false, err
	}
	// Later commits have edited the same lines. Git marks with "-" each commit whose patch is in the history.
	marks, err := m.git.Command("cherry", commit, to, from).Text(ctx)
	return marks != "" && !strings.Contains(marks, "+"), err
}

// Carry returns finished work as a commit on another base, or "" if it does not hold there.
// An edit holds as long as the files that it changed are the same. Other work, such as
// a command's, may depend on any file.
func (r *Repo) Carry(ctx context.Context, commit, oldBase, newBase string, isEdit bool) (string, error) {
	if has, err := r.Objects.Has(ctx, commit); !has || err != nil {
		return "", err
	}
	holds, err := r.Objects.SameTree(ctx, oldBase, newBase)
	if !holds && err == nil && isEdit {
		var changed []string
		if changed, err = r.Diffs.ChangedFiles(ctx, oldBase, commit); len(changed) > 0 {
			holds, err = r.Diffs.SameIn(ctx, oldBase, newBase, changed)
		}
	}
	if !holds || err != nil {
		return "", err
	}
	// A file that is the same in both may still clash with a new folder of its name.
	if commit, err = r.Merger.Transplant(ctx, commit, oldBase, newBase); errors.As(err, new(*Conflict)) {
		return "", nil
	}
	return commit, err
}
