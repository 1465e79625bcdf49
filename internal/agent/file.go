package agent

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"strings"
	"syscall"
	"unicode/utf8"

	"github.com/aymanbagabas/go-udiff"

	"swarm/internal/filetree"
	"swarm/internal/text"
)

// A textFile is a file as a model reads and writes it: UTF-8 with no byte order
// mark, and \n for a line's end. What that hides from the model is put back by encode.
type textFile struct {
	plain   string
	decoded string // with its own line ends
	raw     []byte
}

func newTextFile(raw []byte) textFile {
	decoded := string(text.Decode(raw))
	return textFile{plain: plain(decoded), decoded: decoded, raw: raw}
}

func plain(s string) string { return strings.ReplaceAll(s, "\r\n", "\n") }

func readText(file location) (textFile, error) {
	raw, err := filetree.Read(file.root, file.name, maxFileBytes)
	if err != nil {
		return textFile{}, fileError(file.given, err)
	}
	f := newTextFile(raw)
	if text.IsBinary([]byte(text.Clip(f.decoded, 8000))) {
		return textFile{}, fmt.Errorf("%s is a binary file of %d bytes (or text in an encoding such as UTF-16 with no byte order mark)", file.given, len(raw))
	}
	return f, nil
}

// notUTF8 says where the file strays from UTF-8, or is "".
func (f textFile) notUTF8() string {
	for at, r := range f.plain {
		if r == utf8.RuneError && !strings.HasPrefix(f.plain[at:], "\ufffd") {
			return fmt.Sprintf("it is not UTF-8 (line %d has the byte 0x%02X)", strings.Count(f.plain[:at], "\n")+1, f.plain[at])
		}
	}
	return ""
}

// allows refuses a change to a file in an unknown encoding, unless all that it touches is ASCII.
func (f textFile) allows(touched ...string) error {
	if cause := f.notUTF8(); cause != "" && !isASCII(strings.Join(touched, "")) {
		return fmt.Errorf("%s, and this change would damage its other characters. Change only ASCII text that follows ASCII text, "+
			"or use a command that knows the encoding, such as iconv", cause)
	}
	return nil
}

func isASCII(s string) bool {
	return !strings.ContainsFunc(s, func(r rune) bool { return r >= utf8.RuneSelf })
}

// withLineEnds gives an edited f.plain the file's line ends. A line that is
// as it was keeps its own, and a new one ends as the line that it replaces did.
func (f textFile) withLineEnds(edited string) string {
	switch strings.Count(f.decoded, "\r\n") {
	case 0:
		return edited
	case strings.Count(f.decoded, "\n"):
		return strings.ReplaceAll(edited, "\n", "\r\n")
	}
	lines := strings.SplitAfter(f.decoded, "\n")
	var out strings.Builder
	line, offset := 0, 0 // of what is done, in lines and in f.plain
	for _, edit := range udiff.Lines(f.plain, edited) {
		first := line + strings.Count(f.plain[offset:edit.Start], "\n")
		out.WriteString(strings.Join(lines[line:first], ""))
		if strings.HasSuffix(lines[min(first, len(lines)-2)], "\r\n") { // the last piece has no end
			edit.New = strings.ReplaceAll(edit.New, "\n", "\r\n")
		}
		out.WriteString(edit.New)
		if line, offset = first+strings.Count(f.plain[edit.Start:edit.End], "\n"), edit.End; offset == len(f.plain) {
			return out.String()
		}
	}
	return out.String() + strings.Join(lines[line:], "")
}

// encode returns content in the file's encoding.
func (f textFile) encode(content string) ([]byte, error) {
	if !bytes.Equal(text.EncodeLike(f.raw, f.decoded), f.raw) {
		return nil, errors.New("it begins as UTF-16 does but is not valid UTF-16, so writing it back would damage it")
	}
	return text.EncodeLike(f.raw, content), nil
}

// store writes a file, and returns what the model should know about that. A mode of 0 keeps the file's own.
func (t *toolbox) store(ctx context.Context, call string, file location, content []byte, mode fs.FileMode) (note string, err error) {
	if info, err := file.root.Lstat(file.name); err == nil {
		if !info.Mode().IsRegular() {
			return "", fmt.Errorf("%s is not a regular file", file.given)
		} else if mode == 0 {
			mode = info.Mode()
		}
	}
	if err := t.change(ctx, call, file, func() error { return filetree.Rewrite(file.root, file.name, bytes.NewReader(content), mode) }); err != nil {
		return "", err
	}
	excludes, err := t.excludesOf(ctx, file.root)
	if err != nil {
		return "", fatal{err}
	}
	if excludes.Files != nil && excludes.Ignores(file.root, file.name) { // it has no Files outside a repository
		note = fmt.Sprintf("\n[git ignores %s, so no commit will hold it. If it belongs in the repository, give it another name or change the ignore rule]", file.given)
	}
	return note, nil
}

// change has the Environment carry out do, which changes one file.
func (t *toolbox) change(ctx context.Context, call string, file location, do func() error) error {
	var failure error // goes back to the model, unlike an error of the Environment's
	if err := t.job.Env.Write(ctx, call, file.path(), func() { failure = fileError(file.given, do()) }); err != nil {
		return fatal{err}
	}
	if errors.Is(failure, syscall.ENOSPC) || errors.Is(failure, syscall.EDQUOT) {
		return fatal{fmt.Errorf("%w. The file is as it was. Make room, then resume", failure)} // or the agent would finish without the change
	}
	return failure
}
