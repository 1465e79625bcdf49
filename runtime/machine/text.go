package machine

import (
	"strings"
	"unicode"
)

// TextCursor steps through the same pieces of a text as one of package strings' iterators.
type TextCursor struct {
	cut         func(text string) (piece, rest string, more bool)
	piece, rest string
	more        bool
}

// Next moves to the next piece, and reports whether there is one.
func (c *TextCursor) Next() bool {
	if !c.more {
		return false
	}
	c.piece, c.rest, c.more = c.cut(c.rest)
	return true
}

// Piece returns the piece that Next moved to.
func (c *TextCursor) Piece() string { return c.piece }

// Lines is strings.Lines.
func Lines(text string) *TextCursor {
	return &TextCursor{rest: text, more: text != "", cut: func(text string) (string, string, bool) {
		_, rest, _ := strings.Cut(text, "\n")
		return text[:len(text)-len(rest)], rest, rest != ""
	}}
}

// Fields is strings.FieldsSeq.
func Fields(text string) *TextCursor {
	text = strings.TrimSpace(text)
	return &TextCursor{rest: text, more: text != "", cut: func(text string) (string, string, bool) {
		for i, r := range text {
			if unicode.IsSpace(r) {
				return text[:i], strings.TrimSpace(text[i:]), true
			}
		}
		return text, "", false
	}}
}

// SplitAt returns strings.SplitSeq for a separator that is not empty.
func SplitAt(separator string) func(text string) *TextCursor {
	cut := func(text string) (string, string, bool) { return strings.Cut(text, separator) }
	return func(text string) *TextCursor { return &TextCursor{rest: text, more: true, cut: cut} }
}
