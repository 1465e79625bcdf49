package format

import "swarm/internal/text"

// Style is the parameters of an ANSI colour sequence. Only the 16 colours of
// the user's own theme are used, so that light and dark terminals both work.
type Style string

// The styles.
const (
	Plain   Style = ""
	Bold    Style = "1"
	Faint   Style = "2"
	Reverse Style = "7"
	Red     Style = "31"
	Green   Style = "32"
	Yellow  Style = "33"
	Cyan    Style = "36"
)

// Painter styles text if it is true.
type Painter bool

// Paint returns s in the style.
func (p Painter) Paint(style Style, s string) string {
	if !p || style == Plain || s == "" {
		return s
	}
	return "\x1b[" + string(style) + "m" + s + "\x1b[m"
}

// Styled is one line, fit for a terminal, and its style.
type Styled struct {
	Style Style
	Text  string
}

// Indented makes lines of s, each after a prefix.
func Indented(style Style, prefix, s string) []Styled {
	var out []Styled
	for _, line := range text.Lines(s) {
		out = append(out, Styled{style, prefix + line})
	}
	return out
}
