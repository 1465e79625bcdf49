package format

import "swarm/internal/text"

// Style is how a view sets text off. The report has a CSS class for each that it uses.
type Style string

// The styles.
const (
	Plain  Style = ""
	Bold   Style = "bold"
	Faint  Style = "faint"
	Active Style = "active"
	Good   Style = "good"
	Warn   Style = "warn"
	Bad    Style = "bad"

	// These are for source code.
	Keyword Style = "keyword"
	Literal Style = "literal"
	Reverse Style = "reverse"
)

// code is the style on a terminal. Only the 16 colours of the user's own theme
// are used, so that light and dark terminals both work.
func (s Style) code() string {
	return map[Style]string{Bold: "1", Faint: "2", Bad: "31", Good: "32", Warn: "33", Active: "36", Keyword: "35", Literal: "34", Reverse: "7"}[s]
}

// Painter styles text if it is true.
type Painter bool

// Paint returns s in the style.
func (p Painter) Paint(style Style, s string) string {
	if !p || style == Plain || s == "" {
		return s
	}
	return "\x1b[" + style.code() + "m" + s + "\x1b[m"
}

// Show returns the line in its own style.
func (p Painter) Show(line Styled) string { return p.Paint(line.Style, line.Text) }

// Styled is one line, fit for a terminal, and its style.
type Styled struct {
	Style Style
	Text  string
}

// Of returns a line in the style.
func (s Style) Of(line string) Styled { return Styled{s, line} }

// Indented makes lines of s, each after a prefix.
func Indented(style Style, prefix, s string) []Styled {
	var out []Styled
	for _, line := range text.Lines(s) {
		out = append(out, Styled{style, prefix + line})
	}
	return out
}
