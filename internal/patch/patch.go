// Package patch reads git's unified diffs: their files, the hunks in those, and
// the tokens that each hunk takes out and puts in.
//
// All the text that it gives is fit to show: redacted, and with its control characters spelled out.
package patch

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"swarm/internal/redact"
	"swarm/internal/text"
)

// Kind is what a line of a diff is.
type Kind string

// The kinds.
const (
	Info    Kind = "info" // a mode, a rename, "Binary files differ"
	Header  Kind = "hunk"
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
	// End is how it ends in its file: "\n", "\r\n" or not at all.
	End string
	// Masked is set if a secret has been taken out of it.
	Masked bool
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
	Name string
	// From is its name before, if it was moved.
	From string
	// OldMode is "" for a new file, and NewMode for a deleted one. Both are if the mode stays.
	OldMode, NewMode string
	Binary           bool
	Added, Deleted   int
	Lines            []Line
}

// IsNew reports whether the diff creates the file.
func (f *File) IsNew() bool { return f.OldMode == "" && f.NewMode != "" }

// IsGone reports whether the diff deletes the file.
func (f *File) IsGone() bool { return f.OldMode != "" && f.NewMode == "" }

// Move puts the files into a folder.
func Move(files []*File, folder string) {
	for _, f := range files {
		if f.Name = folder + "/" + f.Name; f.From != "" {
			f.From = folder + "/" + f.From
		}
	}
}

// Parse splits a diff into files. It gives hide one stretch of a file at a
// time, so that the start of a key with no end cannot hide the rest of the diff.
func Parse(diff string, hide func(string) string) []*File {
	var (
		files            []*File
		oldNext, newNext int
		inHunk           bool
	)
	for line := range strings.Lines(diff) {
		body := strings.TrimSuffix(strings.TrimSuffix(line, "\n"), "\r")
		line, end := body, line[len(body):]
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
			f.Lines, inHunk = append(f.Lines, Line{Kind: Header, Text: line}), true
		case !inHunk:
			f.readHeading(line)
		case strings.HasPrefix(line, "+"):
			f.Lines = append(f.Lines, Line{Kind: Added, Text: line[1:], New: newNext, End: end})
			f.Added++
			newNext++
		case strings.HasPrefix(line, "-"):
			f.Lines = append(f.Lines, Line{Kind: Deleted, Text: line[1:], Old: oldNext, End: end})
			f.Deleted++
			oldNext++
		case line == "" || line[0] == ' ':
			f.Lines = append(f.Lines, Line{Kind: Context, Text: strings.TrimPrefix(line, " "), Old: oldNext, New: newNext, End: end})
			oldNext++
			newNext++
		default: // "\ No newline at end of file"
			f.Lines[len(f.Lines)-1].End = ""
			f.Lines = append(f.Lines, Line{Kind: Info, Text: line})
		}
	}
	for _, f := range files {
		f.clean(hide)
	}
	return files
}

func (f *File) readHeading(line string) {
	set := func(field *string, prefixes ...string) {
		for _, prefix := range prefixes {
			if value, ok := strings.CutPrefix(line, prefix); ok {
				*field = unquote(value)
			}
		}
	}
	set(&f.OldMode, "old mode ", "deleted file mode ")
	set(&f.NewMode, "new mode ", "new file mode ")
	set(&f.From, "rename from ")
	set(&f.Name, "rename to ")
	f.Binary = f.Binary || strings.HasPrefix(line, "Binary files ")
	if !strings.HasPrefix(line, "index ") && !strings.HasPrefix(line, "--- ") && !strings.HasPrefix(line, "+++ ") {
		f.Lines = append(f.Lines, Line{Kind: Info, Text: line})
	}
}

func (f *File) clean(hide func(string) string) {
	f.Name, f.From = Name(hide(f.Name)), Name(hide(f.From))
	for rest := f.Lines; len(rest) > 0; {
		n := 1 + slices.IndexFunc(rest[1:], func(l Line) bool { return l.Kind == Header })
		if n == 0 {
			n = len(rest)
		}
		hideLines(rest[:n], hide)
		rest = rest[n:]
	}
	for i := range f.Lines {
		f.Lines[i].Text = text.Block(f.Lines[i].Text)
	}
}

// Name is a path as a File has it.
func Name(path string) string { return strings.ReplaceAll(text.Block(path), "\n", `\n`) }

func hideLines(lines []Line, hide func(string) string) {
	var all strings.Builder
	for _, l := range lines {
		all.WriteString(l.Text + "\n")
	}
	hidden := hide(all.String())
	if hidden == all.String() {
		return
	}
	// A secret of several lines has become one, so the lines no longer pair off: those that are still there stay.
	left := strings.Split(hidden, "\n")
	for i := range lines {
		l := &lines[i]
		safe := hide(l.Text)
		if !slices.Contains(left, safe) {
			safe = redact.Mask
		}
		l.Masked, l.Text = strings.Count(safe, redact.Mask) > strings.Count(l.Text, redact.Mask), safe
	}
}

func unquote(name string) string {
	if plain, err := strconv.Unquote(name); err == nil && name[0] == '"' {
		return plain
	}
	return name
}

// newName takes the second of `a/x b/x`, where either may be quoted.
func newName(names string) string {
	if i := strings.LastIndex(names, ` "b/`); i >= 0 && strings.HasSuffix(names, `"`) {
		return strings.TrimPrefix(unquote(names[i+1:]), "b/")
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
