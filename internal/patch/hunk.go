package patch

import (
	"cmp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/aymanbagabas/go-udiff/lcs"
)

// A Hunk is a run of changed lines with no unchanged one among them: File.Lines[At:End].
type Hunk struct {
	File    *File
	At, End int
}

// Hunks returns the file's hunks.
func (f *File) Hunks() (hunks []Hunk) {
	for i, l := range f.Lines {
		last := len(hunks) - 1
		goesOn := last >= 0 && hunks[last].End == i
		switch changed := l.Kind == Added || l.Kind == Deleted; {
		case goesOn && (changed || l.Kind == Info):
			hunks[last].End++
		case changed:
			hunks = append(hunks, Hunk{f, i, i + 1})
		}
	}
	return hunks
}

// Heading returns what git says of the file as a whole, such as that it moved, as a hunk.
func (f *File) Heading() Hunk {
	if end := slices.IndexFunc(f.Lines, func(l Line) bool { return l.Kind != Info }); end >= 0 {
		return Hunk{f, 0, end}
	}
	return Hunk{f, 0, len(f.Lines)}
}

// Lines returns the hunk's lines.
func (h Hunk) Lines() []Line { return h.File.Lines[h.At:h.End] }

// Around returns the hunk with up to n unchanged lines on each side.
func (h Hunk) Around(n int) Hunk {
	lines, wide := h.File.Lines, h
	for wide.At > max(0, h.At-n) && lines[wide.At-1].Kind == Context {
		wide.At--
	}
	for wide.End < min(len(lines), h.End+n) && lines[wide.End].Kind == Context {
		wide.End++
	}
	return wide
}

// Line is the number of the hunk's first line, in the new file if it adds any, or else 0.
func (h Hunk) Line() (n int) {
	for _, l := range h.Lines() {
		if l.New > 0 {
			return l.New
		}
		n = cmp.Or(n, l.Old)
	}
	return n
}

// Side returns the text of the hunk's lines of one kind.
func (h Hunk) Side(kind Kind) string {
	var side strings.Builder
	for _, l := range h.Lines() {
		if l.Kind == kind {
			side.WriteString(l.Text + "\n")
		}
	}
	return side.String()
}

// A Token is a word, a sign, a stretch of white space or the end of a line. It stands at File.Lines[Line].Text[From:To].
//
// Its Text leaves out what is only layout: the indentation that a whole hunk
// shares, and how wide a gap is outside quotes.
type Token struct {
	Text           string
	Line, From, To int
}

func (t Token) isWord() bool {
	r, _ := utf8.DecodeRuneInString(t.Text)
	return inWord(r)
}

func inWord(r rune) bool { return r == '_' || unicode.IsLetter(r) || unicode.IsDigit(r) }

// A Swap is some tokens taken out, and those put in their place.
type Swap struct{ Out, In []Token }

// Swaps returns what the hunk changes, in order. There are none if it changes only the width of gaps.
func (h Hunk) Swaps() (swaps []Swap) {
	var out, in [][]Token
	indent := h.indent()
	for i, l := range h.Lines() {
		switch l.Kind {
		case Deleted:
			out = append(out, tokens(l, h.At+i, indent))
		case Added:
			in = append(in, tokens(l, h.At+i, indent))
		}
	}
	// Lines pair off from both ends for as long as they are alike, so that a line added beside a rename leaves that a rename.
	var last []Swap
	for len(out) > 0 && len(in) > 0 && (len(out) == len(in) || reworded(out[0], in[0])) {
		swaps, out, in = append(swaps, compare(out[0], in[0])...), out[1:], in[1:]
	}
	for len(out) > 0 && len(in) > 0 && reworded(out[len(out)-1], in[len(in)-1]) {
		last, out, in = append(compare(out[len(out)-1], in[len(in)-1]), last...), out[:len(out)-1], in[:len(in)-1]
	}
	return slices.Concat(swaps, compare(slices.Concat(out...), slices.Concat(in...)), last)
}

// indent returns the shallowest indentation of the hunk's lines.
func (h Hunk) indent() (least string) {
	first := true
	for _, l := range h.Lines() {
		if rest := strings.TrimLeft(l.Text, " \t"); l.Kind != Info && rest != "" && (first || len(l.Text)-len(rest) < len(least)) {
			least, first = l.Text[:len(l.Text)-len(rest)], false
		}
	}
	return least
}

func tokens(l Line, number int, indent string) (all []Token) {
	isGap := func(r rune) bool { return r == ' ' || r == '\t' }
	quote := rune(0)
	for at := len(l.Text) - len(strings.TrimPrefix(l.Text, indent)); at < len(l.Text); {
		rest := l.Text[at:]
		r, size := utf8.DecodeRuneInString(rest)
		switch {
		case inWord(r):
			size = len(rest) - len(strings.TrimLeftFunc(rest, inWord))
		case isGap(r):
			size = len(rest) - len(strings.TrimLeftFunc(rest, isGap))
		case r == quote:
			quote = 0
		case quote == 0 && strings.ContainsRune("\"'`", r):
			quote = r
		}
		t := Token{rest[:size], number, at, at + size}
		if isGap(r) && quote == 0 && len(all) > 0 {
			t.Text = " "
		}
		all, at = append(all, t), at+size
	}
	return append(all, Token{l.End, number, len(l.Text), len(l.Text)})
}

// reworded reports whether two lines differ only in some of their words.
func reworded(out, in []Token) bool {
	return slices.EqualFunc(out, in, func(a, b Token) bool { return a.Text == b.Text || a.isWord() && b.isWord() })
}

func compare(out, in []Token) (swaps []Swap) {
	if reworded(out, in) { // where a search for the longest match could pair words that only happen to be the same
		for i := range out {
			if out[i].Text != in[i].Text {
				swaps = append(swaps, Swap{out[i : i+1], in[i : i+1]})
			}
		}
		return swaps
	}
	for len(out) > 0 && len(in) > 0 && out[0].Text == in[0].Text {
		out, in = out[1:], in[1:]
	}
	for len(out) > 0 && len(in) > 0 && out[len(out)-1].Text == in[len(in)-1].Text {
		out, in = out[:len(out)-1], in[:len(in)-1]
	}
	if len(out) == 0 || len(in) == 0 {
		return []Swap{{out, in}}
	}
	for _, d := range lcs.DiffLines(texts(out), texts(in)) {
		swaps = append(swaps, Swap{out[d.Start:d.End], in[d.ReplStart:d.ReplEnd]})
	}
	return swaps
}

func texts(tokens []Token) []string {
	all := make([]string, len(tokens))
	for i, t := range tokens {
		all[i] = t.Text
	}
	return all
}

// Texts returns the text that goes out, and that which comes in.
func (s Swap) Texts() (out, in string) {
	return strings.Join(texts(s.Out), ""), strings.Join(texts(s.In), "")
}
