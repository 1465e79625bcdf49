package edits

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"swarm/internal/patch"
	"swarm/internal/text"
)

// fewSwaps is the most that are worth naming. A hunk with more is a rewrite.
const fewSwaps = 3

// swap is a patch.Swap without its place or, if it has a note, a change that is not one of tokens.
type swap struct{ out, in, note string }

func swapsOf(h patch.Hunk) (swaps []swap) {
	f := h.File
	if h.At == 0 && h.Line() == 0 {
		return swapsOfFile(f)
	}
	for _, s := range h.Swaps() {
		out, in := s.Texts()
		swaps = append(swaps, swap{out: out, in: in})
	}
	switch {
	case f.IsNew():
		swaps[0].note = "adds " + kindOf(f.NewMode)
	case f.IsGone():
		swaps[0].note = "deletes " + kindOf(f.OldMode)
	case slices.ContainsFunc(h.Lines(), func(l patch.Line) bool { return l.Masked }):
		swaps = append(swaps, swap{note: "a line with a secret"})
	case len(swaps) == 0:
		swaps = []swap{{note: "spacing"}}
	}
	return distinct(swaps)
}

// swapsOfFile are the changes to a file that no line of it shows.
func swapsOfFile(f *patch.File) (swaps []swap) {
	if f.From != "" {
		// Paths are compared as lines are, so that the files of one folder move together.
		paths := &patch.File{Lines: []patch.Line{{Kind: patch.Deleted, Text: f.From}, {Kind: patch.Added, Text: f.Name}}}
		for _, s := range paths.Hunks()[0].Swaps() {
			out, in := s.Texts()
			swaps = append(swaps, swap{out, in, "moves"})
		}
	}
	switch {
	case f.Binary:
		swaps = append(swaps, swap{in: f.Name, note: "binary file"})
	case f.IsNew():
		swaps = append(swaps, swap{note: "adds an empty file"})
	case f.IsGone():
		swaps = append(swaps, swap{note: "deletes an empty file"})
	case f.OldMode != f.NewMode:
		swaps = append(swaps, swap{f.OldMode, f.NewMode, "mode"})
	}
	return distinct(swaps)
}

func kindOf(mode string) string {
	return cmp.Or(map[string]string{"100755": "an executable", "120000": "a link", "160000": "a submodule"}[mode], "a file")
}

// grouping holds groups by their swaps, in any order.
type grouping struct {
	byKey  map[string]*Group
	groups []*Group
}

func (gs *grouping) add(swaps []swap, hunks ...*Hunk) {
	keys := make([]string, len(swaps))
	for i, s := range swaps {
		keys[i] = s.note + "\x00" + s.out + "\x00" + s.in // a patch's text has no NUL
	}
	slices.Sort(keys)
	key := strings.Join(keys, "\x00")
	g := gs.byKey[key]
	if g == nil {
		g = &Group{swaps: swaps}
		gs.byKey[key], gs.groups = g, append(gs.groups, g)
	}
	g.Hunks = append(g.Hunks, hunks...)
}

func group(hunks []*Hunk) []*Group {
	whole := grouping{byKey: map[string]*Group{}}
	for _, h := range hunks {
		whole.add(swapsOf(h.Hunk), h)
	}
	// The commonest go first, so each is there to be found in the rarer ones, and opens with a hunk that does nothing else.
	slices.SortStableFunc(whole.groups, func(a, b *Group) int { return len(b.Hunks) - len(a.Hunks) })
	split, common := grouping{byKey: map[string]*Group{}}, map[swap][]*Group{}
	for _, g := range whole.groups {
		parts, rest := takeApart(g, common)
		for _, part := range parts {
			split.add(part.swaps, g.Hunks...)
		}
		if len(rest) > 0 {
			split.add(rest, g.Hunks...)
		}
		if len(parts) == 0 && len(g.Hunks) > 1 {
			common[g.swaps[0]] = append(common[g.swaps[0]], g)
		}
	}
	for _, g := range split.groups {
		g.Edit = g.describe()
	}
	return split.groups
}

// takeApart finds the commoner edits within a group's, and what is left. A rewrite
// stays whole, since some of its many swaps will be another's by chance.
func takeApart(g *Group, common map[swap][]*Group) (parts []*Group, rest []swap) {
	left := map[swap]bool{}
	for _, s := range g.swaps {
		left[s] = true
	}
	for _, first := range g.swaps {
		for _, c := range common[first] {
			if len(c.Hunks) > len(g.Hunks) && !slices.ContainsFunc(c.swaps, func(s swap) bool { return !left[s] }) {
				parts = append(parts, c)
				for _, s := range c.swaps {
					delete(left, s)
				}
			}
		}
	}
	if len(left) > fewSwaps {
		return nil, g.swaps
	}
	return parts, slices.DeleteFunc(slices.Clone(g.swaps), func(s swap) bool { return !left[s] })
}

func (g *Group) describe() string {
	h, swaps := g.Hunks[0], g.swaps
	if f := h.File; (f.IsNew() || f.IsGone()) && !f.Binary {
		return swaps[0].note + ": " + text.List(g.fileNames(), 2)
	}
	if out, in := h.Side(patch.Deleted), h.Side(patch.Added); len(swaps) > fewSwaps && in != "" {
		return fmt.Sprintf("rewrites %s as %d: %s", text.Count(strings.Count(out, "\n"), "line"), strings.Count(in, "\n"), text.Line(in, 50))
	}
	if own := h.Swaps(); len(swaps) > 1 && len(own) == len(swaps) && !slices.ContainsFunc(swaps, func(s swap) bool { return s.note != "" }) {
		swaps = joined(h.File, own)
	}
	var words []string
	for _, s := range swaps {
		words = append(words, s.describe(80/len(swaps)))
	}
	return strings.Join(words, " | ")
}

func (g *Group) fileNames() (names []string) {
	for _, h := range g.Hunks {
		names = append(names, h.File.Name)
	}
	return distinct(names)
}

// joined makes one of the swaps that only a sign parts, as in "a.B → c.D".
func joined(f *patch.File, own []patch.Swap) (swaps []swap) {
	for i, s := range own {
		out, in := s.Texts()
		if i > 0 && len(s.Out) > 0 && len(own[i-1].Out) > 0 {
			if end, start := own[i-1].Out[len(own[i-1].Out)-1], s.Out[0]; end.Line == start.Line && start.From-end.To == 1 {
				last, sign := &swaps[len(swaps)-1], f.Lines[end.Line].Text[end.To:start.From]
				last.out, last.in = last.out+sign+out, last.in+sign+in
				continue
			}
		}
		swaps = append(swaps, swap{out: out, in: in})
	}
	return swaps
}

func (s swap) describe(room int) string {
	indent := func(tokens string) string { return strings.TrimSuffix(tokens, strings.TrimLeft(tokens, " \t")) }
	// White space is spelled out where it is the point.
	show := func(tokens string) string {
		if strings.TrimSpace(tokens) == "" || s.out != "" && s.in != "" && indent(s.out) != indent(s.in) {
			return text.Line(fmt.Sprintf("%q", strings.ReplaceAll(tokens, " ", "·")), max(room, 20))
		}
		return text.Line(tokens, max(room, 20))
	}
	switch {
	case s.out == "" && s.in == "":
		return cmp.Or(s.note, "the last line's end")
	case s.out != "" && s.in != "":
		return strings.TrimSpace(s.note + " " + show(s.out) + " → " + show(s.in))
	case s.note == "moves":
		return "moves: " + swap{out: s.out, in: s.in}.describe(room)
	case s.note != "":
		return s.note + ": " + show(s.out+s.in)
	case s.out == "":
		return "+ " + show(s.in)
	}
	return "- " + show(s.out)
}
