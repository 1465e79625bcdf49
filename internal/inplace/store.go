package inplace

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/aymanbagabas/go-udiff"

	"swarm/protocol/event"
)

// maxDiffBytes is the size of the largest file whose diff is spelled out.
const maxDiffBytes = 1 << 20

// A store is a folder of file contents, each named by its SHA-256.
type store string

func (s store) path(id string) string { return filepath.Join(string(s), id) }

func (s store) put(content io.Reader) (id string, err error) {
	draft := s.path("draft")
	f, err := os.OpenFile(draft, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err == nil {
		sum := sha256.New()
		_, err = io.Copy(io.MultiWriter(f, sum), content)
		id, err = hex.EncodeToString(sum.Sum(nil)), errors.Join(err, f.Close())
	}
	if err == nil {
		err = os.Rename(draft, s.path(id))
	}
	if err != nil {
		return "", fmt.Errorf("keeping a copy of a file, for undo: %w", err)
	}
	return id, nil
}

func (s store) keepOnly(needed map[string]bool) error {
	entries, err := os.ReadDir(string(s))
	for _, e := range entries {
		if !needed[e.Name()] {
			err = errors.Join(err, os.Remove(s.path(e.Name())))
		}
	}
	return err
}

// diff is a patch in git's form.
func (s store) diff(path string, before, after event.FileVersion) string {
	from, to := filepath.Join("a", path), filepath.Join("b", path)
	head := fmt.Sprintf("diff --git %s %s\n", from, to)
	switch {
	case before.Content == "":
		from, head = os.DevNull, head+"new file mode "+gitMode(after.Mode)+"\n"
	case after.Content == "":
		to, head = os.DevNull, head+"deleted file mode "+gitMode(before.Mode)+"\n"
	case gitMode(before.Mode) != gitMode(after.Mode):
		head += "old mode " + gitMode(before.Mode) + "\nnew mode " + gitMode(after.Mode) + "\n"
	}
	old, oldOK := s.text(before)
	now, nowOK := s.text(after)
	if before.Content != after.Content && (!oldOK || !nowOK) {
		return head + fmt.Sprintf("Binary or large files %s and %s differ\n", from, to)
	}
	return head + udiff.Unified(from, to, old, now)
}

// text returns a version's content, if it is text of a size to show.
func (s store) text(v event.FileVersion) (string, bool) {
	if v.Content == "" {
		return "", true
	}
	if info, err := os.Stat(s.path(v.Content)); err != nil || info.Size() > maxDiffBytes {
		return "", false
	}
	content, err := os.ReadFile(s.path(v.Content))
	return string(content), err == nil && bytes.IndexByte(content, 0) < 0
}

func gitMode(mode fs.FileMode) string {
	switch {
	case mode&fs.ModeSymlink != 0:
		return "120000"
	case mode&0o100 != 0:
		return "100755"
	default:
		return "100644"
	}
}
