package mergeq

import (
	"bytes"
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	"swarm/internal/config"
	"swarm/internal/pathset"
	"swarm/internal/testfile"
	"swarm/internal/text"
	"swarm/orchestrator/internal/gate"
	"swarm/orchestrator/state"
)

// objection says why an agent's repair has failed, whatever verify would say of it, or is "".
func (b *batch) objection(told brief, patch *gate.Patch, repair state.Thread) (string, error) {
	if marked, err := b.newMarkers(told, patch, repair); err != nil || len(marked) > 0 {
		return "it left conflict markers in " + text.List(marked, state.Names), err
	}
	// A conflict over a binary or a deleted file has no markers to show that it is still there.
	if repair.Commit == repair.Base {
		return "it changed nothing", nil
	}
	before, after := b.Reader(b.ctx, repair.Base), b.Reader(b.ctx, repair.Commit)
	if i := slices.IndexFunc(repair.FilesChanged, func(file string) bool {
		return !slices.Contains(told.Files, file) && (path.Base(file) == config.RepoFile || testfile.Rewrites(told.Verify, file, before, after))
	}); i >= 0 {
		return "it edited " + repair.FilesChanged[i], nil
	}
	if ways := testfile.Weakened(repair.FilesChanged, before, after); len(ways) > 0 {
		return "it " + strings.Join(ways, "; "), nil
	}
	return cmp.Or(b.droppedWork(told, patch, repair), b.revertedWork(patch, repair)), nil
}

// newMarkers returns the files that hold conflict markers after a repair, but on no side before it.
func (b *batch) newMarkers(told brief, patch *gate.Patch, repair state.Thread) ([]string, error) {
	touched := slices.Compact(slices.Sorted(slices.Values(slices.Concat(told.Files, repair.FilesChanged))))
	marked, err := b.Repo.Merger.HasMarkers(b.ctx, repair.Commit, touched)
	sides := []string{patch.From}
	for _, p := range told.Parts {
		sides = append(sides, b.threads[p.ID].Commit)
	}
	for _, side := range sides {
		before, failed := b.Repo.Merger.HasMarkers(b.ctx, side, marked)
		marked, err = slices.DeleteFunc(marked, func(name string) bool { return slices.Contains(before, name) && !slices.Contains(told.Files, name) }), cmp.Or(err, failed)
	}
	return marked, err
}

// droppedWork names a file in which a repair has left nothing of a side's change, or is "".
func (b *batch) droppedWork(told brief, patch *gate.Patch, repair state.Thread) string {
	now, beneath := b.Reader(b.ctx, repair.Commit), b.Reader(b.ctx, patch.From)
	for _, p := range slices.Concat(told.Parts, told.With) {
		t := b.threads[p.ID]
		began, theirs := b.Reader(b.ctx, t.Base), b.Reader(b.ctx, t.Commit)
		for _, file := range p.Files {
			inConflict := slices.Contains(told.Files, file) && slices.Contains(told.Parts, p)
			if !inConflict && !slices.Contains(repair.FilesChanged, file) || b.Settings.Regenerates(file) != "" {
				continue
			}
			result := now(file)
			switch {
			case inConflict && result == nil && len(repair.FilesChanged) > 1: // one side deleted it, and the other's edit has moved
			case !same(result, theirs(file)) && (same(result, began(file)) || result == nil),
				inConflict && same(result, beneath(file)) && lacks(result, theirs(file), began(file)):
				return fmt.Sprintf("it dropped the work of %s in %s", p.ID, file)
			case inConflict && same(result, theirs(file)) && lacks(result, beneath(file), began(file)):
				return fmt.Sprintf("it dropped the work that was merged before %s in %s", p.ID, file)
			}
		}
	}
	return ""
}

// revertedWork names a file that a repair has put back as it was before a thread that is merged already, or is "".
func (b *batch) revertedWork(patch *gate.Patch, repair state.Thread) string {
	var merged []state.Thread
	b.Recorder.View(func(run *state.Run) {
		for _, t := range run.Current {
			if b.isMerged(t) {
				merged = append(merged, *t)
			}
		}
	})
	changed, now := pathset.Of(repair.FilesChanged), b.Reader(b.ctx, repair.Commit)
	for _, t := range merged {
		for _, file := range t.FilesChanged {
			if changed[file] && b.Settings.Regenerates(file) == "" && same(now(file), b.Reader(b.ctx, t.Base)(file)) && !same(now(file), b.Reader(b.ctx, patch.From)(file)) {
				return fmt.Sprintf("it dropped the work of %s in %s", t.ID, file)
			}
		}
	}
	return ""
}

// same compares two files' contents. nil is no file.
func same(a, b []byte) bool { return (a == nil) == (b == nil) && bytes.Equal(a, b) }

// lacks reports whether a result is without a line that a side has added, or has one that the side removed.
func lacks(result, side, base []byte) bool {
	lines := func(content []byte) pathset.Set { return pathset.Of(strings.Split(string(content), "\n")) }
	inResult, inSide, inBase := lines(result), lines(side), lines(base)
	for _, set := range []pathset.Set{inSide, inBase} {
		for line := range set {
			if inSide[line] != inBase[line] && inResult[line] != inSide[line] {
				return true
			}
		}
	}
	return false
}
