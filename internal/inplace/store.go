package inplace

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/aymanbagabas/go-udiff"

	"swarm/internal/disk"
	"swarm/internal/text"
	"swarm/protocol/event"
)

// maxDiffBytes is the size of the largest file whose diff is spelled out.
const maxDiffBytes = 1 << 20

// A store holds file contents, each known by its SHA-256.
//
// Every copy goes first to the pack, one temporary file, so that a snapshot of
// thousands of files costs one sync. The few that a logged change refers to are
// then kept for good, each as a file in dir.
type store struct {
	dir    string
	pack   *os.File
	end    int64 // of what is in use in the pack
	packed map[string]*extent
	kept   map[string]bool
}

// An extent is where a copy is in the pack.
type extent struct {
	Offset int64 `json:"offset"`
	Size   int64 `json:"size"`
}

func (s *store) path(id string) string { return filepath.Join(s.dir, id) }

// add copies content to the pack, which it does not sync.
func (s *store) add(content io.Reader) (id string, err error) {
	sum := sha256.New()
	size, err := io.Copy(io.MultiWriter(io.NewOffsetWriter(s.pack, s.end), sum), content)
	if err != nil {
		return "", fmt.Errorf("keeping a copy of a file, for undo: %w", err)
	}
	id = hex.EncodeToString(sum.Sum(nil))
	if s.packed[id] == nil {
		s.packed[id] = &extent{s.end, size}
		s.end += size
	}
	return id, nil
}

// keep returns once the contents that the changes refer to are on disk in dir.
func (s *store) keep(changes []*event.FileChanged) error {
	var fresh []string
	for _, c := range changes {
		for _, id := range []string{c.Before.Content, c.After.Content} {
			// The first release had no pack, and put a snapshot's copies in dir at once.
			if at := s.packed[id]; at != nil && !s.kept[id] {
				f, err := os.OpenFile(s.path(id), os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
				if err != nil {
					return err
				}
				_, err = io.Copy(f, io.NewSectionReader(s.pack, at.Offset, at.Size))
				if err := errors.Join(err, f.Close()); err != nil {
					return err
				}
				s.kept[id], fresh = true, append(fresh, id)
			}
		}
	}
	return disk.Sync(s.dir, fresh...)
}

// diff is a patch in git's form.
func (s *store) diff(path string, before, after event.FileVersion) string {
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
func (s *store) text(v event.FileVersion) (string, bool) {
	if v.Content == "" {
		return "", true
	}
	if info, err := os.Stat(s.path(v.Content)); err != nil || info.Size() > maxDiffBytes {
		return "", false
	}
	content, err := os.ReadFile(s.path(v.Content))
	return string(content), err == nil && !text.IsBinary(content)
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
