package agent

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"swarm/internal/text"
)

func (t *toolbox) writeFile(ctx context.Context, in invocation) (string, error) {
	content, err := overwritten(in.file, in.Content)
	if err != nil {
		return "", t.unchanged(in.file, err)
	}
	note, err := t.store(ctx, in.id, in.file, content, 0)
	return fmt.Sprintf("wrote %d bytes to %s%s", len(content), in.Path, note), err
}

// overwritten returns the bytes of a file that is to hold content, in the form that it has now.
func overwritten(file location, content string) ([]byte, error) {
	old, err := readText(file)
	if err != nil || len(old.raw) == 0 {
		return []byte(content), nil //nolint:nilerr // there is no text whose form could be kept
	}
	if err := old.allows(old.plain); err != nil {
		return nil, err
	}
	if string(old.raw) != old.decoded { // encode adds the mark
		content = strings.TrimPrefix(content, "\ufeff")
	}
	if !strings.Contains(content, "\r\n") {
		content = old.withLineEnds(content)
	}
	return old.encode(content)
}

func (t *toolbox) editFile(ctx context.Context, in invocation) (string, error) {
	f, err := readText(in.file)
	if err != nil {
		return "", err
	}
	content, count, err := f.replace(plain(in.OldString), plain(in.NewString), in.ReplaceAll)
	if err != nil {
		return "", t.unchanged(in.file, err)
	}
	note, err := t.store(ctx, in.id, in.file, content, 0)
	return fmt.Sprintf("edited %s (replacements: %d)%s", in.Path, count, note), err
}

func (t *toolbox) unchanged(file location, cause error) error {
	return fmt.Errorf("%s is unchanged: %s", file.given, text.Clip(cause.Error(), t.limit))
}

// replace returns the file's bytes after an edit.
func (f textFile) replace(old, replacement string, all bool) (content []byte, count int, err error) {
	if old == "" {
		return nil, 0, errors.New("old_string is empty. To make a file, use write_file")
	}
	between := strings.Split(f.plain, old)
	touched := []string{old, replacement}
	for _, before := range between[:len(between)-1] {
		if old[0] >= '0' { // in Shift JIS and GBK, such a byte may be the second of a character
			touched = append(touched, before[max(0, len(before)-1):])
		}
	}
	switch err := f.allows(touched...); {
	case err != nil:
		return nil, 0, err
	case len(between) == 1:
		return nil, 0, fmt.Errorf("old_string is not in the file. %s", explainMiss(f.plain, old))
	case !all && strings.Index(f.plain, old) != strings.LastIndex(f.plain, old):
		return nil, 0, fmt.Errorf("old_string matches more than once. Add the lines around the one that you mean, or set replace_all.\n%s", occurrences(f.plain, old))
	}
	content, err = f.encode(f.withLineEnds(strings.Join(between, replacement)))
	return content, len(between) - 1, err
}
