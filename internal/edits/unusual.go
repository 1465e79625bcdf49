package edits

import (
	"fmt"
	"path"
	"slices"

	"github.com/bmatcuk/doublestar/v4"

	"swarm/internal/patch"
	"swarm/internal/pathset"
	"swarm/internal/testfile"
	"swarm/internal/text"
)

// The flags of a hunk. A finding has the file's name after each.
const (
	deletesTests = "deletes tests"
	skipsTests   = "skips tests"
	binary       = "binary"
	beyondHints  = "beyond its task's files"
	noThread     = "made by no thread"
)

func (r *Review) findUnusual(threads []Thread) {
	why, hints, tests := map[string][]string{}, map[string][]string{}, r.addedTests()
	for _, t := range threads {
		hints[t.ID] = t.Hints
	}
	for _, h := range r.Hunks {
		flags := flagsOf(h.Hunk, tests)
		if h.Flags = slices.Clone(flags); len(h.Threads) == 0 && len(threads) > 0 {
			h.Flags = append(h.Flags, noThread)
		}
		for _, id := range h.Threads {
			own := slices.Clip(flags)
			if !hinted(hints[id], h.File) {
				own, h.Flags = append(own, beyondHints), distinct(append(h.Flags, beyondHints))
			}
			for _, flag := range own {
				why[id] = append(why[id], flag+": "+h.File.Name)
			}
		}
	}
	for _, g := range r.Groups {
		g.Why = slices.DeleteFunc(slices.Clone(g.Hunks[0].Flags), func(flag string) bool {
			return slices.ContainsFunc(g.Hunks, func(h *Hunk) bool { return !slices.Contains(h.Flags, flag) })
		})
		g.flagged = len(g.Why) > 0
	}
	odd := map[string][]*Group{}
	for _, g := range r.rare() {
		g.Why = append(g.Why, "few threads made it")
		for _, id := range g.Threads {
			if !g.flagged { // or the flag has said more
				odd[id] = append(odd[id], g)
			}
		}
	}
	for _, t := range threads {
		if own := odd[t.ID]; len(own) == 1 {
			why[t.ID] = append(why[t.ID], fmt.Sprintf("an edit that %s made: %s", text.Count(len(own[0].Threads), "thread"), own[0].Edit))
		} else if len(own) > 1 {
			why[t.ID] = append(why[t.ID], fmt.Sprintf("%d edits that few threads made, such as: %s", len(own), own[0].Edit))
		}
		if len(why[t.ID]) > 0 {
			r.Unusual = append(r.Unusual, Finding{t.ID, distinct(why[t.ID])})
		}
	}
}

// rare returns the groups that few threads made, beside the commonest: at most
// the square root of its number. If most threads have such a group, none stands out.
func (r *Review) rare() (groups []*Group) {
	most, all, odd := 0, pathset.Set{}, pathset.Set{}
	for _, g := range r.Groups {
		most = max(most, len(g.Threads))
	}
	for _, g := range r.Groups {
		n := len(g.Threads)
		isRare := n > 0 && n*n <= most && 2*n < most
		if isRare {
			groups = append(groups, g)
		}
		for _, id := range g.Threads {
			if all[id] = true; isRare {
				odd[id] = true
			}
		}
	}
	if len(odd) > max(len(all)/2, min(3, len(all)-2)) {
		return nil
	}
	return groups
}

func holdsTests(f *patch.File) bool { return testfile.Is(f.Name) || path.Ext(f.Name) == ".rs" }

// addedTests returns the names of the tests that the change adds anywhere.
func (r *Review) addedTests() pathset.Set {
	var names []string
	for _, h := range r.Hunks {
		if holdsTests(h.File) {
			names = append(names, testfile.Cases([]byte(h.Side(patch.Added)))...)
		}
	}
	return pathset.Of(names)
}

// flagsOf takes a test that is renamed, or that has moved, for one that is kept.
func flagsOf(h patch.Hunk, added pathset.Set) (flags []string) {
	if h.File.Binary {
		flags = append(flags, binary)
	}
	if !holdsTests(h.File) {
		return flags
	}
	out, in := []byte(h.Side(patch.Deleted)), []byte(h.Side(patch.Added))
	had := testfile.Cases(out)
	lost := len(had) > len(testfile.Cases(in)) && slices.ContainsFunc(had, func(name string) bool { return !added[name] })
	if lost || len(had) == 0 && h.File.IsGone() && testfile.Is(h.File.Name) {
		flags = append(flags, deletesTests)
	}
	if !h.File.IsNew() && testfile.Skips(in) > testfile.Skips(out) {
		flags = append(flags, skipsTests)
	}
	return flags
}

// hinted reports whether a task's hints cover a file. No hints cover all.
func hinted(hints []string, f *patch.File) bool {
	names := slices.Concat([]string{f.Name, "."}, pathset.Parents(f.Name))
	if f.From != "" {
		names = slices.Concat(names, []string{f.From}, pathset.Parents(f.From))
	}
	return len(hints) == 0 || slices.ContainsFunc(hints, func(hint string) bool {
		hint = patch.Name(path.Clean(hint))
		return slices.ContainsFunc(names, func(name string) bool { return name == hint || name != "." && doublestar.MatchUnvalidated(hint, name) })
	})
}
