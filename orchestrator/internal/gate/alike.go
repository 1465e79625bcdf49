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

// changing sorts parts by the telling words on the lines that they change.
func (g *gate) changing(parts []*Part) map[string][]*Part {
	if g.words == nil && g.err == nil {
		g.words, g.err = g.bench.Words(g.parts)
	}
	with := map[string][]*Part{}
	for _, p := range parts {
		for _, w := range g.words[p] {
			if tells(w) {
				with[w] = append(with[w], p)
			}
		}
	}
	return with
}

// alike is changing, less the words that only one part has, and those that all have unless the error names them.
func (g *gate) alike(parts []*Part, inError []string) map[string][]*Part {
	with := g.changing(parts)
	maps.DeleteFunc(with, func(w string, group []*Part) bool {
		return len(group) < 2 || len(group) == len(parts) && !slices.Contains(inError, w)
	})
	return with
}

// largest returns the largest group, or nil.
func largest(with map[string][]*Part) []*Part {
	if len(with) == 0 {
		return nil
	}
	return with[slices.MaxFunc(slices.Collect(maps.Keys(with)), func(a, b string) int {
		return cmp.Or(cmp.Compare(len(with[a]), len(with[b])), cmp.Compare(len(a), len(b)), cmp.Compare(a, b))
	})]
}

// tryAlike merges the parts that change lines with one word in common, or else the rest, if they pass. It reports
// whether the failure names that word and only those parts are left, so that no search could tell more.
func (g *gate) tryAlike(parts []*Part, f *failure) bool {
	if len(parts) < 3 || len(f.named(parts)) > 0 {
		return false
	}
	inError := Words(f.key)
	with := g.alike(parts, inError)
	if group := largest(with); group != nil && len(group) < len(parts) && g.try(group) != nil {
		g.try(without(parts, group))
	}
	return slices.ContainsFunc(inError, func(w string) bool { return with[w] != nil && slices.Equal(with[w], unmerged(parts)) })
}

// tryAlikeSuspects is for parts that fail without the suspects too. A stack trace passes through innocent files,
// so if only some of the suspects are like most of the other parts, it tries those parts together.
func (g *gate) tryAlikeSuspects(parts, suspects []*Part) {
	if len(suspects) < 2 || len(largest(g.changing(parts))) == len(parts) { // then all are one change
		return
	}
	group := largest(g.alike(parts, nil))
	if unlike := without(suspects, group); 2*len(group) > len(parts) && len(unlike) > 0 && len(unlike) < len(suspects) {
		g.try(group)
	}
}

// tie returns the name that an error is about, and the parts that change it: the longest word in it that several do.
func (g *gate) tie(f *failure, parts []*Part) (name string, tied []*Part) {
	with := g.changing(parts)
	for _, w := range Words(f.key) {
		if len(with[w]) > 1 && len(w) > len(name) {
			name = w
		}
	}
	return name, with[name]
}

// skipTied is for an error in the file of a part that was left out, about a name that the parts change. It shows that they
// need that part, and a search would only hear the same of each caller in turn. So this leaves out all that change the name,
// places the rest, and reports whether there were any. The word may be common by chance, so it tries each half of them once.
func (g *gate) skipTied(parts []*Part, f *failure) bool {
	out := failureOf([]string{f.key}).named(without(g.left(), parts))
	if len(out) == 0 {
		return false
	}
	_, tied := g.tie(f, slices.Concat(parts, out))
	if tied = without(tied, out); len(tied) == 0 {
		return false
	}
	g.place(without(parts, tied))
	if half := len(tied) / 2; !g.shallow && half > 0 && (g.try(tied[:half]) == nil || g.try(tied[half:]) == nil) {
		g.place(unmerged(tied))
	}
	return true
}

func tells(word string) bool {
	return len(word) >= 4 && !strings.Contains(" "+usualWords+" ", " "+word+" ")
}

// Words returns the names in a text, each once.
func Words(text string) []string {
	return slices.Compact(slices.Sorted(slices.Values(identifier().FindAllString(text, -1))))
}
