package agent

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
)

const (
	beginPatch = "*** Begin Patch"
	endPatch   = "*** End Patch"
)

// A filePatch is what a patch does to one file. The form is the one that OpenAI's models are trained on.
type filePatch struct {
	action       string // "Add", "Update" or "Delete"
	path, moveTo string
	hunks        []hunk
}

// A hunk has no line numbers. It applies at the first place that fits, after the hunk before it.
type hunk struct {
	after []string // lines to pass on the way there, such as the start of a function
	lines []string // each begins with a space, - or +
	atEnd bool
}

// side returns the text of the lines that begin with one of the marks.
func (h hunk) side(marks string) (lines []string) {
	for _, line := range h.lines {
		if strings.Contains(marks, line[:1]) {
			lines = append(lines, line[1:])
		}
	}
	return lines
}

func parsePatch(patch string) (files []filePatch, err error) {
	body, begins := strings.CutPrefix(strings.TrimSpace(plain(patch)), beginPatch+"\n")
	body, ends := strings.CutSuffix(body, "\n"+endPatch)
	if !begins || !ends {
		return nil, fmt.Errorf("a patch begins with the line %q and ends with the line %q, and holds at least one file. It is not a unified diff", beginPatch, endPatch)
	}
	var f *filePatch
	for i, line := range strings.Split(strings.TrimRight(body, "\n"), "\n") {
		switch head, name, _ := strings.Cut(line, ":"); {
		case head == "*** Add File" || head == "*** Update File" || head == "*** Delete File":
			files = append(files, filePatch{action: strings.Fields(head)[1], path: strings.TrimSpace(name)})
			f = &files[len(files)-1]
		case f == nil || !f.add(line):
			return nil, fmt.Errorf("line %d of the patch is out of place: %.200q. After \"*** Add File: PATH\" each line begins with +, "+
				"and after \"*** Update File: PATH\" with @@, a space, - or +", i+2, line)
		}
	}
	for _, f := range files {
		for i, h := range f.hunks {
			for len(h.lines) > 0 && h.lines[len(h.lines)-1] == "" { // these only set it apart from what follows
				h.lines = h.lines[:len(h.lines)-1]
			}
			for j, line := range h.lines {
				h.lines[j] = cmp.Or(line, " ") // models leave out the mark of an empty line
			}
			f.hunks[i] = h
		}
	}
	return files, nil
}

// add takes the next line about a file, and reports whether it can stand there.
func (f *filePatch) add(line string) bool {
	if len(f.hunks) == 0 || strings.HasPrefix(line, "@@") && len(f.hunks[len(f.hunks)-1].lines) > 0 {
		f.hunks = append(f.hunks, hunk{})
	}
	h := &f.hunks[len(f.hunks)-1]
	to, moves := strings.CutPrefix(line, "*** Move to:")
	switch {
	case line == "", line[0] == '+' && f.action != "Delete":
		h.lines = append(h.lines, line)
	case f.action != "Update":
		return false
	case moves:
		f.moveTo = strings.TrimSpace(to)
	case line == "*** End of File":
		h.atEnd = true
	case strings.HasPrefix(line, "@@"):
		if strings.HasPrefix(line, "@@ -") && strings.Contains(line, " @@") { // a unified diff's line numbers
			_, line, _ = strings.Cut(line, " @@")
		}
		if anchor := strings.TrimSpace(strings.TrimPrefix(line, "@@")); anchor != "" {
			h.after = append(h.after, anchor)
		}
	case line[0] == ' ' || line[0] == '-':
		h.lines = append(h.lines, line)
	default:
		return false
	}
	return true
}

// patched returns the file's bytes after the hunks.
func (f textFile) patched(hunks []hunk) ([]byte, error) {
	var lines, out []string
	for line := range strings.Lines(f.plain) {
		lines = append(lines, strings.TrimSuffix(line, "\n"))
	}
	done := 0
	for i, h := range hunks {
		if err := f.allows(h.lines...); err != nil {
			return nil, err
		}
		at, err := h.find(lines, done)
		if err != nil {
			return nil, fmt.Errorf("hunk %d does not apply: %w", i+1, err)
		}
		out, done = append(out, lines[done:at]...), at
		for _, line := range h.lines {
			switch line[0] {
			case '+':
				out = append(out, line[1:])
			case ' ':
				out, done = append(out, lines[done]), done+1
			case '-':
				done++
			}
		}
	}
	edited := joinLines(append(out, lines[done:]...))
	if f.plain != "" && !strings.HasSuffix(f.plain, "\n") {
		edited = strings.TrimSuffix(edited, "\n")
	}
	return f.encode(f.withLineEnds(edited))
}

func joinLines(lines []string) string { return strings.Join(append(slices.Clip(lines), ""), "\n") }

// find returns the line at which the hunk applies, no earlier than from.
func (h hunk) find(lines []string, from int) (int, error) {
	old, start := h.side(" -"), from
	for i, anchor := range h.after {
		if at := indexOfLine(lines[start:], anchor); at >= 0 {
			if start += at; i < len(h.after)-1 || len(old) == 0 { // else the hunk may begin with that very line
				start++
			}
		} else if indexOfLine(lines[:start], anchor) < 0 {
			return 0, fmt.Errorf("no line of the file begins with what follows @@: %q", anchor)
		}
	}
	if h.atEnd || len(old) == 0 && len(h.after) == 0 {
		start = max(start, len(lines)-len(old))
	}
	at := indexOfLines(lines, old, start)
	if at < 0 && len(h.after) > 0 && indexOfLine(lines[:from], h.after[0]) >= 0 { // a second hunk under the same line
		at = indexOfLines(lines, old, from)
	}
	switch {
	case at >= 0:
		return at, nil
	case indexOfLines(lines, old, 0) >= 0:
		return 0, errors.New("its lines come earlier in the file than it says. Give hunks in the order of the file, and do not let them overlap")
	}
	return 0, fmt.Errorf("its lines are not in the file. %s", explainMiss(joinLines(lines), strings.Join(old, "\n")))
}

// indexOfLine finds the line that is anchor, or else one that begins with it, whatever the indentation.
func indexOfLine(lines []string, anchor string) int {
	if at := slices.IndexFunc(lines, func(line string) bool { return strings.TrimSpace(line) == anchor }); at >= 0 {
		return at
	}
	return slices.IndexFunc(lines, func(line string) bool { return strings.HasPrefix(strings.TrimSpace(line), anchor) })
}

// indexOfLines finds the wanted lines as they are, or else but for the spaces at their ends.
func indexOfLines(lines, wanted []string, from int) int {
	for _, ignored := range []string{"", " \t"} {
		same := func(a, b string) bool { return strings.TrimRight(a, ignored) == strings.TrimRight(b, ignored) }
		for at := from; at+len(wanted) <= len(lines); at++ {
			if slices.EqualFunc(lines[at:at+len(wanted)], wanted, same) {
				return at
			}
		}
	}
	return -1
}
