package loop

import (
	"encoding/json"
	"fmt"
	"strings"
	"unicode/utf8"

	"swarm/internal/text"
)

// OutputLimit is the most characters of output that a model sees of one turn.
const OutputLimit = 20_000

// A size measures text in characters, and in the bytes that it takes in a
// request, which for one character may be six.
type size struct{ characters, wire int }

func outputSize() size { return size{OutputLimit, 28_000} }

// wireSize returns a limit in bytes alone.
func wireSize(bytes int) size { return size{bytes, bytes} }

// fit returns how many bytes of s, from its start or its end, are within the size.
func (z size) fit(s string, fromEnd bool) (n int) {
	for ; n < len(s) && z.characters > 0; z.characters-- {
		r, width := utf8.DecodeRuneInString(s[n:])
		if fromEnd {
			r, width = utf8.DecodeLastRuneInString(s[:len(s)-n])
		}
		if z.wire -= wireBytes(string(r)); z.wire < 0 {
			break
		}
		n += width
	}
	return n
}

func wireBytes(s string) int {
	quoted, _ := json.Marshal(s) // a string always encodes
	return len(quoted) - len(`""`)
}

// cut returns head and tail within the size, as UTF-8. Together they stand for total bytes.
func (z size) cut(head, tail string, total int64) string {
	if int64(len(head)) == total && z.fit(head, false) == len(head) {
		return printable(head)
	}
	half := size{z.characters / 2, z.wire / 2}
	head, tail = head[:half.fit(head, false)], tail[len(tail)-half.fit(tail, true):]
	return fmt.Sprintf("%s\n[... %d of %d bytes were cut here ...]\n%s",
		printable(head), total-int64(len(head)+len(tail)), total, printable(tail))
}

// clip returns s, or its head and tail if it does not fit.
func (z size) clip(s string) string { return z.cut(s, s, int64(len(s))) }

func printable(s string) string { return strings.ToValidUTF8(s, "\uFFFD") }

// An Excerpt is the head and tail of any amount of output. The zero value is empty.
type Excerpt struct {
	kept    *text.Buffer
	midLine bool
}

// Add appends text.
func (e *Excerpt) Add(s string) {
	if s == "" {
		return
	}
	if e.kept == nil {
		e.kept = &text.Buffer{Head: outputSize().wire, Tail: outputSize().wire}
	}
	fmt.Fprint(e.kept, s)
	e.midLine = !strings.HasSuffix(s, "\n")
}

// Line appends text on a line of its own.
func (e *Excerpt) Line(s string) {
	if e.midLine {
		e.Add("\n")
	}
	e.Add(s + "\n")
}

// String returns at most OutputLimit characters, and a line that says what was cut.
func (e *Excerpt) String() string {
	if e.kept == nil {
		return ""
	}
	head, dropped, tail := e.kept.Parts()
	if dropped == 0 {
		return outputSize().clip(head + tail)
	}
	return outputSize().cut(head, tail, int64(len(head)+dropped+len(tail)))
}
