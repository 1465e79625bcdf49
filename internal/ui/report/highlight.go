package report

import (
	"go/scanner"
	"go/token"
	"strings"
	"unicode/utf8"

	"swarm/internal/text"
	"swarm/internal/ui/patch"
)

// piece is text in one style. A highlighting library would set up all its
// languages at each start of the program, so only Go's syntax is coloured.
type piece struct {
	Class, Text string
	Changed     bool
}

type diffFile struct {
	*patch.File
	Lines []diffLine
}

type diffLine struct {
	patch.Line
	Pieces []piece
}

func highlightGo(source string) []piece { return goPieces(text.Block(source)) }

func goPieces(source string) []piece {
	file := token.NewFileSet().AddFile("", -1, len(source))
	var s scanner.Scanner
	s.Init(file, []byte(source), nil, scanner.ScanComments)
	var pieces []piece
	done := 0
	for {
		pos, tok, literal := s.Scan()
		class := ""
		switch {
		case tok == token.EOF:
			return append(pieces, piece{Text: source[done:]})
		case tok.IsKeyword():
			class = "keyword"
		case tok == token.COMMENT:
			class = "comment"
		case tok.IsLiteral() && tok != token.IDENT:
			class = "literal"
		}
		if start := file.Offset(pos); class != "" && start >= done && strings.HasPrefix(source[start:], literal) {
			pieces = append(pieces, piece{Text: source[done:start]}, piece{Class: class, Text: literal})
			done = start + len(literal)
		}
	}
}

func highlightDiff(diff string) []diffFile {
	var files []diffFile
	for _, f := range patch.Parse(diff) {
		lines := make([]diffLine, len(f.Lines))
		for i, l := range f.Lines {
			lines[i] = diffLine{l, []piece{{Text: l.Text}}}
			if l.Mark() != "" && strings.HasSuffix(f.Name, ".go") {
				lines[i].Pieces = goPieces(l.Text)
			}
		}
		markChanges(lines)
		files = append(files, diffFile{f, lines})
	}
	return files
}

// markChanges marks what differs within the lines, where some are replaced by as many.
func markChanges(lines []diffLine) {
	runOf := func(kind patch.Kind) (run []diffLine) {
		n := 0
		for n < len(lines) && lines[n].Kind == kind {
			n++
		}
		run, lines = lines[:n], lines[n:]
		return run
	}
	for len(lines) > 0 {
		deleted, added := runOf(patch.Deleted), runOf(patch.Added)
		if len(deleted)+len(added) == 0 {
			lines = lines[1:]
		}
		if len(deleted) != len(added) {
			continue
		}
		for i := range deleted {
			before, after := commonEnds(deleted[i].Text, added[i].Text)
			if strings.TrimSpace(added[i].Text[:before]) != "" || after > 0 {
				deleted[i].mark(before, len(deleted[i].Text)-after)
				added[i].mark(before, len(added[i].Text)-after)
			}
		}
	}
}

// commonEnds returns how many bytes a and b share at their start and at their end, in whole characters.
func commonEnds(a, b string) (before, after int) {
	shorter := min(len(a), len(b))
	for before < shorter && a[before] == b[before] {
		before++
	}
	for before > 0 && before < len(a) && !utf8.RuneStart(a[before]) {
		before--
	}
	for after < shorter-before && a[len(a)-1-after] == b[len(b)-1-after] {
		after++
	}
	for after > 0 && !utf8.RuneStart(a[len(a)-after]) {
		after--
	}
	return before, after
}

func (l *diffLine) mark(from, to int) {
	var pieces []piece
	offset := 0
	for _, p := range l.Pieces {
		start, end := min(max(from-offset, 0), len(p.Text)), min(max(to-offset, 0), len(p.Text))
		for i, part := range []string{p.Text[:start], p.Text[start:end], p.Text[end:]} {
			if part != "" {
				pieces = append(pieces, piece{p.Class, part, i == 1})
			}
		}
		offset += len(p.Text)
	}
	l.Pieces = pieces
}
