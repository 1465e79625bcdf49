package worktree

import (
	"bytes"
	"regexp"
	"regexp/syntax"
	"slices"
	"unicode/utf8"

	"swarm/internal/text"
)

// A matcher tries the regular expression only on lines that hold one of its
// clues: strings of which every match must contain at least one. Where there is
// no good clue, as in `[0-9]{4}`, it looks for a shape instead. Either is many
// times faster than the regexp package.
type matcher struct {
	re      *regexp.Regexp
	clues   [][]byte
	folded  bool // the clues are in lower case, to be looked for in lowered text
	lowered []byte
	shape   *shape
}

func newMatcher(pattern string) (matcher, error) {
	re, err := regexp.Compile(pattern)
	if err != nil {
		return matcher{}, err
	}
	parsed, err := syntax.Parse(pattern, syntax.Perl)
	if err != nil {
		return matcher{}, err
	}
	m := matcher{re: re}
	clues := m.cluesOf(parsed)
	if best := shapeOf(parsed.Simplify()); shortest(clues) < 2 && best.length > shortest(clues) {
		return matcher{re: re, shape: &best}, nil
	}
	for _, clue := range clues {
		m.clues = append(m.clues, []byte(clue))
	}
	if m.folded {
		for i, clue := range m.clues {
			m.clues[i] = lowerASCII(nil, clue)
		}
		// These two fold to ASCII letters, so a line with one may match without a clue.
		m.clues = append(m.clues, []byte("\u017f"), []byte("\u212a"))
	}
	if len(m.clues) == 0 || m.folded && len(m.clues) == 2 {
		m.clues, m.folded = [][]byte{nil}, false // every line holds the empty string
	}
	return m, nil
}

// cluesOf returns strings of which each match of re holds one, or nil if it knows none.
func (m *matcher) cluesOf(re *syntax.Regexp) []string {
	switch re.Op {
	case syntax.OpLiteral:
		text, fold := string(re.Rune), re.Flags&syntax.FoldCase != 0
		if slices.ContainsFunc(re.Rune, func(r rune) bool { return r == utf8.RuneError || fold && r >= utf8.RuneSelf }) {
			return nil
		}
		m.folded = m.folded || fold
		return []string{text}
	case syntax.OpCapture, syntax.OpPlus:
		return m.cluesOf(re.Sub[0])
	case syntax.OpRepeat:
		if re.Min > 0 {
			return m.cluesOf(re.Sub[0])
		}
	case syntax.OpConcat:
		var best []string
		for _, sub := range re.Sub {
			if clues := m.cluesOf(sub); shortest(clues) > shortest(best) {
				best = clues
			}
		}
		return best
	case syntax.OpAlternate:
		var all []string
		for _, sub := range re.Sub {
			clues := m.cluesOf(sub)
			if clues == nil {
				return nil
			}
			all = append(all, clues...)
		}
		return all
	}
	return nil
}

func shortest(clues []string) int {
	if len(clues) == 0 {
		return 0
	}
	return len(slices.MinFunc(clues, func(a, b string) int { return len(a) - len(b) }))
}

// lowerASCII differs from bytes.ToLower in keeping every byte in its place.
func lowerASCII(buffer, text []byte) []byte {
	buffer = append(buffer[:0], text...)
	for i, c := range buffer {
		if c-'A' < 26 {
			buffer[i] = c + 'a' - 'A'
		}
	}
	return buffer
}

// file returns the matching lines of one file.
func (m *matcher) file(name string, data []byte) []Match {
	if text.IsBinary(data) {
		return nil
	}
	data = bytes.TrimPrefix(data, []byte("\ufeff"))
	haystack := data
	if m.folded {
		m.lowered = lowerASCII(m.lowered, data)
		haystack = m.lowered
	}
	var matches []Match
	next := slices.Repeat([]int{-1}, len(m.clues)) // where each clue occurs next
	for at, line := 0, 1; at < len(data); line++ {
		hit := len(data)
		if m.shape != nil {
			hit = at + m.shape.end(data[at:])
		}
		for i, clue := range m.clues {
			if next[i] < at {
				next[i] = indexFrom(haystack, at, clue)
			}
			hit = min(hit, next[i])
		}
		if hit == len(data) {
			break
		}
		start, end := at+bytes.LastIndexByte(data[at:hit], '\n')+1, indexFrom(data, hit, []byte("\n"))
		line += bytes.Count(data[at:start], []byte("\n"))
		if text := bytes.TrimSuffix(data[start:end], []byte("\r")); m.re.Match(text) {
			matches = append(matches, Match{name, line, string(text)})
		}
		at = end + 1
	}
	return matches
}

// indexFrom returns where sub next occurs in data from the given place on, or len(data).
func indexFrom(data []byte, from int, sub []byte) int {
	if i := bytes.Index(data[from:], sub); i >= 0 {
		return from + i
	}
	return len(data)
}

// A shape is a row of ASCII character classes that every match holds. Bit i of
// a byte's mask says that the byte is in class i.
type shape struct {
	masks  [256]uint64
	length int
}

// shapeOf returns the longest shape at the top level of a simplified expression.
func shapeOf(re *syntax.Regexp) shape {
	var best, current shape
	extend := func(ranges []rune) {
		if current.length == 64 || len(ranges) == 0 || ranges[len(ranges)-1] >= utf8.RuneSelf {
			current = shape{}
			return
		}
		for pair := range slices.Chunk(ranges, 2) {
			for c := pair[0]; c <= pair[1]; c++ {
				current.masks[c] |= 1 << current.length
			}
		}
		current.length++
		if current.length > best.length {
			best = current
		}
	}
	var walk func(*syntax.Regexp)
	walk = func(re *syntax.Regexp) {
		switch {
		case re.Op == syntax.OpConcat || re.Op == syntax.OpCapture:
			for _, sub := range re.Sub {
				walk(sub)
			}
		case re.Op == syntax.OpPlus: // its first repetition ends one row, and its last begins the next
			walk(re.Sub[0])
			current = shape{}
			if re.Sub[0].Op == syntax.OpCharClass {
				walk(re.Sub[0])
			}
		case re.Op == syntax.OpCharClass:
			extend(re.Rune)
		case re.Op == syntax.OpLiteral && re.Flags&syntax.FoldCase == 0:
			for _, r := range re.Rune {
				extend([]rune{r, r})
			}
		default:
			current = shape{}
		}
	}
	walk(re)
	return best
}

// end returns the place of the last byte of the shape's first occurrence, or len(data).
func (s *shape) end(data []byte) int {
	var state uint64
	last := uint64(1) << (s.length - 1)
	for i, c := range data {
		state = (state<<1 | 1) & s.masks[c]
		if state&last != 0 {
			return i
		}
	}
	return len(data)
}
