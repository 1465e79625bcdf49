package agent

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"regexp"
	"strings"

	"github.com/agnivade/levenshtein"

	"swarm/internal/filetree"
	"swarm/internal/text"
)

func (t *toolbox) writeFile(ctx context.Context, in invocation) (string, error) {
	content := in.Content
	// The model saw the file as plain text, so it cannot know to keep these.
	if old, err := readText(in); err == nil {
		if crlf := strings.Count(old, "\r\n"); crlf > strings.Count(old, "\n")/2 && !strings.Contains(content, "\r") {
			content = strings.ReplaceAll(content, "\n", "\r\n")
		}
		if strings.HasPrefix(old, bom) && !strings.HasPrefix(content, bom) {
			content = bom + content
		}
	}
	if err := t.store(ctx, in, content); err != nil {
		return "", err
	}
	return fmt.Sprintf("wrote %d bytes to %s", len(content), in.Path), nil
}

func (t *toolbox) editFile(ctx context.Context, in invocation) (string, error) {
	content, err := readText(in)
	if err != nil {
		return "", err
	}
	edited, count, err := replace(content, plain(in.OldString), plain(in.NewString), in.ReplaceAll)
	if err != nil {
		return "", fmt.Errorf("%s is unchanged: %s", in.Path, text.Clip(err.Error(), t.limit))
	}
	if err := t.store(ctx, in, edited); err != nil {
		return "", err
	}
	return fmt.Sprintf("edited %s (replacements: %d)", in.Path, count), nil
}

// store replaces a file's content, and keeps its mode.
func (t *toolbox) store(ctx context.Context, in invocation, content string) error {
	var mode fs.FileMode
	if info, err := in.file.root.Lstat(in.file.name); err == nil {
		if mode = info.Mode(); !mode.IsRegular() {
			return fmt.Errorf("%s is not a regular file", in.Path)
		}
	}
	var failure error // goes back to the model, unlike an error of the Environment's
	write := func() {
		failure = fileError(in.Path, filetree.Write(in.file.root, in.file.name, strings.NewReader(content), mode))
	}
	if err := t.job.Env.Write(ctx, in.id, in.file.path(), write); err != nil {
		return fatal{err}
	}
	return failure
}

// replace matches old whatever the text's line ends are. The new lines end as
// those that they replace do, and every other byte stays as it was.
func replace(content, old, replacement string, all bool) (edited string, count int, err error) {
	if old == "" {
		return "", 0, errors.New("old_string is empty. To make a file, use write_file")
	}
	pattern, err := regexp.Compile(strings.ReplaceAll(regexp.QuoteMeta(old), "\n", `\r?\n`))
	if err != nil {
		return "", 0, errors.New("old_string is too long")
	}
	matches := pattern.FindAllStringIndex(content, -1)
	if len(matches) == 0 {
		return "", 0, fmt.Errorf("old_string is not in the file. %s", closest(plain(content), old))
	}
	if view := plain(content); !all && strings.Index(view, old) != strings.LastIndex(view, old) {
		return "", 0, fmt.Errorf("old_string matches more than once. Add the lines around the one that you mean, or set replace_all.\n%s", occurrences(view, old))
	}
	var out strings.Builder
	done := 0
	for _, m := range matches {
		out.WriteString(content[done:m[0]])
		out.WriteString(strings.ReplaceAll(replacement, "\n", lineEndAt(content, m[0])))
		done = m[1]
	}
	return out.String() + content[done:], len(matches), nil
}

// lineEndAt returns the end of the line at offset or, if it has none, of the line before.
func lineEndAt(content string, offset int) string {
	end := offset + strings.IndexByte(content[offset:], '\n')
	if end < offset {
		end = strings.LastIndexByte(content, '\n')
	}
	if end > 0 && content[end-1] == '\r' {
		return "\r\n"
	}
	return "\n"
}

// occurrences shows the first few places where old is.
func occurrences(content, old string) string {
	lines := strings.Split(content, "\n")
	var out strings.Builder
	for from, shown := 0, 0; shown < 5; shown++ {
		at := strings.Index(content[from:], old)
		if at < 0 {
			break
		}
		line := strings.Count(content[:from+at], "\n")
		out.WriteString(excerpt(lines, line-1, line+2))
		from += at + 1
	}
	return out.String()
}

// closest shows the part of text that is most like old.
func closest(content, old string) string {
	lines, wanted := strings.Split(content, "\n"), strings.Split(old, "\n")
	anchor := 0 // the longest line says the most about where old belongs
	for i, line := range wanted {
		if len(strings.TrimSpace(line)) > len(strings.TrimSpace(wanted[anchor])) {
			anchor = i
		}
	}
	const compared = 120 // bytes of a line
	key := text.Clip(strings.TrimSpace(wanted[anchor]), compared)
	best, least := 0, len(key)+compared
	for i, line := range lines {
		if distance := levenshtein.ComputeDistance(key, text.Clip(strings.TrimSpace(line), compared)); distance < least {
			best, least = i, distance
		}
	}
	return "The closest text is this.\n" + excerpt(lines, best-anchor-2, best-anchor+len(wanted)+2)
}

func excerpt(lines []string, from, to int) string {
	if last := len(lines) - 1; last > 0 && lines[last] == "" {
		lines = lines[:last] // what follows the last line end is no line
	}
	to = min(to, len(lines))
	from = min(max(from, 0), to)
	return fmt.Sprintf("[lines %d to %d]\n%s\n", from+1, to, strings.Join(lines[from:to], "\n"))
}
