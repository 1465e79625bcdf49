package object

import (
	"context"
	"maps"
	"strings"
)

// Edit returns the tree with the given paths set or, for zero entries, removed.
func (s *Store) Edit(ctx context.Context, root string, edits map[string]Entry) (string, error) {
	t, err := s.edited(ctx, root, edits)
	if err != nil {
		return "", err
	}
	return s.writeTree(ctx, t)
}

func (s *Store) edited(ctx context.Context, id string, edits map[string]Entry) (tree, error) {
	trees, err := s.readTrees(ctx, id)
	if err != nil {
		return nil, err
	}
	result := make(tree, len(trees[0]))
	maps.Copy(result, trees[0])
	below := map[string]map[string]Entry{}
	for name, e := range edits {
		dir, rest, nested := strings.Cut(name, "/")
		if !nested {
			result.put(name, e)
			continue
		}
		if below[dir] == nil {
			below[dir] = map[string]Entry{}
		}
		below[dir][rest] = e
	}
	for dir, inside := range below {
		if !edits[dir].Absent() {
			continue // a file took the folder's place
		}
		t, err := s.edited(ctx, trees[0][dir].subtree(), inside)
		if err != nil {
			return nil, err
		}
		e, err := s.folder(ctx, t)
		if err != nil {
			return nil, err
		}
		result.put(dir, e)
	}
	return result, nil
}

// MergeIndependent returns the merged tree if the two sides provably do not
// meet, and "" otherwise.
//
// They do not meet if no path was changed by both, and neither changed anything
// in a folder that the other removed. Git follows a file's rename only when the
// other side changed its old or new path, and a folder's rename only when the
// folder is gone on one side and gained a file on the other, so under this
// rule git's answer is each side's changes side by side.
func (s *Store) MergeIndependent(ctx context.Context, base, ours, theirs string) (string, error) {
	roots, err := s.TreesOf(ctx, base, ours, theirs)
	if err != nil {
		return "", err
	}
	merged, err := s.combine(ctx, roots[0], roots[1], roots[2])
	if merged == nil || err != nil {
		return "", err
	}
	return s.writeTree(ctx, merged)
}

// combine does MergeIndependent's work for one folder. It returns nil if the sides meet.
func (s *Store) combine(ctx context.Context, baseID, oursID, theirsID string) (tree, error) {
	trees, err := s.readTrees(ctx, baseID, oursID, theirsID)
	if err != nil {
		return nil, err
	}
	merged := make(tree, len(trees[1])+1)
	maps.Copy(merged, trees[1])
	for _, name := range differing(trees[0], trees[2]) {
		base, ours, result := trees[0][name], trees[1][name], trees[2][name]
		if ours != base {
			if !ours.IsTree() || !result.IsTree() || !base.Leaf().Absent() {
				return nil, nil
			}
			inside, err := s.combine(ctx, base.ID, ours.ID, result.ID)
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
