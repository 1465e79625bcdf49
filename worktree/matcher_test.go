package worktree

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestCluesNeverHideAMatch(t *testing.T) {
	t.Parallel()
	joined := func(most int, parts ...string) *rapid.Generator[string] {
		return rapid.Map(rapid.SliceOfN(rapid.SampledFrom(parts), 0, most), func(s []string) string { return strings.Join(s, "") })
	}
	patterns := joined(6, "a", "k", "S", "é", "ab", "(?i)", "|", "*", "+", "?", "{2}", "^", "$", ".", `\b`, `\n`, `\s`, "[aB]", "[a-s]", "[aé]", "([ab][ks])", "(a|Sk)", "(?i:b)", `\x{fffd}`)
	texts := joined(20, "a", "A", "b", "B", "k", "K", "s", "S", "é", "É", "\u017f", "\u212a", " ", "\n", "\r\n", "\xff")
	rapid.Check(t, func(t *rapid.T) {
		for range 50 {
			pattern, text := patterns.Draw(t, "pattern"), texts.Draw(t, "text")
			re, err := regexp.Compile(pattern)
			if err != nil {
				continue
			}
			var want []Match
			for i, line := range slices.Collect(strings.Lines(text)) {
				if line = strings.TrimRight(line, "\r\n"); re.MatchString(line) {
					want = append(want, Match{"f", i + 1, line})
				}
			}
			s, err := newMatcher(pattern)
			if err != nil {
				t.Fatal(err)
			}
			if got := s.file("f", []byte(text)); !slices.Equal(got, want) {
				t.Fatalf("got %v, want %v", got, want)
			}
		}
	})
}
