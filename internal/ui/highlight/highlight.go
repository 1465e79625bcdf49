// Package highlight colours source and diffs, for the terminal and the report alike.
//
// It knows only what most languages have in common: comments, strings, numbers
// and the usual keywords. A library of grammars would be set up anew at each
// start of the program, which happens for every plan and every command.
package highlight

import (
	"cmp"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"

	"swarm/internal/patch"
	"swarm/internal/text"
	"swarm/internal/ui/format"
)

// The classes of a Piece.
const (
	Keyword = "keyword"
	Literal = "literal"
	Comment = "comment"
)

// A Piece is text in one style. Changed is set on the tokens that a hunk swaps.
type Piece struct {
	Class, Text string
	Changed     bool
}

// A Line is a line of a diff, in pieces.
type Line struct {
	patch.Line
	Pieces []Piece
}

// syntax returns a pattern whose groups are a comment, a literal and a keyword.
func syntax(comment string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`(?m)(` + comment + `)|("(?:[^"\\\n]|\\.)*"|\B'(?:[^'\\\n]|\\.)*'\B|` + "`[^`]*`" + `|\b\d[\w.]*)|\b(` + strings.Join(strings.Fields(`
			async await break case catch class const continue def default defer do done elif else end enum except export extends fi final finally fn for
			from func function go if impl import in interface let match mut new package private protected pub public raise range return select static
			struct switch then throw throws trait try type use var while with yield`), "|") + `)\b`)
	})
}

var slashes, hashes = syntax(`//.*|/\*(?s:.*?)(?:\*/|\z)|^\s*\*(?:/| .*|$)`), syntax(`(?:^|\s)#.*`)

// longest is the most bytes of a line that are coloured. More is data, or has been minified.
const longest = 1000

// Go returns a Go program in pieces.
func Go(source string) []Piece { return pieces(slashes(), text.Block(source)) }

func syntaxOf(file string) *regexp.Regexp {
	switch path.Ext(file) {
	case ".go", ".c", ".h", ".cc", ".cpp", ".hpp", ".cs", ".java", ".kt", ".scala", ".swift", ".rs", ".js", ".jsx", ".mjs", ".cjs", ".ts", ".tsx", ".php", ".dart", ".proto":
		return slashes()
	case ".py", ".rb", ".sh", ".bash", ".pl", ".ex", ".exs":
		return hashes()
	}
	return nil
}

func pieces(syntax *regexp.Regexp, source string) (all []Piece) {
	done := 0
	for _, at := range syntax.FindAllStringSubmatchIndex(source, -1) {
		class := Keyword
		if at[2] >= 0 {
			class = Comment
		} else if at[4] >= 0 {
			class = Literal
		}
		all, done = append(all, Piece{Text: source[done:at[0]]}, Piece{Class: class, Text: source[at[0]:at[1]]}), at[1]
	}
	return append(all, Piece{Text: source[done:]})
}

// File returns all the lines of a file's diff.
func File(f *patch.File) []Line { return Lines(patch.Hunk{File: f, End: len(f.Lines)}) }

// Lines returns a stretch of a file's diff.
func Lines(stretch patch.Hunk) []Line {
	part := &patch.File{Lines: stretch.Lines()}
	lines, syntax := make([]Line, len(part.Lines)), syntaxOf(stretch.File.Name)
	for i, l := range part.Lines {
		if lines[i] = (Line{l, []Piece{{Text: l.Text}}}); syntax != nil && l.Mark() != "" && len(l.Text) <= longest {
			lines[i].Pieces = pieces(syntax, l.Text)
		}
	}
	for _, h := range part.Hunks() {
		swaps := h.Swaps()
		if len(swaps) > 3*len(h.Lines()) { // marks all over a rewrite would tell nothing
			continue
		}
		for _, s := range swaps {
			for _, tokens := range [][]patch.Token{s.Out, s.In} {
				if n := len(tokens); n > 0 && tokens[0].Line == tokens[n-1].Line {
					lines[tokens[0].Line].mark(tokens[0].From, tokens[n-1].To)
				}
			}
		}
	}
	return lines
}

// mark sets off a part of the line, unless that is all of it.
func (l *Line) mark(from, to int) {
	if len(l.Text) > longest || strings.TrimSpace(l.Text[:from]+l.Text[to:]) == "" {
		return
	}
	var marked []Piece
	offset := 0
	for _, p := range l.Pieces {
		start, end := min(max(from-offset, 0), len(p.Text)), min(max(to-offset, 0), len(p.Text))
		marked = append(marked, Piece{p.Class, p.Text[:start], p.Changed}, Piece{p.Class, p.Text[start:end], true}, Piece{p.Class, p.Text[end:], p.Changed})
		offset += len(p.Text)
	}
	l.Pieces = slices.DeleteFunc(marked, func(p Piece) bool { return p.Text == "" })
}

// Clip shortens a line of over n characters.
func (l *Line) Clip(n int) {
	if start := text.First(l.Text, n); start != l.Text {
		l.Pieces = []Piece{{Text: start + "…"}}
	}
}

// Paint returns the line for a terminal. A changed line has its side's colour, and its swapped tokens stand out in that.
func (l Line) Paint(p format.Painter) string {
	side := map[patch.Kind]format.Style{patch.Info: format.Faint, patch.Header: format.Active, patch.Added: format.Good, patch.Deleted: format.Bad}[l.Kind]
	classes := map[string]format.Style{Keyword: format.Keyword, Literal: format.Literal, Comment: format.Faint}
	var out strings.Builder
	out.WriteString(p.Paint(side, l.Mark()))
	for _, piece := range l.Pieces {
		switch {
		case piece.Changed:
			out.WriteString(p.Paint(side, p.Paint(format.Reverse, piece.Text)))
		case side != format.Plain && piece.Class == Keyword:
			out.WriteString(p.Paint(side, p.Paint(format.Bold, piece.Text)))
		default:
			out.WriteString(p.Paint(cmp.Or(side, classes[piece.Class]), piece.Text))
		}
	}
	return out.String()
}

// Paint returns a diff for a terminal.
func Paint(p format.Painter, files ...*patch.File) (out []string) {
	for i, f := range files {
		if i > 0 {
			out = append(out, "")
		}
		out = append(out, p.Paint(format.Bold, fmt.Sprintf("%s  +%d -%d", f.Name, f.Added, f.Deleted)))
		for _, l := range File(f) {
			out = append(out, l.Paint(p))
		}
	}
	return out
}
