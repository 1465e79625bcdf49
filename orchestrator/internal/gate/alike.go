package gate

import (
	"cmp"
	"maps"
	"slices"
	"strings"
)

// A failing test often names none of the changed files, and halves of a coupled change do not
// compile, so they never get as far as that test. The words on the changed lines tell what belongs together.

// usualWords tie no changes together.
const usualWords = "args async await bool break case class const else error false from func function import impl interface " +
	"None null package private public range return self static string struct this true type value void while"

// tryAlike merges the parts that change lines with one word in common, or else the rest, if they pass. It reports
// whether the failure names that word and only those parts are left, so that no search could tell more.
func (g *gate) tryAlike(parts []*Part, f *failure) bool {
	if len(parts) < 3 || len(f.named(parts)) > 0 || g.err != nil {
		return false
	}
	var words map[*Part][]string
	words, g.err = g.bench.Words(parts)
	with := map[string][]*Part{}
	for _, p := range parts {
		for _, w := range words[p] {
			with[w] = append(with[w], p)
		}
	}
	inError := Words(f.key)
	named := func(w string) bool { return slices.Contains(inError, w) }
	maps.DeleteFunc(with, func(w string, group []*Part) bool {
		return len(group) < 2 || !tells(w) || len(group) == len(parts) && !named(w)
	})
	if len(with) == 0 {
		return false
	}
	best := slices.MaxFunc(slices.Collect(maps.Keys(with)), func(a, b string) int {
		return cmp.Or(cmp.Compare(len(with[a]), len(with[b])), cmp.Compare(len(a), len(b)), cmp.Compare(a, b))
	})
	if group := with[best]; len(group) < len(parts) && g.try(group) != nil {
		g.try(without(parts, group))
	}
	return slices.ContainsFunc(inError, func(w string) bool { return with[w] != nil && slices.Equal(with[w], unmerged(parts)) })
}

// skipTied is for an error that names a file of the parts together with one that was left out, as in "X is not exported by
// a, imported by b". A tool that stops at its first error would say that of each caller in turn. So this leaves out all the
// parts that change X as the one left out does, places the rest, and reports whether there were any such.
func (g *gate) skipTied(parts []*Part, f *failure) bool {
	line := failureOf([]string{f.key})
	out := line.named(without(g.left(), parts))
	if len(out) == 0 || len(line.named(parts)) == 0 || g.err != nil {
		return false
	}
	var words map[*Part][]string
	words, g.err = g.bench.Words(slices.Concat(out, parts))
	ties := slices.DeleteFunc(Words(f.key), func(w string) bool { return !tells(w) || !slices.Contains(words[out[0]], w) })
	tied := filter(parts, func(p *Part) bool {
		return slices.ContainsFunc(ties, func(w string) bool { return slices.Contains(words[p], w) })
	})
	if len(tied) > 0 {
		g.place(without(parts, tied))
	}
	return len(tied) > 0
}

func tells(word string) bool {
	return len(word) >= 4 && !strings.Contains(" "+usualWords+" ", " "+word+" ")
}

// Words returns the names in a text, each once.
func Words(text string) []string {
	return slices.Compact(slices.Sorted(slices.Values(identifier().FindAllString(text, -1))))
}
