// Package patch reads git's unified diffs for display.
package patch

import (
	"fmt"
	"strconv"
	"strings"

	"swarm/internal/text"
	"swarm/internal/ui/format"
)

// Kind is what a line of a diff is.
type Kind string

// The kinds.
const (
	Info    Kind = "info" // a mode, a rename, "Binary files differ"
	Hunk    Kind = "hunk"
	Context Kind = "context"
	Added   Kind = "added"
	Deleted Kind = "deleted"
)

// Line is one line of a diff, without its leading mark.
type Line struct {
	Kind Kind
	Text string
	// Old and New are its numbers in the two files, or zero.
	Old, New int
}

// Mark is the character that git puts before the line.
func (l Line) Mark() string {
	switch l.Kind {
	case Added:
		return "+"
	case Deleted:
		return "-"
	case Context:
		return " "
	}
	return ""
}

// File is the part of a diff that is about one file.
type File struct {
	Name           string
	Added, Deleted int
	Lines          []Line
}

// Parse splits a diff into files. Control characters are spelled out.
func Parse(diff string) []*File {
	var (
		files            []*File
		oldNext, newNext int
		inHunk           bool
	)
	for _, line := range text.Lines(diff) {
		if names, ok := strings.CutPrefix(line, "diff --git "); ok {
			files, inHunk = append(files, &File{Name: newName(names)}), false
			continue
		}
		if files == nil {
			files = append(files, &File{})
		}
		f := files[len(files)-1]
		switch {
		case strings.HasPrefix(line, "@@ "):
			oldNext, newNext = hunkStart(line)
			f.Lines, inHunk = append(f.Lines, Line{Kind: Hunk, Text: line}), true
		case !inHunk && (strings.HasPrefix(line, "index ") || strings.HasPrefix(line, "--- ") || strings.HasPrefix(line, "+++ ")):
		case inHunk && strings.HasPrefix(line, "+"):
			f.Lines = append(f.Lines, Line{Kind: Added, Text: line[1:], New: newNext})
			f.Added++
			newNext++
		case inHunk && strings.HasPrefix(line, "-"):
			f.Lines = append(f.Lines, Line{Kind: Deleted, Text: line[1:], Old: oldNext})
			f.Deleted++
			oldNext++
		case inHunk && (line == "" || line[0] == ' '):
			f.Lines = append(f.Lines, Line{Kind: Context, Text: strings.TrimPrefix(line, " "), Old: oldNext, New: newNext})
			oldNext++
			newNext++
		default:
			f.Lines = append(f.Lines, Line{Kind: Info, Text: line})
		}
	}
	return files
}

// newName takes the second of `a/x b/x`, where either may be quoted.
func newName(names string) string {
	if i := strings.LastIndex(names, ` "b/`); i >= 0 {
		if name, err := strconv.Unquote(names[i+1:]); err == nil {
			return text.Line(name[len("b/"):], 1000)
		}
	}
	if half := len(names) / 2; strings.HasPrefix(names[half:], " b/") {
		return names[half+len(" b/"):]
	}
	if _, name, ok := strings.Cut(names, " b/"); ok {
		return name
	}
	return names
}

// hunkStart reads "@@ -3,4 +5,6 @@".
func hunkStart(header string) (oldLine, newLine int) {
	oldRange, newRange, _ := strings.Cut(header, " +")
	_, _ = fmt.Sscanf(oldRange, "@@ -%d", &oldLine) // a bad header only loses the numbers
	_, _ = fmt.Sscanf(newRange, "%d", &newLine)
	return oldLine, newLine
}

// Styled is a diff for a terminal.
func Styled(diff string) []format.Styled {
	styles := map[Kind]format.Style{Info: format.Faint, Hunk: format.Active, Added: format.Good, Deleted: format.Bad}
	var out []format.Styled
	for i, f := range Parse(diff) {
		if i > 0 {
			out = append(out, format.Styled{})
		}
		out = append(out, format.Bold.Of(fmt.Sprintf("%s  +%d -%d", f.Name, f.Added, f.Deleted)))
		for _, l := range f.Lines {
			out = append(out, styles[l.Kind].Of(l.Mark()+l.Text))
		}
	}
	return out
}
