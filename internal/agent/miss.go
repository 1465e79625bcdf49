package agent

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/agnivade/levenshtein"
	"golang.org/x/text/unicode/norm"
	"golang.org/x/text/unicode/runenames"

	"swarm/internal/text"
)

// explainMiss shows the part of content that is most like wanted, and names any difference that is hard to see.
func explainMiss(content, wanted string) string {
	lines := strings.Split(content, "\n")
	from, to := sameLetters(lines, wanted)
	if from == to {
		from, to = closest(lines, wanted)
	}
	near, said := strings.Join(lines[from:to], "\n"), ""
	if names := oddCharacters(near, wanted); names != "" {
		said += "The file has " + names + " there, which yours lacks. "
	}
	if names := oddCharacters(wanted, near); names != "" {
		said += "Yours has " + names + ", which the file lacks there. "
	}
	if said == "" && strings.Contains(strings.Join(strings.Fields(near), ""), strings.Join(strings.Fields(wanted), "")) {
		said = "They differ only in spaces (U+0020) or line breaks. "
	}
	if said != "" {
		said += fmt.Sprintf("With escapes, the file has %+q\n", text.Clip(near, 1000))
	}
	return said + "The closest text is this.\n" + excerpt(lines, from-2, to+2)
}

// sameLetters finds the lines that hold the letters and digits of wanted, whatever lies between them. If none do, from is to.
func sameLetters(lines []string, wanted string) (from, to int) {
	letters := func(s string) string {
		return strings.Map(func(r rune) rune {
			if isLetterOrDigit(r) {
				return r
			}
			return -1
		}, norm.NFKD.String(s))
	}
	var all strings.Builder
	ends := make([]int, len(lines))
	for i, line := range lines {
		all.WriteString(letters(line))
		ends[i] = all.Len()
	}
	key := letters(wanted)
	at := strings.Index(all.String(), key)
	if at < 0 || key == "" {
		return 0, 0
	}
	from, _ = slices.BinarySearch(ends, at+1)
	to, _ = slices.BinarySearch(ends, at+len(key))
	// Its first and last lines may have no letters.
	before := strings.Count(wanted[:max(0, strings.IndexFunc(wanted, isLetterOrDigit))], "\n")
	after := strings.Count(strings.TrimSuffix(wanted[strings.LastIndexFunc(wanted, isLetterOrDigit)+1:], "\n"), "\n")
	return max(0, from-before), min(len(lines), to+1+after)
}

func isLetterOrDigit(r rune) bool { return unicode.IsLetter(r) || unicode.IsDigit(r) }

// closest finds the lines that are most like wanted.
func closest(lines []string, wanted string) (from, to int) {
	parts := strings.Split(strings.TrimSuffix(wanted, "\n"), "\n")
	anchor := 0 // the longest line says the most about where wanted belongs
	for i, line := range parts {
		if len(strings.TrimSpace(line)) > len(strings.TrimSpace(parts[anchor])) {
			anchor = i
		}
	}
	const compared = 120 // bytes of a line
	key := text.Clip(strings.TrimSpace(parts[anchor]), compared)
	best, least := 0, len(key)+compared
	for i, line := range lines {
		if distance := levenshtein.ComputeDistance(key, text.Clip(strings.TrimSpace(line), compared)); distance < least {
			best, least = i, distance
		}
	}
	return max(0, best-anchor), min(len(lines), best-anchor+len(parts))
}

// oddCharacters names the characters beyond visible ASCII that s has more of
// than other. Letters are named only if nothing else is: they are seldom the cause.
func oddCharacters(s, other string) string {
	surplus := map[rune]int{}
	for _, r := range other {
		surplus[r]--
	}
	var signs, letters []string
	for _, r := range s {
		if surplus[r]++; surplus[r] != 1 || r == '\n' || ' ' <= r && r <= '~' {
			continue
		}
		name := fmt.Sprintf("%U %s", r, cmp.Or(map[rune]string{'\t': "TAB", '\r': "CARRIAGE RETURN"}[r], runenames.Name(r)))
		if isLetterOrDigit(r) {
			letters = append(letters, name)
		} else {
			signs = append(signs, name)
		}
	}
	return cmp.Or(text.List(signs, 6), text.List(letters, 3))
}

// occurrences shows the first few places where old is.
func occurrences(content, old string) string {
	lines := strings.Split(content, "\n")
	var out strings.Builder
	for from, shown := 0, 0; shown < 5; shown++ {
		at := strings.Index(content[from:], old)
		if at < 0 {
			break
		}
		line := strings.Count(content[:from+at], "\n")
		out.WriteString(excerpt(lines, line-1, line+2))
		from += at + 1
	}
	return out.String()
}

func excerpt(lines []string, from, to int) string {
	if last := len(lines) - 1; last > 0 && lines[last] == "" {
		lines = lines[:last] // what follows the last line end is no line
	}
	to = min(to, len(lines))
	from = min(max(from, 0), to)
	return fmt.Sprintf("[lines %d to %d]\n%s\n", from+1, to, strings.Join(lines[from:to], "\n"))
}
