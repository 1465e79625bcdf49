package worktree

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
)

// MergeRequest is a commit to merge, and the message for the merge commit.
type MergeRequest struct{ Commit, Message string }

// Merged is the outcome of one [MergeRequest].
type Merged struct {
	Commit   string    // the result so far; unchanged by a conflict
	Conflict *Conflict // nil if it merged
}

// Merge merges theirs into ours and returns the result, touching no checkout
// and no branch. If one already holds the other, that one is the result. A
// conflict is a [*Conflict].
func (r *Repo) Merge(ctx context.Context, ours, theirs, message string) (string, error) {
	merged, err := r.MergeAll(ctx, ours, []MergeRequest{{theirs, message}})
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
func (r *Repo) MergeAll(ctx context.Context, onto string, requests []MergeRequest) ([]Merged, error) {
	if len(requests) == 0 {
		return nil, nil
	}
	pending, err := r.unmerged(ctx, onto, requests)
	if err != nil {
		return nil, err
	}
	outcomes := make([]Merged, len(requests))
	for i, request := range requests {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		commits, bases := pending.above(request.Commit)
		next, err := r.mergeOne(ctx, onto, request, commits, bases)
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

func (r *Repo) unmerged(ctx context.Context, onto string, requests []MergeRequest) (history, error) {
	revisions := []string{"^" + onto}
	for _, request := range requests {
		if len(request.Commit) != len(onto) {
			return nil, fmt.Errorf("cannot merge %q into %q: both must be full commit IDs", request.Commit, onto)
		}
		revisions = append(revisions, request.Commit)
	}
	out, err := r.git("rev-list", "--parents", "--stdin").feed(revisions, "\n").text(ctx)
	pending := history{}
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

func (r *Repo) mergeOne(ctx context.Context, ours string, request MergeRequest, commits, bases []string) (string, error) {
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
		tree, err = r.mergeIndependent(ctx, bases[0], ours, theirs)
	}
	if tree == "" && err == nil {
		tree, err = r.mergeTree(ctx, ours, theirs)
	}
	if err != nil {
		return "", err
	}
	return r.Commit(ctx, tree, []string{ours, theirs}, request.Message)
}

// mergeIndependent returns the merged tree if the two sides provably do not
// meet, and "" otherwise.
//
// They do not meet if no path was changed by both, and neither changed anything
// in a folder that the other removed. Git follows a file's rename only when the
// other side changed its old or new path, and a folder's rename only when the
// folder is gone on one side and gained a file on the other, so under this
// rule git's answer is each side's changes side by side.
func (r *Repo) mergeIndependent(ctx context.Context, base, ours, theirs string) (string, error) {
	roots, err := r.treesOf(ctx, base, ours, theirs)
	if err != nil {
		return "", err
	}
	merged, err := r.objects.combine(ctx, roots[0], roots[1], roots[2])
	if merged == nil || err != nil {
		return "", err
	}
	return r.objects.writeTree(ctx, merged)
}

// combine does mergeIndependent's work for one folder. It returns nil if the sides meet.
func (s *objectStore) combine(ctx context.Context, baseID, oursID, theirsID string) (tree, error) {
	trees, err := s.readTrees(ctx, baseID, oursID, theirsID)
	if err != nil {
		return nil, err
	}
	merged := make(tree, len(trees[1])+1)
	maps.Copy(merged, trees[1])
	for _, name := range differing(trees[0], trees[2]) {
		base, ours, result := trees[0][name], trees[1][name], trees[2][name]
		if ours != base {
			if !ours.isTree() || !result.isTree() || !base.leaf().absent() {
				return nil, nil
			}
			inside, err := s.combine(ctx, base.id, ours.id, result.id)
			if inside == nil || err != nil {
				return nil, err
			}
			if result, err = s.folder(ctx, inside); err != nil {
				return nil, err
			}
		}
		merged.put(name, result)
	}
	return merged, nil
}

// mergeTree has git merge two commits, and returns the tree.
func (r *Repo) mergeTree(ctx context.Context, ours, theirs string) (string, error) {
	// Histories are unrelated when the user made the first commit of a branch during a run.
	out, err := r.git("merge-tree", "--write-tree", "-z", "--name-only", "--allow-unrelated-histories", ours, theirs).run(ctx)
	fields := strings.Split(string(out), "\x00")
	if !exited(err, 1) || len(fields) < 2 {
		return fields[0], err
	}
	// The tree, the conflicting files, an empty field, then for each message
	// a count, that many paths, a kind and a text.
	conflict := &Conflict{Tree: fields[0], ours: ours, theirs: theirs}
	end := slices.Index(fields, "")
	conflict.Files = slices.Clone(fields[1:end])
	var hunks strings.Builder
	for rest := fields[end+1:]; len(rest) > 0; {
		n, err := strconv.Atoi(rest[0])
		if err != nil || len(rest) < n+3 {
			break
		}
		if strings.HasPrefix(rest[n+1], "CONFLICT") {
			hunks.WriteString(strings.TrimSpace(rest[n+2]) + "\n")
			if end == 1 { // a conflict between folders marks no file
				conflict.Files = append(conflict.Files, rest[1:n+1]...)
			}
		}
		rest = rest[n+3:]
	}
	for _, name := range conflict.Files {
		text, err := r.textAt(ctx, conflict.Tree, name)
		if err != nil {
			return "", err
		}
		writeHunks(&hunks, name, text)
	}
	conflict.Hunks = hunks.String()
	return "", conflict
}

// writeHunks writes each marked region of a file, until out holds enough to read.
func writeHunks(out *strings.Builder, name, text string) {
	const enough = 64 << 10
	number, inside := 0, false
	for line := range strings.Lines(text) {
		if out.Len() > enough {
			return
		}
		number++
		if !inside && isMarker(line, '<') {
			inside = true
			fmt.Fprintf(out, "\n%s:%d\n", name, number)
		}
		if inside {
			out.WriteString(line[:min(len(line), enough)])
			inside = !isMarker(line, '>')
		}
	}
}

// ConflictCommit stores a conflict as a merge commit of both sides with the
// markers in it, for a repair to start from.
func (r *Repo) ConflictCommit(ctx context.Context, c *Conflict, message string) (string, error) {
	return r.Commit(ctx, c.Tree, []string{c.ours, c.theirs}, message)
}

// Transplant makes the change from oldBase to commit again on newBase, as one
// commit with the same message. A conflict is a [*Conflict].
func (r *Repo) Transplant(ctx context.Context, commit, oldBase, newBase string) (string, error) {
	if oldBase == newBase {
		return commit, nil
	}
	tree, err := r.replay(ctx, oldBase, commit, newBase)
	if err != nil {
		return "", err
	}
	if unchanged, err := r.Tree(ctx, newBase); err != nil || unchanged == tree {
		return newBase, err
	}
	message, err := r.message(ctx, commit)
	if err != nil {
		return "", err
	}
	return r.Commit(ctx, tree, []string{newBase}, message)
}

// replay returns the tree of onto with the change between two other commits or trees made to it.
func (r *Repo) replay(ctx context.Context, from, to, onto string) (string, error) {
	if tree, err := r.mergeIndependent(ctx, from, onto, to); tree != "" || err != nil {
		return tree, err
	}
	// Before git 2.40 merge-tree takes no base, so make a history that has only this one.
	commits, err := r.treesOf(ctx, from, onto, to)
	if err != nil {
		return "", err
	}
	for i, tree := range commits {
		if tree == "" {
			if tree, err = r.emptyTree(ctx); err != nil {
				return "", err
			}
		}
		if commits[i], err = r.unsignedCommit(ctx, tree, commits[:min(i, 1)], fmt.Sprint("side ", i)); err != nil {
			return "", err
		}
	}
	tree, err := r.mergeTree(ctx, commits[1], commits[2])
	if conflict := new(*Conflict); errors.As(err, conflict) {
		(*conflict).ours, (*conflict).theirs = onto, to
	}
	return tree, err
}
