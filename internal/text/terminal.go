package text

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Block returns s with each control character, direction override and byte
// that is not UTF-8 spelled out, as in \x1b. Tabs and line ends stay.
func Block(s string) string {
	var out strings.Builder
	out.Grow(len(s))
	for len(s) > 0 {
		r, size := utf8.DecodeRuneInString(s)
		switch {
		case strings.HasPrefix(s, "\r\n"):
		case r == '\n' || r == '\t':
			out.WriteByte(s[0])
		case size == 1 && (r == utf8.RuneError || unicode.IsControl(r)):
			fmt.Fprintf(&out, `\x%02x`, s[0])
		case unicode.In(r, unicode.Cc, unicode.Bidi_Control, unicode.Zl, unicode.Zp):
			fmt.Fprintf(&out, `\u%04x`, r)
		default:
			out.WriteString(s[:size])
		}
		s = s[size:]
	}
	return out.String()
}

// Line returns s as one line of at most limit characters.
func Line(s string, limit int) string {
	s = strings.Join(strings.Fields(Block(s)), " ")
	if utf8.RuneCountInString(s) > limit {
		return First(s, limit-1) + "…"
	}
	return s
}

// Lines splits Block(s) at its line ends. Empty text has no lines.
func Lines(s string) []string {
	if s = strings.TrimRight(Block(s), "\n"); s == "" {
		return nil
	}
	return strings.Split(s, "\n")
}
